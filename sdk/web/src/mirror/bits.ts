import type { Bytes } from "../bytes.js";
import { type Int64, narrow } from "../values.js";

/** The most bits that one 32-bit word holds at any offset. */
const WORD_BITS = 25;
const SAFE_BITS = 53;
const MAX_COUNT_BITS = 30;

export function malformed(): Error {
  return new Error("a packet of object state is malformed");
}

/** Returns the number closest to a guess that has the given low bits, of which there are at most 31. */
export function nearest(low: number, width: number, guess: number): number {
  return guess + (((low - (guess | 0)) << (32 - width)) >> (32 - width));
}

/** Reads numbers lowest bit first, and throws past the end. */
export class BitReader {
  private at = 0;
  private readonly end: number;

  constructor(private readonly bytes: Bytes) {
    this.end = 8 * bytes.length;
  }

  flag(): boolean {
    const at = this.at++;
    if (at >= this.end) throw malformed();
    return ((this.bytes[at >> 3]! >> (at & 7)) & 1) === 1;
  }

  /** Reads up to 53 bits. */
  get(width: number): number {
    if (width > WORD_BITS) return this.get(WORD_BITS) + this.get(width - WORD_BITS) * 2 ** WORD_BITS;
    const { at, bytes } = this;
    if ((this.at += width) > this.end) throw malformed();
    let word = 0;
    for (let i = (this.at - 1) >> 3; i >= at >> 3; i--) word = (word << 8) | bytes[i]!;
    return (word >> (at & 7)) & ((1 << width) - 1);
  }

  /** Reads up to 64 bits. */
  long(width: number): Int64 {
    if (width <= SAFE_BITS) return this.get(width);
    const low = this.get(32);
    return narrow((BigInt(this.get(width - 32)) << 32n) | BigInt(low));
  }

  count(): number {
    let width = 2;
    while (!this.flag()) if (++width > MAX_COUNT_BITS) throw malformed();
    return (1 << width) + this.get(width) - 4;
  }

  wide(): Int64 {
    return this.long(this.get(6) + 1);
  }

  /** Reads bytes that follow their count. */
  sized(): Bytes {
    const size = this.count();
    const [from, shift, bytes] = [this.at >> 3, this.at & 7, this.bytes];
    if (8 * size > this.end - this.at) throw malformed();
    this.at += 8 * size;
    if (shift === 0) return bytes.slice(from, from + size);
    const data = new Uint8Array(size);
    for (let i = 0; i < size; i++) data[i] = (bytes[from + i]! | (bytes[from + i + 1]! << 8)) >> shift;
    return data;
  }
}
