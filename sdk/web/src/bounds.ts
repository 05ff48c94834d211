// The checks that a value gets on its way in and on its way out.

import { describe, ValueError } from "./errors.js";
import type { Shape } from "./shape.js";
import type { Int64 } from "./values.js";

/** How deep a value may nest, counting its message. */
export const MAX_DEPTH = 32;

export function expected(what: string, value: unknown): ValueError {
  return new ValueError(`it must be ${what}, not ${describe(value)}`);
}

export function bounded<N extends Int64>(shape: Shape, n: N): N {
  if (n < shape.min) throw new ValueError(`${n} is below the minimum of ${shape.min}`);
  if (n > shape.max) throw new ValueError(`${n} is above the maximum of ${shape.max}`);
  return n;
}

/** Rounds a float to its shape's width before it checks it, as the server does. */
export function boundedFloat(shape: Shape, value: unknown): number {
  if (typeof value !== "number" || !Number.isFinite(value)) throw expected("a finite number", value);
  return bounded(shape, shape.bits === 32 ? Math.fround(value) : value);
}

export function boundedLength(shape: Shape, size: number): number {
  if (size <= shape.length) return size;
  throw new ValueError(`it has ${size} ${shape.element ? "entries" : "bytes"} and the limit is ${shape.length}`);
}

/** Finds an enum's value by its name or its number. */
export function enumIndex(shape: Shape, value: unknown): number {
  const index = typeof value === "string" ? shape.positions.get(value) : value;
  if (typeof index === "number" && shape.values[index]) return index;
  throw expected(`one of ${listNames(shape.values)}`, value);
}

export function unknownField(shape: Shape, name: unknown): ValueError {
  const fields = shape.fields.filter((field) => !field.retired);
  return new ValueError(`it has no field ${describe(name)}; ${fields.length > 0 ? `its fields are ${listNames(fields)}` : "it has none"}`);
}

/** The most names that an error offers. */
const MAX_LISTED = 12;

function listNames(members: readonly { readonly name: string }[]): string {
  return members.slice(0, MAX_LISTED).map((member) => member.name).join(", ") + (members.length > MAX_LISTED ? ", …" : "");
}

export function checkDepth(depth: number): void {
  if (depth >= MAX_DEPTH) throw new ValueError(`it nests more than ${MAX_DEPTH} deep`);
}

export function anyKey(key: unknown): string | Int64 {
  if (typeof key === "string" || typeof key === "bigint" || Number.isSafeInteger(key)) return key as string | Int64;
  throw new ValueError(`a key must be a string or an integer, not ${describe(key)}`);
}
