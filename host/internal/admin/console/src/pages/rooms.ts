import { count } from "../format";
import type { Page } from "../page";
import { empty, filter, link, name } from "../parts/basics";
import { nodeColumn, silence } from "../parts/nodes";
import { grid, loadPage, type Column } from "../parts/table";
import { h } from "../view";

interface Room {
  name: string;
  players: number;
  size: number;
  node?: string;
}

const columns = (): Column<Room>[] => [
  { title: "Room", kind: "lead", cell: (room) => name(room.name) },
  ...nodeColumn<Room>(),
  { title: "Players", kind: "number", cell: (room) => count(room.players) + (room.size > 0 ? ` of ${count(room.size)}` : "") },
  {
    title: "Look at",
    kind: "buttons",
    cell: ({ name: room, node }) =>
      h("div.actions.links", {}, link("players", { room }, "Players"), link("objects", { room }, "Objects"), link("trace", node ? { room, node } : { room }, "Trace")),
  },
];

export const rooms: Page = {
  path: "rooms",
  title: "Rooms",
  place: 40,
  icon: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  open: (visit) => async () => {
    const [{ rooms, silent }, pager] = await loadPage<{ total: number; rooms: Room[]; silent?: string[] }>(visit, "rooms", { q: visit.param("q") });
    return () => [
      h("div.tools", {}, filter(visit, "q", "Filter", "Part of a name")),
      silence(silent),
      h("section.card", {}, rooms.length > 0 ? grid(columns(), rooms, (room) => room.name) : empty("No open room matches."), pager),
    ];
  },
};
