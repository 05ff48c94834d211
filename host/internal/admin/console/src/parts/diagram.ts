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
/** Between two wires that join the same boxes. */
const wireGap = 4;

// In the picture's own units. On a phone they are about a pixel each, so that the text stays readable.
const wide = { width: 960, party: 150, type: 230, letter: 7.4 };
const narrow = { width: 340, party: 86, type: 132, letter: 5.6 };

type Side = "from" | "to";

/** Part of the picture, in which each party has one box on a side. Places are in rows from its top. */
interface Band {
  rows: number;
  types: Map<string, number>;
  from: Map<string, number>;
  to: Map<string, number>;
}

const parties = (junctions: Junction[], side: Side): string[] => [...new Set(junctions.flatMap((each) => each[side].map(({ party }) => party)))];

/** Spreads the types evenly, and puts each party as near as it can be to the middle of its own. */
function arrange(junctions: Junction[]): Band {
  const rows = Math.max(junctions.length, parties(junctions, "from").length, parties(junctions, "to").length);
  const types = new Map(junctions.map(({ type }, i) => [type, ((i + 0.5) * rows) / junctions.length - 0.5]));
  const place = (side: Side) => {
    const wishes = parties(junctions, side).map((party) => {
      const wired = junctions.filter((each) => each[side].some((wire) => wire.party === party));
      return { party, row: wired.reduce((sum, { type }) => sum + (types.get(type) ?? 0), 0) / wired.length };
    });
    const placed = new Map<string, number>();
    let free = 0;
    for (const { party, row } of wishes.sort((a, b) => a.row - b.row)) {
      const at = Math.min(Math.max(row, free), rows - (wishes.length - placed.size));
      placed.set(party, at);
      free = at + 1;
    }
    return placed;
  };
  return { rows, types, from: place("from"), to: place("to") };
}

const y = (row = 0): number => row * rowHeight + boxHeight / 2;

/** The picture. Pointing at a box, or tabbing to it, dims all that is not wired to it. */
export class Diagram {
  private pointed = "";
  private size = wide;
  /** The boxes that are wired to the pointed one, found while the wires are drawn. */
  private readonly lit = new Set<string>();

  constructor(
    private readonly redraw: () => void,
    private readonly link: (kind: "type" | "party", name: string) => string,
  ) {}

  view(junctions: Junction[]): Tag {
    const small = matchMedia("(max-width: 640px)").matches;
    const { width, party } = (this.size = small ? narrow : wide);
    this.lit.clear();
    let height = top;
    // A phone has no room for wires to cross, so there each type has a band of its own.
    const bands = (small ? junctions.map((each) => [each]) : [junctions]).map((group) => {
      const band = arrange(group);
      const rule = height > top && h("path.rule", { d: `M0 ${boxHeight - rowHeight}H${width}` });
      const drawn = h("g", { key: small ? group[0]?.type : "all", transform: `translate(0 ${height})` }, rule, this.band(group, band));
      height += band.rows * rowHeight + rowHeight - boxHeight;
      return drawn;
    });
    const heading = (text: string, x: number) => h("text.column", { x, y: 8 }, text);
    return h(
      "svg.diagram",
      {
        viewBox: `-1 0 ${width + 2} ${height}`,
        class: `${small ? "small" : ""} ${this.lit.size > 0 ? "pointed" : ""}`,
        "aria-label": "Who emits and who listens to each type",
      },
      [heading("Emitted by", party / 2), heading("Type", width / 2), heading("Heard by", width - party / 2)],
      bands,
    );
  }

  private band(junctions: Junction[], band: Band): Child {
    const { width, party, type } = this.size;
    const wires = junctions.map((junction) => [this.wires(junction, band, "from"), this.wires(junction, band, "to")]);
    return [
      h("g", {}, wires),
      [...band.from].map(([name, row]) => this.box("from", name, 0, row)),
      [...band.types].map(([name, row]) => this.box("type", name, (width - type) / 2, row)),
      [...band.to].map(([name, row]) => this.box("to", name, width - party, row)),
    ];
  }

  private wires(junction: Junction, band: Band, side: Side): Child {
    const { width, party: partyWidth, type: typeWidth } = this.size;
    const [x1, x2] = side === "from" ? [(width - typeWidth) / 2, partyWidth] : [(width + typeWidth) / 2, width - partyWidth];
    const middle = (x1 + x2) / 2;
    return parties([junction], side).map((party) => {
      const ends = [`type ${junction.type}`, `${side} ${party}`];
      const lit = ends.includes(this.pointed);
      if (lit) ends.forEach((end) => this.lit.add(end));
      const looks = [...new Set(junction[side].filter((wire) => wire.party === party).map(({ look }) => look))];
      return looks.map((look, i) => {
        const shift = (i - (looks.length - 1) / 2) * wireGap;
        const [y1, y2] = [y(band.types.get(junction.type)) + shift, y(band[side].get(party)) + shift];
        return h("path.wire", { class: lit ? `${look} lit` : look, d: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}` });
      });
    });
  }

  private box(column: Side | "type", name: string, x: number, row: number): Tag {
    const id = `${column} ${name}`;
    const kind = column === "type" ? "type" : "party";
    const width = this.size[kind];
    const fits = Math.floor((width - 8) / this.size.letter);
    const point = (at: string) => () => {
      this.pointed = at;
      // A redraw that removes the focused box gets here, and must finish first.
      setTimeout(this.redraw);
    };
    return h(
      "a",
      {
        key: id,
        href: this.link(kind, name),
        class: [kind, (name === clients || name === host) && "outside", this.lit.has(id) && "lit"].filter(Boolean).join(" "),
        on: { pointerenter: point(id), pointerleave: point(""), focus: point(id), blur: point("") },
      },
      h("title", {}, name),
      h("rect", { x, y: y(row) - boxHeight / 2, width, height: boxHeight, rx: kind === "type" ? boxHeight / 2 : 6 }),
      h("text", { x: x + width / 2, y: y(row) }, name.length > fits ? `…${name.slice(1 - fits)}` : name),
    );
  }
}
