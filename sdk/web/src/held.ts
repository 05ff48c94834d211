import { type Frame, Kind } from "./frames.js";
import type { Type } from "./shape.js";

/** Beside a queue for each lane, one has the answers that keep no order, and the last has syncs. Those two are sorted by mark. */
const UNORDERED = 8;
const SYNCS = 9;
/** Reading cannot stop for these frames, since their state has yet to be read. So there is a limit. */
const MAX_HELD_BYTES = 32 << 20;
const FRAME_COST = 96;

/** The answers that have outrun their state, and the frames behind them. */
export class Held {
  private readonly queues: Frame[][] = Array.from({ length: SYNCS + 1 }, () => []);
  private cost = 0;

  constructor(private readonly deliver: (frame: Frame) => void) {}

  /** Delivers a frame, unless it must wait for state or for a frame that does. */
  admit(frame: Frame, type: Type | undefined, reached: number): void {
    const index = frame.kind === Kind.sync ? SYNCS : frame.kind === Kind.notice ? 0 : type?.delivery === "ordered" ? type.lane : UNORDERED;
    const queue = this.queues[index]!;
    if (frame.mark <= reached && (index >= UNORDERED || queue.length === 0)) return this.deliver(frame);
    let at = queue.length;
    while (index >= UNORDERED && at > 0 && queue[at - 1]!.mark > frame.mark) at--;
    queue.splice(at, 0, frame);
    if ((this.cost += frame.body.length + FRAME_COST) > MAX_HELD_BYTES) throw new Error(`more than ${MAX_HELD_BYTES} bytes of messages waited for the state of objects`);
  }

  /** Has what waited for the old node's state wait for the new one's. */
  remark(mark: number): void {
    for (const frame of this.queues.flat()) frame.mark = mark;
  }

  release(reached: number): void {
    if (this.cost === 0) return;
    for (const queue of this.queues) {
      const blocked = queue.findIndex((frame) => frame.mark > reached);
      for (const frame of queue.splice(0, blocked < 0 ? queue.length : blocked)) {
        this.cost -= frame.body.length + FRAME_COST;
        this.deliver(frame);
      }
    }
  }
}
