// Interpolation: a group's latest floats, and their values between those.

import type { Int64 } from "../values.js";
import type { FieldLayout, GroupLayout } from "./layout.js";

/** How many values of a group are kept: a quarter of a second of the fastest usual tick. */
const DEPTH = 16;
/** The longest that a change is spread over. Before that, the object was at rest or on its reckoned course. */
const MAX_BLEND_MS = 250;
/** How long a velocity is believed without news. */
const MAX_RECKONING_MS = 1000;

export class History {
  /** A ring of rows, each a time and then every part of every float. */
  private readonly rows: number[];
  private added = 0;

  constructor(private readonly group: GroupLayout) {
    this.rows = new Array<number>(group.columns).fill(NaN);
  }

  private cell(row: number, column: number): number {
    return this.rows[(row % DEPTH) * this.group.columns + column]!;
  }

  add(timeMs: number, codes: readonly Int64[]): void {
    const { rows, group } = this;
    const isLater = this.added === 0 || timeMs > this.cell(this.added - 1, 0);
    // What never moves keeps its one row. The rest get the whole ring at once.
    if (isLater && this.added === 1) rows.length = DEPTH * group.columns;
    if (isLater) rows[(this.added++ % DEPTH) * group.columns] = timeMs;
    let to = ((this.added - 1) % DEPTH) * group.columns;
    for (const { coding, at } of group.floats) {
      for (let part = 0; part < coding!.parts; part++) rows[++to] = coding!.float(codes[at + part]!);
    }
  }

  /** Returns one part of a field at a time. rate is the field that holds its velocity, if one does. */
  sample(field: FieldLayout, rate: FieldLayout | undefined, part: number, timeMs: number): number {
    let row = this.added - 1;
    for (const oldest = Math.max(0, this.added - DEPTH); row > oldest && this.cell(row, 0) > timeMs; ) row--;
    const { least, most, shape } = field.coding!;
    const end = row + 1 < this.added ? this.cell(row + 1, 0) : Infinity;
    const start = Math.max(this.cell(row, 0), end - MAX_BLEND_MS);
    let value = this.cell(row, field.column + part);
    if (rate) {
      const aheadMs = Math.min(Math.max(Math.min(timeMs, start) - this.cell(row, 0), 0), MAX_RECKONING_MS);
      value += (this.cell(row, rate.column + part) * aheadMs) / 1000;
    }
    const range = most - least;
    if (timeMs > start) {
      let change = this.cell(row + 1, field.column + part) - value;
      if (shape.wraps) change -= range * Math.round(change / range);
      value += (change * (timeMs - start)) / (end - start);
    }
    if (shape.wraps) value -= range * Math.floor((value - least) / range);
    return Math.min(Math.max(value, least), most);
  }
}
