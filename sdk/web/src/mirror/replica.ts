// An object's groups as they have arrived.

import { type Bytes, equal, NO_BYTES } from "../bytes.js";
import { defaultOf } from "../shape.js";
import type { Int64 } from "../values.js";
import { type BitReader, malformed } from "./bits.js";
import { applyEdit, decodeBlob } from "./blob.js";
import type { Coding } from "./coding.js";
import { History } from "./history.js";
import type { FieldLayout, GroupLayout, Layout } from "./layout.js";

const LOW_WIDTH_BITS = 4;
const SERIAL_BITS = 16;
/** The size from which a blob has a serial, and may be edited. */
const MIN_EDITABLE = 32;
const MAX_EDITS = 1024;

/** When a value was true. */
export interface Stamp {
  /** The packet's number. */
  readonly number: number;
  readonly timeMs: number;
  readonly input: number;
}

/** A large body, in pieces. */
export interface Assembly {
  readonly stamp: Stamp;
  readonly count: number;
  readonly pieces: Map<number, Bytes>;
}

class HeldGroup {
  /** The packet of the value, or of the head that hid the group. */
  number = 0;
  input = 0;
  assembly: Assembly | undefined = undefined;
  history: History | undefined = undefined;
}

interface HeldBlob {
  data: Bytes;
  serial: number;
}

// What reading a field found.
const CHANGED = 1;
const WHOLE = 2;

export class Replica {
  /** Masks of groups: those in view, those of them with a value, and those that need one before the object is shown. */
  visible = 0;
  held = 0;
  awaited = 0;
  /** The fields that the mirror has yet to show anew. */
  changed: FieldLayout[] | undefined = undefined;
  readonly groups: HeldGroup[];
  private readonly codes: Int64[];
  private readonly blobs: HeldBlob[];

  constructor(readonly layout: Layout) {
    this.groups = layout.groups.map(() => new HeldGroup());
    this.codes = new Array<Int64>(layout.codes).fill(0);
    this.blobs = [];
    while (this.blobs.length < layout.blobs) this.blobs.push({ data: NO_BYTES, serial: 0 });
  }

  holds(group: number): boolean {
    return ((this.held >> group) & 1) === 1;
  }

  value({ field, coding, at }: FieldLayout): unknown {
    if (!this.holds(field.group)) return defaultOf(field);
    return coding ? coding.value(this.codes, at) : decodeBlob(field.shape, this.blobs[at]!.data);
  }

  /** Drops the groups that a head does not show. */
  setVisible(visible: number, number: number): void {
    this.layout.groups.forEach((layout, g) => {
      if ((visible >> g) & 1) return;
      (this.groups[g] = new HeldGroup()).number = number;
      if (this.holds(g)) (this.changed ??= []).push(...layout.fields);
    });
    this.visible = visible;
    this.held &= visible;
  }

  readBody(r: BitReader, g: number, stamp: Stamp): void {
    const layout = this.layout.groups[g]!;
    const held = this.holds(g);
    let changed = false;
    for (const field of layout.fields) {
      const found = !r.flag() ? 0 : field.coding ? readNumber(r, field.coding, this.codes, field.at) : readBlob(r, this.blobs[field.at]);
      if (!held && !(found & WHOLE)) throw malformed();
      if (!held || found & CHANGED) {
        if (this.changed) this.changed.push(field);
        else this.changed = [field];
        changed = true;
      }
    }
    const group = this.groups[g]!;
    group.number = stamp.number;
    group.input = stamp.input;
    if (group.assembly && group.assembly.stamp.number <= stamp.number) group.assembly = undefined;
    this.held |= 1 << g;
    if (changed && layout.floats.length > 0) (group.history ??= new History(layout)).add(stamp.timeMs, this.codes);
  }
}

export function skipBody(r: BitReader, layout: GroupLayout): void {
  for (const { coding } of layout.fields) {
    if (!r.flag()) continue;
    if (coding) readNumber(r, coding, [0, 0, 0], 0);
    else readBlob(r, undefined);
  }
}

function readNumber(r: BitReader, coding: Coding, codes: Int64[], at: number): number {
  const isVector = coding.parts > 1;
  const low = isVector || r.flag() ? r.get(LOW_WIDTH_BITS) : 0;
  const parts = isVector ? r.get(coding.parts) : 1;
  let found = low === 0 && parts === (1 << coding.parts) - 1 ? WHOLE : 0;
  for (let i = 0; i < coding.parts; i++) {
    if (((parts >> i) & 1) === 0) continue;
    const before = codes[at + i]!;
    const code = low > 0 ? coding.readNear(r, low, before) : coding.readWhole(r);
    if (code !== before) found |= CHANGED;
    codes[at + i] = code;
  }
  return found;
}

/** With no blob to read into, it passes over one. */
function readBlob(r: BitReader, blob: HeldBlob | undefined): number {
  if (r.flag()) return readEdits(r, blob);
  const data = r.sized();
  const serial = data.length >= MIN_EDITABLE ? r.get(SERIAL_BITS) : 0;
  if (!blob) return WHOLE;
  const same = equal(blob.data, data);
  blob.data = data;
  blob.serial = serial;
  return same ? WHOLE : WHOLE | CHANGED;
}

/** Applies the edits that a blob has not had. */
function readEdits(r: BitReader, blob: HeldBlob | undefined): number {
  const serial = r.get(SERIAL_BITS);
  const count = r.count();
  const missed = blob ? (serial - blob.serial) & ((1 << SERIAL_BITS) - 1) : 0;
  if (count > MAX_EDITS || missed > count) throw malformed();
  for (let left = count; left > 0; left--) {
    const edit = r.sized();
    if (blob && left <= missed) blob.data = applyEdit(blob.data, edit);
  }
  if (blob) blob.serial = serial;
  return missed > 0 ? CHANGED : 0;
}
