// Draws types in a middle column, with who emits each on the left and who listens on the right.

import { h, type Child, type Tag } from "../view";

/** A line between a type and a party: a plugin, the clients or the host. */
export interface Wire {
  party: string;
  /** Its classes in the style sheet. */
  look: string;
}

export interface Junction {
  type: string;
  from: Wire[];
  to: Wire[];
}

/** The parties that are not plugins. No plugin's name has a space. */
export const clients = "the clients";
export const host = "the host";

const rowHeight = 30;
const boxHeight = 24;
const top = 26;

// In the picture's own units. On a phone they are about a pixel each, so that the text stays readable.
const wide = { width: 960, party: 150, type: 230, letter: 7.4 };
const narrow = { width: 340, party: 82, type: 128, letter: 5.4 };

/** Puts each party as near as it can to the middle of its types. It returns their rows, from the top. */
function place(junctions: Junction[], side: "from" | "to"): Map<string, number> {
  const rows = new Map<string, number[]>();
  junctions.forEach((junction, row) => junction[side].forEach(({ party }) => rows.set(party, [...(rows.get(party) ?? []), row])));
  const wishes = [...rows].map(([party, rows]) => ({ party, row: rows.reduce((a, b) => a + b) / rows.length })).sort((a, b) => a.row - b.row);
  const height = Math.max(junctions.length, wishes.length);
  let free = 0;
  return new Map(
    wishes.map(({ party, row }, i) => {
      const placed = Math.min(Math.max(row, free), height - (wishes.length - i));
      free = placed + 1;
      return [party, placed];
    }),
  );
}

/** The picture. Pointing at a box, or tabbing to it, dims all that is not wired to it. */
export class Diagram {
  private pointed = "";

  constructor(
    private readonly redraw: () => void,
    private readonly link: (kind: "type" | "party", name: string) => string,
  ) {}

  view(junctions: Junction[]): Tag {
    const small = matchMedia("(max-width: 640px)").matches;
    const size = small ? narrow : wide;
    const [emitters, listeners] = [place(junctions, "from"), place(junctions, "to")];
    const [typeX, listenerX] = [(size.width - size.type) / 2, size.width - size.party];
    const y = (row: number) => top + row * rowHeight + boxHeight / 2;

    const lit = new Set<string>();
    const wire = (type: string, { party, look }: Wire, side: string, [x1, y1, x2, y2]: [number, number, number, number]) => {
      const ends = [`type ${type}`, `${side} ${party}`];
      const on = ends.includes(this.pointed);
      if (on) ends.forEach((end) => lit.add(end));
      const middle = (x1 + x2) / 2;
      return h("path.wire", { class: `${look}${on ? " lit" : ""}`, d: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}` });
    };
    const wires = junctions.map(({ type, from, to }, row) => [
      from.map((each) => wire(type, each, "from", [size.party, y(emitters.get(each.party) ?? 0), typeX, y(row)])),
      to.map((each) => wire(type, each, "to", [typeX + size.type, y(row), listenerX, y(listeners.get(each.party) ?? 0)])),
    ]);

    const box = (side: string, name: string, x: number, row: number): Child => {
      const id = `${side} ${name}`;
      const kind = side === "type" ? "type" : "party";
      const width = size[kind];
      const fits = Math.floor((width - 8) / size.letter);
      const point = (at: string) => () => {
        this.pointed = at;
        // A redraw that removes the focused box gets here, and must finish first.
        queueMicrotask(this.redraw);
      };
      return h(
        "a",
        {
          key: id,
          href: this.link(kind, name),
          class: [kind, (name === clients || name === host) && "outside", (lit.has(id) || id === this.pointed) && "lit"].filter(Boolean).join(" "),
          on: { pointerenter: point(id), pointerleave: point(""), focus: point(id), blur: point("") },
        },
        h("title", {}, name),
        h("rect", { x, y: y(row) - boxHeight / 2, width, height: boxHeight, rx: kind === "type" ? boxHeight / 2 : 6 }),
        h("text", { x: x + width / 2, y: y(row) }, name.length > fits ? `…${name.slice(1 - fits)}` : name),
      );
    };
    const heading = (text: string, x: number) => h("text.column", { x, y: 8 }, text);
    const height = top + Math.max(junctions.length, emitters.size, listeners.size) * rowHeight;
    return h(
      "svg.diagram",
      { viewBox: `-1 0 ${size.width + 2} ${height}`, class: `${small ? "small" : ""} ${lit.size > 0 ? "pointed" : ""}`, "aria-label": "Who emits and who listens to each type" },
      [heading("Emitted by", size.party / 2), heading("Type", size.width / 2), heading("Heard by", listenerX + size.party / 2)],
      h("g", {}, wires),
      [...emitters].map(([party, row]) => box("from", party, 0, row)),
      junctions.map(({ type }, row) => box("type", type, typeX, row)),
      [...listeners].map(([party, row]) => box("to", party, listenerX, row)),
    );
  }
}
