// Reads the packets of docs/replication-format.md into slots.

import { type Bytes, concat } from "../bytes.js";
import type { Ref } from "../values.js";
import { BitReader, malformed, nearest } from "./bits.js";
import { MAX_BODY_BYTES } from "./blob.js";
import type { MirroredEntity } from "./entity.js";
import type { Layout } from "./layout.js";
import { Replica, skipBody, type Stamp } from "./replica.js";

const Section = { end: 0, updates: 1, headed: 2, action: 3, piece: 4, mark: 5 } as const;
const SECTION_BITS = 3;
const NUMBER_BITS = 24;
const TIME_BITS = 24;
const LAYOUT_BITS = 48;
/** The server has given up on a packet that is this far behind. */
const WINDOW = 128;
/** How many actions may be under way. */
const ACTION_WINDOW = 1024;
const PIECE_BYTES = 1024;
/** Far more objects than a browser could hold. */
const MAX_SLOTS = 1 << 22;

export interface Action {
  readonly slot: Slot;
  readonly shown: number;
  readonly data: Bytes;
}

/** What is known of one of the numbers that stand for objects on this connection. */
export class Slot {
  /** Packets: the first of the slot's present use, the newest with a head, and the newest with a removal. */
  born = 0;
  headed = 0;
  cleared = 0;
  id: Ref = 0;
  /** Outlasts a removal, so that a late record can be passed over. */
  layout: Layout | undefined = undefined;
  replica: Replica | undefined = undefined;
  /** The last entity that the game was shown, and the last head of its time in view. */
  entity: MirroredEntity | undefined = undefined;
  seen = 0;
  /** Actions that wait for their object. */
  actions: Action[] | undefined = undefined;
  touched = false;

  /** Returns the replica, if it wants a group from a packet. */
  taker(group: number, number: number): Replica | undefined {
    const { replica } = this;
    return replica && number > this.cleared && (replica.visible >> group) & 1 && number > replica.groups[group]!.number ? replica : undefined;
  }
}

/** Reads the packets of one stay in a room. */
export class Packets {
  /** The slots that the last packet concerned, and the actions whose turn came with it. */
  touched: Slot[] = [];
  released: Action[] = [];
  /** The highest mark whose state has arrived. */
  reached = 0;
  private newest = 0;
  /** Recent packets' numbers, by their low bits. */
  private readonly applied = new Float64Array(2 * WINDOW);
  private readonly slots: (Slot | undefined)[] = [];
  /** A mark that is reached once the packets from first to last are applied. */
  private promise = { mark: 0, first: 0, last: 0 };
  private nextAction = 0;
  private readonly early = new Map<number, Action>();
  private lastLayout = 0;

  constructor(
    private readonly layouts: ReadonlyMap<number, Layout>,
    /** The last input that the server is known to have handled. */
    public input: number,
  ) {}

  /** Takes a packet, whether in order, late or repeated. If it throws, no other may follow. */
  read(packet: Bytes, nowMs: number): void {
    for (const slot of this.touched) slot.touched = false;
    [this.touched, this.released] = [[], []];
    const r = new BitReader(packet);
    const number = nearest(r.get(NUMBER_BITS), NUMBER_BITS, this.newest);
    const stamp = readStamp(r, number, Math.floor(nowMs));
    if (number <= Math.max(0, this.newest - WINDOW) || this.wasApplied(number)) return;
    if (number > this.newest) [this.newest, this.input] = [number, stamp.input];
    if (this.readSections(r, stamp)) this.applied[number % this.applied.length] = number;
    const { mark, first, last } = this.promise;
    if (mark <= this.reached) return;
    for (let n = first; n <= last; n++) if (!this.wasApplied(n)) return;
    this.reached = mark;
  }

  private wasApplied(number: number): boolean {
    return this.applied[number % this.applied.length] === number;
  }

  /** Returns false if it stopped at a record from before its slot's present use. */
  private readSections(r: BitReader, stamp: Stamp): boolean {
    this.lastLayout = 0;
    for (;;) {
      const section = r.get(SECTION_BITS);
      if (section === Section.end) return true;
      if (section === Section.action) this.readAction(r, stamp);
      else if (section === Section.mark) this.readMark(r, stamp);
      else if (section > Section.mark) throw malformed();
      else if (!(section === Section.piece ? this.readPiece(r, stamp) : this.readRecords(r, stamp, section === Section.headed))) return false;
    }
  }

  private slotAt(index: number): Slot {
    if (index >= MAX_SLOTS) throw malformed();
    while (this.slots.length <= index) this.slots.push(undefined);
    return this.touch((this.slots[index] ??= new Slot()));
  }

  private touch(slot: Slot): Slot {
    if (!slot.touched) this.touched.push(slot);
    slot.touched = true;
    return slot;
  }

  private readRecords(r: BitReader, stamp: Stamp, headed: boolean): boolean {
    let [index, mask] = [-1, 0];
    for (let gap; (gap = r.count()) > 0; ) {
      const slot = this.slotAt((index += gap));
      if (stamp.number < slot.born) return false;
      if (headed && !this.readHead(r, slot, stamp)) continue;
      if (!slot.layout) throw malformed();
      const { groups } = slot.layout;
      if (!r.flag()) mask = r.get(groups.length) | 0;
      if (32 - Math.clz32(mask) > groups.length) throw malformed();
      for (let g = 0; g < groups.length; g++) {
        if (((mask >> g) & 1) === 0) continue;
        const replica = slot.taker(g, stamp.number);
        if (replica) replica.readBody(r, g, stamp);
        else skipBody(r, groups[g]!);
      }
    }
    return true;
  }

  /** Returns false for a removal. */
  private readHead(r: BitReader, slot: Slot, stamp: Stamp): boolean {
    const born = readEarlier(r, stamp);
    let { id } = slot;
    let layout: Layout | undefined;
    let [visible, awaited] = [0, 0];
    if (r.flag()) {
      id = r.wide();
      if (!r.flag()) this.lastLayout = r.get(LAYOUT_BITS);
      layout = this.layouts.get(this.lastLayout);
      if (!layout) throw new Error(`an object has the layout ${this.lastLayout}, which none of the server's schemas has`);
      visible = r.get(layout.groups.length) | 0;
      awaited = r.flag() ? visible : visible & r.get(layout.groups.length);
      if (visible === 0) throw malformed();
    }
    if (born > slot.born) [slot.born, slot.layout, slot.replica] = [born, undefined, undefined];
    if (!slot.layout) [slot.id, slot.layout] = [id, layout];
    if (born !== slot.born || id !== slot.id || (layout && layout.server.layout !== slot.layout?.server.layout)) throw malformed();
    if (stamp.number > slot.headed) {
      slot.headed = stamp.number;
      if (layout) {
        slot.replica ??= new Replica(layout);
        slot.replica.awaited = awaited;
        slot.replica.setVisible(visible, stamp.number);
      } else {
        [slot.replica, slot.cleared] = [undefined, stamp.number];
      }
    }
    return layout !== undefined;
  }

  private readPiece(r: BitReader, stamp: Stamp): boolean {
    const slot = this.slotAt(r.count());
    if (stamp.number < slot.born) return false;
    if (r.flag() && !this.readHead(r, slot, stamp)) throw malformed();
    const g = r.count();
    const started = readStamp(r, readEarlier(r, stamp), stamp.timeMs);
    const [count, index, data] = [r.count(), r.count(), r.sized()];
    if (!slot.layout?.groups[g] || count > MAX_BODY_BYTES / PIECE_BYTES || index >= count || data.length > PIECE_BYTES) throw malformed();
    const replica = slot.taker(g, started.number);
    if (!replica) return true;
    const group = replica.groups[g]!;
    if (!group.assembly || group.assembly.stamp.number < started.number) group.assembly = { stamp: started, count, pieces: new Map() };
    const { assembly } = group;
    if (assembly.stamp.number === started.number && index < assembly.count) assembly.pieces.set(index, data);
    if (assembly.pieces.size === assembly.count) {
      const whole = concat(Array.from({ length: assembly.count }, (_, i) => assembly.pieces.get(i)!));
      replica.readBody(new BitReader(whole), g, assembly.stamp);
    }
    return true;
  }

  private readAction(r: BitReader, stamp: Stamp): void {
    const number = nearest(r.get(NUMBER_BITS), NUMBER_BITS, this.nextAction);
    const action = { slot: this.slotAt(r.count()), shown: readEarlier(r, stamp), data: r.sized() };
    if (number >= this.nextAction + ACTION_WINDOW) throw malformed();
    if (number < this.nextAction) return;
    this.early.set(number, action);
    for (let next; (next = this.early.get(this.nextAction)); this.early.delete(this.nextAction++)) {
      this.touch(next.slot);
      this.released.push(next);
    }
  }

  private readMark(r: BitReader, stamp: Stamp): void {
    const [certain, ahead, span] = [Number(r.wide()), Number(r.wide()), r.count()];
    if (span >= Math.min(WINDOW, stamp.number)) throw malformed();
    this.reached = Math.max(this.reached, certain);
    if (stamp.number > this.promise.last) this.promise = { mark: certain + ahead, first: stamp.number - span, last: stamp.number };
  }
}

function readStamp(r: BitReader, number: number, guessMs: number): Stamp {
  return { number, timeMs: nearest(r.get(TIME_BITS), TIME_BITS, guessMs), input: r.flag() ? Number(r.wide()) : 0 };
}

/** Reads a packet's number as a distance back from the present one. */
function readEarlier(r: BitReader, stamp: Stamp): number {
  const back = Number(r.wide());
  if (back >= stamp.number) throw malformed();
  return stamp.number - back;
}
