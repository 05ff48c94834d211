import { ValueError } from "./errors.js";
import { type Int64, narrow } from "./values.js";

export type Bytes = Uint8Array<ArrayBuffer>;

export const NO_BYTES: Bytes = new Uint8Array(0);

/** Up to this length, a loop over ASCII is quicker than a call into the browser. */
const SHORT_TEXT = 12;
/** A varint of up to this many bytes is a safe number. */
const SAFE_VARINT_BYTES = 7;
const MAX_VARINT_BYTES = 10;

const encoder = new TextEncoder();
// Without ignoreBOM, a leading U+FEFF would be dropped from the text.
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** Room to see eight bytes as a float or as integers. */
export const scratch = new DataView(new ArrayBuffer(8));

export function utf8(text: string): Bytes {
  return encoder.encode(text);
}

export function concat(parts: readonly Uint8Array[]): Bytes {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

export function equal(a: Uint8Array, b: Uint8Array): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}

export function fromBase64(text: string): Bytes {
  return Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
}

/** Reads big-endian numbers and varints, and throws past the end. */
export class Reader {
  at = 0;

  constructor(readonly bytes: Bytes) {}

  get left(): number {
    return this.bytes.length - this.at;
  }

  /** Passes over bytes and returns where they start. */
  skip(size: number): number {
    if (size > this.left) throw new ValueError("it is cut short");
    return (this.at += size) - size;
  }

  u8(): number {
    return this.bytes[this.skip(1)]!;
  }

  u16(): number {
    const at = this.skip(2);
    return (this.bytes[at]! << 8) | this.bytes[at + 1]!;
  }

  i32(): number {
    const at = this.skip(4);
    const b = this.bytes;
    return (b[at]! << 24) | (b[at + 1]! << 16) | (b[at + 2]! << 8) | b[at + 3]!;
  }

  u32(): number {
    return this.i32() >>> 0;
  }

  int64(signed: boolean): Int64 {
    const high = signed ? this.i32() : this.u32();
    const low = this.u32();
    const n = high * 2 ** 32 + low;
    return Number.isSafeInteger(n) ? n : (BigInt(high) << 32n) + BigInt(low);
  }

  f32(): number {
    scratch.setInt32(0, this.i32());
    return scratch.getFloat32(0);
  }

  f64(): number {
    scratch.setInt32(0, this.i32());
    scratch.setInt32(4, this.i32());
    return scratch.getFloat64(0);
  }

  varint(): Int64 {
    let n = 0;
    for (let i = 0, scale = 1; i < SAFE_VARINT_BYTES; i++, scale *= 128) {
      const byte = this.u8();
      n += (byte & 127) * scale;
      if (byte < 128) return n;
    }
    let big = BigInt(n);
    for (let i = SAFE_VARINT_BYTES; i < MAX_VARINT_BYTES; i++) {
      const byte = this.u8();
      big |= BigInt(byte & 127) << BigInt(7 * i);
      if (byte < 128 && big >> 64n === 0n) return narrow(big);
    }
    throw new ValueError("a varint has more than 64 bits");
  }

  /** Reads a varint that counts or numbers something. */
  count(most = Number.MAX_SAFE_INTEGER): number {
    const n = this.varint();
    if (n > most) throw new ValueError(`${n} is above the limit of ${most}`);
    return Number(n);
  }

  /** The result shares the reader's memory. */
  take(size: number): Bytes {
    return this.bytes.subarray(this.skip(size), this.at);
  }

  text(size: number): string {
    const start = this.skip(size);
    if (size <= SHORT_TEXT) {
      let text = "";
      for (let i = start; i < this.at && this.bytes[i]! < 128; i++) text += String.fromCharCode(this.bytes[i]!);
      if (text.length === size) return text;
    }
    try {
      return decoder.decode(this.bytes.subarray(start, this.at));
    } catch {
      throw new ValueError("it is not valid UTF-8");
    }
  }
}

/** Writes what a Reader reads. */
export class Writer {
  // A typed array of up to 64 bytes is much the cheapest to make.
  private bytes: Bytes = new Uint8Array(64);
  size = 0;

  /** Makes room and returns where it starts. */
  private grow(size: number): number {
    if ((this.size += size) > this.bytes.length) this.enlarge();
    return this.size - size;
  }

  private enlarge(): void {
    const old = this.bytes;
    this.bytes = new Uint8Array(Math.max(2 * old.length, this.size));
    this.bytes.set(old);
  }

  u8(n: number): this {
    const at = this.grow(1);
    this.bytes[at] = n;
    return this;
  }

  u16(n: number): this {
    const at = this.grow(2);
    this.bytes[at] = n >> 8;
    this.bytes[at + 1] = n;
    return this;
  }

  u32(n: number): this {
    const at = this.grow(4);
    const b = this.bytes;
    b[at] = n >> 24;
    b[at + 1] = n >> 16;
    b[at + 2] = n >> 8;
    b[at + 3] = n;
    return this;
  }

  int64(n: Int64): this {
    scratch.setBigUint64(0, BigInt(n));
    return this.u32(scratch.getInt32(0)).u32(scratch.getInt32(4));
  }

  f32(n: number): this {
    scratch.setFloat32(0, n);
    return this.u32(scratch.getInt32(0));
  }

  f64(n: number): this {
    scratch.setFloat64(0, n);
    return this.u32(scratch.getInt32(0)).u32(scratch.getInt32(4));
  }

  varint(n: number): this {
    for (; n >= 128; n = Math.floor(n / 128)) this.u8(n | 128);
    return this.u8(n);
  }

  raw(data: Uint8Array): this {
    const at = this.grow(data.length);
    this.bytes.set(data, at);
    return this;
  }

  /** Writes a text, and reports whether it was ASCII. If not, what it wrote is of no use. */
  ascii(text: string): boolean {
    const at = this.grow(text.length);
    let all = 0;
    for (let i = 0; i < text.length; i++) all |= this.bytes[at + i] = text.charCodeAt(i);
    return all < 128;
  }

  /** Writes bytes after their length. */
  field(data: Uint8Array): this {
    return this.varint(data.length).raw(data);
  }

  done(): Bytes {
    return this.bytes.slice(0, this.size);
  }
}
