import type { Bytes } from "./bytes.js";
import { type Frame, Kind, parseFrame } from "./frames.js";
import { Outbox, type Waiting } from "./outbox.js";

/** Far more than a node can have had and not read. */
const MAX_RETURNED_BYTES = 32 << 20;

/** What waits, in order, for the client to reach its room's node. */
export class Parked {
  /** What the game has sent since. */
  readonly outbox = new Outbox();
  /** What was sent before, and comes first. */
  private returned: Bytes[] = [];
  private returnedBytes = 0;

  constructor(unsent: Outbox) {
    for (const { frame, stream } of unsent.withdraw()) if (parseFrame(frame).kind !== Kind.types) this.outbox.add(frame, stream);
  }

  takeBack(frame: Bytes): void {
    if ((this.returnedBytes += frame.length) > MAX_RETURNED_BYTES) throw new Error("it handed back what this client never sent");
    this.returned.push(frame);
  }

  resend(calls: Bytes[]): void {
    this.returned = [...calls, ...this.returned];
  }

  callTags(): Set<number> {
    return new Set(this.frames().flatMap(({ kind, tag }) => (kind === Kind.call ? [tag] : [])));
  }

  /** Returns the number up to which no input will be sent again. */
  settledInput(last: number): number {
    return (this.frames().find(({ input }) => input > 0)?.input ?? last + 1) - 1;
  }

  withdraw(): Waiting[] {
    return [...this.returned.splice(0).map((frame) => ({ frame, stream: undefined })), ...this.outbox.withdraw()];
  }

  private frames(): Frame[] {
    return [...this.returned, ...this.outbox.unsent()].map(parseFrame);
  }
}
