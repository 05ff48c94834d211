import { bytes, counted, milliseconds, percent } from "../format";
import type { Page, Visit } from "../page";
import { badge, button, empty, filter, link, name } from "../parts/basics";
import { ban, kick } from "../parts/moderation";
import { nodeColumn, silence } from "../parts/nodes";
import { grid, loadPage, type Column } from "../parts/table";
import { h, type Child } from "../view";

interface Player {
  account: string;
  room: string;
  transport: string;
  address: string;
  rtt_ms: number;
  jitter_ms: number;
  loss: number;
  link_lost: boolean;
  bytes_in: number;
  bytes_out: number;
  node?: string;
}

// Beyond these a player is likely to feel it.
const slowMs = 150;
const lossy = 0.05;

function measure(text: string, poor: boolean): Child {
  return h("span", { class: poor ? "alarming" : undefined }, text);
}

function columns(visit: Visit): Column<Player>[] {
  return [
    {
      title: "Account",
      kind: "lead",
      cell: ({ account, link_lost, transport, address }) => [
        h("span.badges", {}, link("objects", { account }, name(account)), link_lost && badge("warn", "link lost")),
        h("p.aside", {}, `${transport} ${address}`),
      ],
    },
    { title: "Room", cell: ({ room }) => link("objects", { room }, name(room)) },
    ...nodeColumn<Player>(),
    { title: "Round trip", kind: "number", cell: (player) => measure(milliseconds(player.rtt_ms), player.rtt_ms > slowMs) },
    { title: "Loss", kind: "number", cell: (player) => measure(percent(player.loss), player.loss > lossy) },
    { title: "Jitter", kind: "number", cell: (player) => milliseconds(player.jitter_ms) },
    { title: "In", kind: "number", cell: (player) => bytes(player.bytes_in) },
    { title: "Out", kind: "number", cell: (player) => bytes(player.bytes_out) },
    {
      title: "Actions",
      kind: "buttons",
      cell: ({ account }) => h("div.actions", {}, button("Kick", () => kick(visit, account)), button("Ban", () => ban(visit, account), "danger")),
    },
  ];
}

export const players: Page = {
  path: "players",
  title: "Players",
  place: 50,
  icon: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4 21a8 6 0 0 1 16 0",
  open: (visit) => async () => {
    const query = { q: visit.param("q"), room: visit.param("room") };
    const [{ total, players, silent }, pager] = await loadPage<{ total: number; players: Player[]; silent?: string[] }>(visit, "players", query);
    const none = query.q || query.room ? "No connected player matches." : "Nobody is connected.";
    return () => [
      h(
        "div.tools",
        {},
        filter(visit, "q", "Account", "Part of a name"),
        filter(visit, "room", "Room", "A whole name"),
        h("p.actions.hint", {}, counted(total, "player")),
      ),
      silence(silent),
      h("section.card", {}, players.length > 0 ? grid(columns(visit), players, (player) => player.account) : empty(none), pager),
    ];
  },
};
