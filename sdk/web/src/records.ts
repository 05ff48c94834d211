// The records of the WebSocket carrier, as docs/websocket.md has them.

import { type Bytes, Reader, utf8, Writer } from "./bytes.js";

const Kind = { frame: 0, open: 1, hello: 2, ack: 3, ping: 4, pong: 5, close: 6 } as const;
const CARRIER_VERSION = 1;
/** The size of a binding and of a secret. */
const KEY_BYTES = 32;
const MAX_CLOSE_TEXT = 512;

export interface Hello {
  readonly kind: "hello";
  readonly binding: Bytes;
  readonly secret: Bytes;
  readonly received: number;
  readonly timeoutMs: number;
  readonly graceMs: number;
}

type Mutual =
  | { readonly kind: "frame"; readonly frame: Bytes }
  /** The delay is in units of 100 µs. */
  | { readonly kind: "ack"; readonly count: number; readonly delay: number }
  | { readonly kind: "ping" | "pong"; readonly value: number }
  | { readonly kind: "close"; readonly code: number; readonly text: string };

export type ServerRecord = Mutual | Hello;
export type ClientRecord = Mutual | { readonly kind: "open"; readonly resume?: { readonly secret: Bytes; readonly received: number } | undefined };

export function writeRecord(w: Writer, record: ClientRecord): Writer {
  return w.u8(Kind[record.kind]).field(record.kind === "frame" ? record.frame : bodyOf(record).done());
}

function bodyOf(record: Exclude<ClientRecord, { kind: "frame" }>): Writer {
  const w = new Writer();
  switch (record.kind) {
    case "open":
      w.u8(CARRIER_VERSION);
      return record.resume ? w.raw(record.resume.secret).varint(record.resume.received) : w;
    case "ack":
      return w.varint(record.count).varint(record.delay);
    case "close": {
      const text = utf8(record.text);
      let end = Math.min(text.length, MAX_CLOSE_TEXT);
      while (((text[end] ?? 0) & 0xc0) === 0x80) end--;
      return w.u8(record.code).raw(text.subarray(0, end));
    }
    default:
      return w.varint(record.value);
  }
}

/** Returns the records in a WebSocket message, without those of unknown kinds. */
export function readRecords(message: Bytes): ServerRecord[] {
  const [all, records] = [new Reader(message), [] as ServerRecord[]];
  do {
    const kind = all.u8();
    const body = all.take(all.count());
    const record = kind === Kind.frame ? ({ kind: "frame", frame: body } as const) : readControl(kind, new Reader(body));
    if (record) records.push(record);
  } while (all.left > 0);
  return records;
}

function readControl(kind: number, r: Reader): ServerRecord | undefined {
  switch (kind) {
    case Kind.hello:
      return { kind: "hello", binding: r.take(KEY_BYTES), secret: r.take(KEY_BYTES), received: r.count(), timeoutMs: r.count(), graceMs: r.count() };
    case Kind.ack:
      return { kind: "ack", count: r.count(), delay: r.count() };
    case Kind.ping:
    case Kind.pong:
      return { kind: kind === Kind.ping ? "ping" : "pong", value: r.count() };
    case Kind.close:
      return { kind: "close", code: r.u8(), text: r.text(r.left) };
    default:
      return undefined;
  }
}
