import { operatorMaySend, type Type } from "../api";
import { count, matches } from "../format";
import { address, type Page } from "../page";
import { card, empty, filter, link, name, state } from "../parts/basics";
import { clients, Diagram, host, type Junction, type Wire } from "../parts/diagram";
import { firstRow, grid, pager, pageRows, within, type Column } from "../parts/table";
import { get } from "../request";
import { h, type Child } from "../view";

type Listener = Type["listeners"][number];

const looks: [look: string, meaning: string][] = [
  ["emit", "emits"],
  ["emit unused", "may emit"],
  ["guard", "guards or approves"],
  ["handle", "handles"],
  ["observe", "observes"],
  ["observe unused", "not listening now"],
];

function junction(type: Type): Junction {
  // A plugin may emit what it declares for clients to send, but it is not worth a line until it has.
  const emitters = type.emitters.filter(({ seen }) => seen.length > 0 || !type.from.includes("client"));
  const from: Wire[] = emitters.map(({ plugin, seen }) => ({ party: plugin, look: seen.length > 0 ? "emit" : "emit unused" }));
  if (type.from.includes("client")) from.push({ party: clients, look: "emit" });
  if (type.from.includes("host")) from.push({ party: host, look: "emit" });
  const to: Wire[] = type.listeners.map(({ plugin, phase, state }) => ({
    party: plugin,
    look: (phase === "approve" ? "guard" : phase) + (state === "active" ? "" : " unused"),
  }));
  if (type.emitters.some(({ seen }) => seen.includes("send"))) to.push({ party: clients, look: "emit" });
  return { type: type.name, from, to };
}

/** Keeps a type whose name matches with all its wires. Of any other, it keeps the matching parties and who is across from them. */
function narrowed(junction: Junction, wanted: string): Junction[] {
  if (matches(wanted, junction.type)) return [junction];
  const matching = (wires: Wire[]) => wires.filter(({ party }) => matches(wanted, party));
  const [from, to] = [matching(junction.from), matching(junction.to)];
  if (from.length + to.length === 0) return [];
  return [{ type: junction.type, from: to.length > 0 ? junction.from : from, to: from.length > 0 ? junction.to : to }];
}

/** The host's own types and the classes would crowd the picture, so they are left out until something listens. */
function inUse(type: Type): boolean {
  return operatorMaySend(type) || type.listeners.length > 0;
}

const listenerColumns: Column<Listener>[] = [
  { title: "Plugin", kind: "lead", cell: ({ plugin }) => link("plugins", { file: plugin }, plugin) },
  { title: "Listener", kind: "double", cell: (listener) => name(listener.listener) },
  { title: "Phase", cell: (listener) => listener.phase },
  { title: "State", cell: (listener) => state(listener.state) },
  { title: "Calls", kind: "number", cell: (listener) => count(listener.calls) },
];

function detail(type: Type, picture: Child): Child {
  const actions = h(
    "div.actions.links",
    {},
    link("trace", { type: type.name }, "Trace it"),
    operatorMaySend(type) && link("send", { type: type.name }, "Send one"),
  );
  const key = ({ plugin, listener, phase }: Listener) => `${plugin} ${listener} ${phase}`;
  return [
    h("section.card", {}, h("header", {}, h("h2.title", {}, type.name), actions), type.doc && h("p.hint", {}, type.doc), picture),
    card("Listeners, in the order that they run", type.listeners.length > 0 ? grid(listenerColumns, type.listeners, key) : empty("Nothing listens to it.")),
  ];
}

export const wiring: Page = {
  path: "wiring",
  title: "Wiring",
  place: 30,
  perNode: true,
  icon: "M3 10h4v4H3zM17 3h4v4h-4zM17 17h4v4h-4zM7 12c6 0 4-7 10-7M7 12c6 0 4 7 10 7",
  open(visit) {
    const diagram = new Diagram(
      () => visit.redraw(),
      (kind, name) => address("wiring", kind === "type" ? { type: name } : { q: name }),
    );
    const legend = h("ul.legend.wires", {}, looks.map(([look, meaning]) => h("li", { class: look }, meaning)));
    const picture = (junctions: Junction[]) => [legend, diagram.view(junctions)];

    const one = (types: Type[], wanted: string) => {
      const type = types.find(({ name }) => name === wanted);
      return [h("p", {}, link("wiring", {}, "← All types")), type ? detail(type, picture([junction(type)])) : empty("There is no type ", name(wanted), ".")];
    };
    const all = (types: Type[]) => {
      const found = types.filter(inUse).flatMap((type) => narrowed(junction(type), visit.param("q")));
      const first = within(firstRow(visit), found.length);
      return [
        h("div.tools", {}, filter(visit, "q", "Filter", "A plugin or a type")),
        h(
          "section.card",
          {},
          found.length > 0 ? picture(found.slice(first, first + pageRows)) : empty(visit.param("q") ? "No plugin or type matches." : "No plugin is loaded."),
          pager(first, found.length, (first) => visit.set({ from: String(first) })),
        ),
      ];
    };
    return async () => {
      const types = await get<Type[]>("types");
      return () => (visit.param("type") ? one(types, visit.param("type")) : all(types));
    };
  },
};
