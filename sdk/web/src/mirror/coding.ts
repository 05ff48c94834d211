// Numbers travel as codes: integers that change little when the value does.

import { scratch } from "../bytes.js";
import { type Shape, vector } from "../shape.js";
import { type Int64, narrow } from "../values.js";
import { type BitReader, nearest } from "./bits.js";

/** The most steps that a float counts exactly. Beyond it a code counts floats. */
const MAX_STEPS = 2 ** 52;
/** The furthest from zero that bounds may be for codes of a fixed width. */
const MAX_BOUNDED_STEPS = 2 ** 31;
/** A precision past this, or past its inverse, is ignored. */
const MAX_SCALE = 1e100;

function roundToEven(n: number): number {
  const up = Math.round(n);
  return up - n === 0.5 && up % 2 !== 0 ? up - 1 : up;
}

function floatFromBits(bits: bigint): number {
  scratch.setBigUint64(0, bits);
  return scratch.getFloat64(0);
}

const codings = new WeakMap<Shape, Coding>();

/** Returns nothing for a shape that travels as a blob. */
export function codingOf(shape: Shape): Coding | undefined {
  if (shape.bits === 0) return undefined;
  let coding = codings.get(shape);
  if (!coding) codings.set(shape, (coding = new Coding(shape)));
  return coding;
}

/** How a bool, an integer, an enum, a float or each part of a vector is coded. */
export class Coding {
  readonly parts: number;
  readonly isFloat: boolean;
  readonly least: number;
  readonly most: number;
  /** The bits of a code, or 0 if that varies. */
  private readonly width: number;
  /** Signed codes are of varying width, and travel zigzagged. */
  private readonly signed: boolean = false;
  /** A code is the integer, or the count of steps, less this. */
  private readonly low: number = 0;
  /** The steps in a unit, or 0 for what is not quantised. */
  private readonly scale: number = 0;

  constructor(readonly shape: Shape) {
    this.parts = shape.parts;
    this.isFloat = shape.kind === "float" || shape.kind === "vector";
    [this.least, this.most, this.width] = [Number(shape.min), Number(shape.max), shape.bits];
    if (!this.isFloat) {
      if (shape.bits > 16) [this.width, this.signed] = [0, shape.signed];
      else if (shape.signed) this.low = -(1 << (shape.bits - 1));
    } else if (shape.precision >= 1 / MAX_SCALE && shape.precision <= MAX_SCALE) {
      this.scale = 1 / shape.precision;
      const [low, high] = [roundToEven(this.least * this.scale), roundToEven(this.most * this.scale)];
      if (low < -MAX_BOUNDED_STEPS || high > MAX_BOUNDED_STEPS) [this.width, this.signed] = [0, true];
      else [this.width, this.low] = [(high - low).toString(2).length, low || 0];
    }
  }

  /** Undoes the zigzag of a signed code. */
  unfold(n: Int64): Int64 {
    if (!this.signed) return n;
    if (typeof n === "bigint") return narrow((n >> 1n) ^ -(n & 1n));
    return n % 2 === 0 ? n / 2 : -(n + 1) / 2;
  }

  readWhole(r: BitReader): Int64 {
    return this.width > 0 ? r.long(this.width) : this.unfold(r.wide());
  }

  /** Reads the low bits of a code that is near the one before, modulo 2^64. */
  readNear(r: BitReader, width: number, before: Int64): Int64 {
    const low = r.get(width);
    if (typeof before === "number") {
      const code = nearest(low, width, before);
      if (Number.isSafeInteger(code) && (code >= 0 || this.signed)) return code;
    }
    const code = BigInt(before) + BigInt.asIntN(width, BigInt(low) - BigInt(before));
    return narrow(this.signed ? BigInt.asIntN(64, code) : BigInt.asUintN(64, code));
  }

  /** Returns the finite value of a float's code. */
  float(code: Int64): number {
    let f: number;
    if (this.scale === 0) {
      if (this.width === 64) {
        f = floatFromBits(BigInt(code));
      } else {
        scratch.setUint32(0, Number(code));
        f = scratch.getFloat32(0);
      }
      return Number.isFinite(f) ? f : 0;
    }
    if (typeof code === "number" && Math.abs(code) <= MAX_STEPS) {
      f = (code + this.low) / this.scale;
    } else {
      scratch.setFloat64(0, MAX_STEPS / this.scale);
      const size = floatFromBits(BigInt(code < 0 ? -code : code) - BigInt(MAX_STEPS) + scratch.getBigUint64(0));
      f = (code < 0 ? -size : size) || 0;
    }
    return f < this.least ? this.least : f > this.most ? this.most : f;
  }

  /** Returns the value whose codes start at an index. */
  value(codes: readonly Int64[], at: number): unknown {
    const code = codes[at]!;
    switch (this.shape.kind) {
      case "vector":
        return vector(this.parts, this.float32(code), this.float32(codes[at + 1]!), this.parts > 2 ? this.float32(codes[at + 2]!) : 0);
      case "float":
        return this.shape.bits === 32 ? this.float32(code) : this.float(code);
      case "bool":
        return code === 1;
      case "enum":
        // After a return to an earlier schema, an object may hold a value that has no name.
        return this.shape.values[Number(code)]?.name ?? String(code);
      default:
        return typeof code === "number" ? code + this.low : code;
    }
  }

  private float32(code: Int64): number {
    return Math.fround(this.float(code));
  }
}
