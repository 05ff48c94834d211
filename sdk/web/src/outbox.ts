import { type Bytes, NO_BYTES } from "./bytes.js";

/** What a frame costs beside its bytes. */
const FRAME_COST = 64;
/** What the frames that are sent and not acknowledged may cost. */
const WINDOW = 1_376_256;
/** How much may wait before sending fails: a game that outruns its link for this long will not catch up. */
const MAX_WAITING = 32 << 20;

export interface Waiting {
  /** Empty once a newer frame has replaced it. */
  frame: Bytes;
  readonly stream: string | undefined;
}

const costOf = (frame: Bytes) => frame.length + FRAME_COST;

/** The client's frames, from when they are queued until the server has read them. */
export class Outbox {
  private waiting: Waiting[] = [];
  private waitingCost = 0;
  private readonly streams = new Map<string, Waiting>();
  private readonly sent: Bytes[] = [];
  private sentCost = 0;
  private acknowledged = 0;

  get cost(): number {
    return this.waitingCost + this.sentCost;
  }

  get allSent(): boolean {
    return this.waiting.length === 0;
  }

  /** A frame replaces any of the same stream that is still waiting. */
  add(frame: Bytes, stream?: string): void {
    if (this.waitingCost + costOf(frame) > MAX_WAITING) {
      throw new Error(`more than ${MAX_WAITING} bytes are waiting to be sent; send less, or await client.sync() now and then`);
    }
    const entry = { frame, stream };
    this.waiting.push(entry);
    this.waitingCost += costOf(frame);
    if (stream === undefined) return;
    const older = this.streams.get(stream);
    if (older) {
      this.waitingCost -= older.frame.length;
      older.frame = NO_BYTES;
    }
    this.streams.set(stream, entry);
  }

  /** Keeps all that is waiting from being replaced by what comes later. */
  fence(): void {
    this.streams.clear();
  }

  unsent(): Bytes[] {
    return this.waiting.flatMap(({ frame }) => (frame.length > 0 ? [frame] : []));
  }

  /** Takes out all that is waiting. What is behind a fence has no stream. */
  withdraw(): Waiting[] {
    const live = this.waiting.filter(({ frame }) => frame.length > 0);
    const all = live.map((entry) => (this.streams.get(entry.stream ?? "") === entry ? entry : { frame: entry.frame, stream: undefined }));
    [this.waiting, this.waitingCost] = [[], 0];
    this.streams.clear();
    return all;
  }

  /** Returns the frames that may be sent now. */
  take(): Bytes[] {
    const first = this.sent.length;
    let taken = 0;
    for (const entry of this.waiting) {
      const { frame, stream } = entry;
      if (this.sentCost + costOf(frame) > WINDOW) break;
      taken++;
      this.waitingCost -= costOf(frame);
      if (frame.length === 0) continue;
      if (stream !== undefined && this.streams.get(stream) === entry) this.streams.delete(stream);
      this.sent.push(frame);
      this.sentCost += costOf(frame);
    }
    if (taken > 0) this.waiting = this.waiting.slice(taken);
    return this.sent.slice(first);
  }

  acknowledge(count: number): void {
    if (count > this.acknowledged) for (const frame of this.sent.splice(0, this.indexOf(count))) this.sentCost -= costOf(frame);
    this.acknowledged = Math.max(this.acknowledged, count);
  }

  /** Returns the frames that were sent after the first so many. */
  since(count: number): Bytes[] {
    return this.sent.slice(this.indexOf(count));
  }

  private indexOf(count: number): number {
    const index = count - this.acknowledged;
    if (index < 0 || index > this.sent.length) throw new Error(`it counts ${count} frames, and ${this.acknowledged + this.sent.length} were sent`);
    return index;
  }
}
