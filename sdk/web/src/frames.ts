// The frames of the session protocol, as docs/session.md has them.

import { type Bytes, concat, NO_BYTES, Reader, utf8, Writer } from "./bytes.js";

export const Kind = { message: 0, call: 1, sync: 2, notice: 3, signIn: 4, welcome: 5, schemaPart: 6, schema: 7, types: 8, state: 9, redirect: 13, returned: 14, nodes: 15 } as const;

const MARK = 10;
const INPUT = 11;
const KEY = 12;
const MAX_MARK = 2 ** 32 - 1;
const PROTOCOL_VERSION = 1;
const MAX_SCHEMA_BYTES = 4 << 20;

/** A number or a key that a frame lacks is 0 or empty. */
export interface Frame {
  kind: number;
  tag: number;
  type: number;
  mark: number;
  input: number;
  key: string;
  body: Bytes;
}

const hasTag = (kind: number) => kind === Kind.call || kind === Kind.sync;
const hasType = (kind: number) => kind === Kind.message || kind === Kind.call || kind === Kind.notice;

/** Starts a frame, whose body the caller then writes. */
export function startFrame({ kind, tag = 0, type = 0, mark, input, key }: Partial<Frame> & { kind: number }): Writer {
  const w = new Writer();
  if (mark) w.u8(MARK).varint(mark);
  if (input) w.u8(INPUT).varint(input);
  if (key) w.u8(KEY).field(utf8(key));
  w.u8(kind);
  if (hasTag(kind)) w.varint(tag);
  return hasType(kind) ? w.u32(type) : w;
}

function positive(n: number): number {
  if (n === 0) throw new Error("a frame is malformed");
  return n;
}

export function parseFrame(bytes: Bytes): Frame {
  const r = new Reader(bytes);
  const frame: Frame = { kind: r.u8(), tag: 0, type: 0, mark: 0, input: 0, key: "", body: NO_BYTES };
  if (frame.kind === MARK) [frame.mark, frame.kind] = [positive(r.count(MAX_MARK)), r.u8()];
  if (frame.kind === INPUT) [frame.input, frame.kind] = [positive(r.count()), r.u8()];
  if (frame.kind === KEY) [frame.key, frame.kind] = [r.text(positive(r.count())), r.u8()];
  if (frame.kind >= MARK && frame.kind <= KEY) throw new Error("a frame's prefixes are out of order");
  if (hasTag(frame.kind)) frame.tag = positive(r.count());
  if (hasType(frame.kind)) frame.type = r.u32();
  frame.body = r.take(r.left);
  return frame;
}

/** Reads fields of text, up to a number of them or to the end. */
export function readTexts(body: Bytes, count?: number): string[] {
  const [r, texts] = [new Reader(body), [] as string[]];
  while (count === undefined ? r.left > 0 : texts.length < count) texts.push(r.text(r.count()));
  return texts;
}

export interface SignIn {
  room?: string | undefined;
  version?: string | undefined;
  token?: string | undefined;
  guestKey?: Uint8Array;
  signature?: Uint8Array;
  /** A client that comes back by itself gives the stay of its last welcome, and why. */
  stay?: string | undefined;
  why?: string | undefined;
}

export function signInFrame({ room = "", version = "", token = "", guestKey = NO_BYTES, signature = NO_BYTES, stay, why = "" }: SignIn): Bytes {
  const w = startFrame({ kind: Kind.signIn }).u8(PROTOCOL_VERSION);
  w.field(utf8(room)).field(utf8(version)).field(utf8(token)).field(guestKey).field(signature);
  return (stay ? w.field(utf8(stay)).field(utf8(why)) : w).done();
}

export function readWelcome(body: Bytes): { account: string; room: string; stay: string; kept: boolean } {
  const r = new Reader(body);
  const [account, room] = [r.text(r.count()), r.text(r.count())];
  try {
    return { account, room, stay: r.text(r.count()), kept: r.text(r.count()) === "kept" };
  } catch {
    // Only a node of a cluster sends those two.
    return { account, room, stay: "", kept: false };
  }
}

/** Returns the XML in the bodies of a schema's frames. */
export async function inflateSchema(parts: Bytes[]): Promise<string> {
  const reader = new Blob(parts).stream().pipeThrough(new DecompressionStream("deflate")).getReader();
  const chunks: Uint8Array[] = [];
  let size = 0;
  for (let next; !(next = await reader.read()).done; chunks.push(next.value)) {
    if ((size += next.value.length) > MAX_SCHEMA_BYTES) throw new Error(`a schema has more than ${MAX_SCHEMA_BYTES} bytes`);
  }
  return new Reader(concat(chunks)).text(size);
}
