// Checks a game's values against a shape, and writes them as the shortest msgpack.

import { anyKey, bounded, boundedFloat, boundedLength, checkDepth, enumIndex, expected, unknownField } from "./bounds.js";
import { utf8, type Writer } from "./bytes.js";
import { describe, ValueError, within } from "./errors.js";
import { defaultOf, type Shape } from "./shape.js";
import { Extension, type Fields, type Int64 } from "./values.js";

/** Up to this length, copying ASCII by hand is quicker than TextEncoder. */
const SHORT_TEXT = 256;

/** Appends a value, or throws a ValueError. */
export function encode(w: Writer, shape: Shape, value: unknown, depth = 0): void {
  switch (shape.kind) {
    case "bool":
      if (typeof value !== "boolean") throw expected("true or false", value);
      return writeAny(w, value, depth);
    case "integer":
      return writeInteger(w, bounded(shape, exactInteger(value)));
    case "float":
      return writeFloat(w, shape, value);
    case "vector":
      return writeVector(w, shape, value);
    case "string":
      if (typeof value !== "string") throw expected("a string", value);
      return void boundedLength(shape, writeString(w, value));
    case "binary":
      if (!(value instanceof Uint8Array)) throw expected("a Uint8Array", value);
      boundedLength(shape, value.length);
      return writeAny(w, value, depth);
    case "enum":
      return writeInteger(w, enumIndex(shape, value));
    case "struct":
      return writeStruct(w, shape, value, depth + 1);
    case "list":
      if (!Array.isArray(value)) throw expected("an array", value);
      boundedLength(shape, value.length);
      return writeList(w, value, shape.element, depth + 1);
    case "map":
      return writeMap(w, value, shape, depth + 1);
    case "any":
      return writeAny(w, value, depth);
  }
}

function exactInteger(value: unknown): Int64 {
  if (typeof value === "bigint" || Number.isSafeInteger(value)) return value as Int64;
  if (Number.isInteger(value)) throw new ValueError(`${describe(value)} is too large for a number to be exact; pass a bigint`);
  throw expected("an integer", value);
}

function isRecord(value: unknown): value is Fields {
  return (value as Fields | undefined)?.constructor === Object || Object.prototype.toString.call(value) === "[object Object]";
}

function writeInteger(w: Writer, value: Int64): void {
  const n = Number(value);
  if (n >= -32 && n < 128) w.u8(n);
  else if (n >= 2 ** 32) w.u8(0xcf).int64(value);
  else if (n >= 2 ** 16) w.u8(0xce).u32(n);
  else if (n >= 2 ** 8) w.u8(0xcd).u16(n);
  else if (n >= 0) w.u8(0xcc).u8(n);
  else if (n >= -(2 ** 7)) w.u8(0xd0).u8(n);
  else if (n >= -(2 ** 15)) w.u8(0xd1).u16(n);
  else if (n >= -(2 ** 31)) w.u8(0xd2).u32(n);
  else w.u8(0xd3).int64(value);
}

function writeFloat(w: Writer, shape: Shape, value: unknown): void {
  const n = boundedFloat(shape, value);
  if (shape.bits === 32) w.u8(0xca).f32(n);
  else w.u8(0xcb).f64(n);
}

function writeVector(w: Writer, shape: Shape, value: unknown): void {
  if (typeof value !== "object" || value === null || Array.isArray(value)) throw expected(shape.parts > 2 ? "{ x, y, z }" : "{ x, y }", value);
  const parts = value as Fields;
  writePart(w.u8(0x90 + shape.parts), shape, "x", parts.x);
  writePart(w, shape, "y", parts.y);
  if (shape.parts > 2) writePart(w, shape, "z", parts.z);
}

function writePart(w: Writer, shape: Shape, name: string, value: unknown): void {
  try {
    writeFloat(w, shape, value);
  } catch (thrown) {
    throw within(name, thrown);
  }
}

function writeHead(w: Writer, size: number, fixed: number, fixedSizes: number, format8: number, format16: number): Writer {
  if (size < fixedSizes) return w.u8(fixed + size);
  if (size < 2 ** 8 && format8 > 0) return w.u8(format8).u8(size);
  return size < 2 ** 16 ? w.u8(format16).u16(size) : w.u8(format16 + 1).u32(size);
}

const writeStringHead = (w: Writer, size: number) => writeHead(w, size, 0xa0, 32, 0xd9, 0xda);

/** Returns the text's size in bytes. */
function writeString(w: Writer, text: string): number {
  const start = w.size;
  if (text.length <= SHORT_TEXT && writeStringHead(w, text.length).ascii(text)) return text.length;
  const bytes = utf8(text);
  w.size = start;
  writeStringHead(w, bytes.length).raw(bytes);
  return bytes.length;
}

function writeStruct(w: Writer, shape: Shape, value: unknown, depth: number): void {
  if (!isRecord(value)) throw expected("an object", value);
  let next = 0;
  for (const name in value) {
    // Fields are usually given in order, which spares looking them up.
    const field = shape.fields[next]?.name === name ? shape.fields[next++] : shape.fields[shape.positions.get(name) ?? -1];
    if ((field?.name !== name || field.retired) && !shape.absent.some((other) => other.name === name)) throw unknownField(shape, name);
  }
  writeHead(w, shape.fields.length, 0x90, 16, 0, 0xdc);
  for (const field of shape.fields) {
    const given = value[field.name];
    // Every object inherits a constructor and a toString, which a field may be called too.
    const missing = given === undefined || field.retired || (typeof given === "function" && !Object.hasOwn(value, field.name));
    try {
      encode(w, field.shape, missing ? defaultOf(field) : given, depth);
    } catch (thrown) {
      throw within(field.name, thrown);
    }
  }
}

/** With no shape, the elements are free-form. */
function writeList(w: Writer, list: readonly unknown[], element: Shape | undefined, depth: number): void {
  writeHead(w, list.length, 0x90, 16, 0, 0xdc);
  for (let i = 0; i < list.length; i++) {
    try {
      if (element) encode(w, element, list[i], depth);
      else writeAny(w, list[i], depth);
    } catch (thrown) {
      throw within(`[${i}]`, thrown);
    }
  }
}

/** Takes a Map or a plain object. With no shape, the entries are free-form. */
function writeMap(w: Writer, value: unknown, shape: Shape | undefined, depth: number): void {
  const entries: [unknown, unknown][] | undefined =
    value instanceof Map ? [...value] : isRecord(value) ? Object.entries(value).filter((entry) => entry[1] !== undefined) : undefined;
  if (!entries) throw expected(shape ? "a Map or an object" : "plain data", value);
  writeHead(w, shape ? boundedLength(shape, entries.length) : entries.length, 0x80, 16, 0, 0xde);
  for (const [key, element] of entries) {
    try {
      if (shape) {
        encode(w, shape.key!, key, depth);
        encode(w, shape.element!, element, depth);
      } else {
        writeAny(w, anyKey(key), depth);
        writeAny(w, element, depth);
      }
    } catch (thrown) {
      throw within(`[${describe(key)}]`, thrown);
    }
  }
}

function writeAny(w: Writer, value: unknown, depth: number): void {
  if (value === null || value === undefined) {
    w.u8(0xc0);
  } else if (typeof value === "boolean") {
    w.u8(value ? 0xc3 : 0xc2);
  } else if (typeof value === "string") {
    writeString(w, value);
  } else if (typeof value === "bigint") {
    if (value < -(2n ** 63n) || value >= 2n ** 64n) throw expected("an integer of 64 bits", value);
    writeInteger(w, value);
  } else if (typeof value === "number") {
    if (!Number.isFinite(value)) throw expected("a finite number", value);
    if (Number.isSafeInteger(value)) writeInteger(w, value);
    else w.u8(0xcb).f64(value);
  } else if (value instanceof Uint8Array) {
    writeHead(w, value.length, 0, 0, 0xc4, 0xc5).raw(value);
  } else if (value instanceof Extension) {
    writeHead(w, value.data.length, 0, 0, 0xc7, 0xc8).u8(value.type).raw(value.data);
  } else {
    checkDepth(depth);
    if (Array.isArray(value)) writeList(w, value, undefined, depth + 1);
    else writeMap(w, value, undefined, depth + 1);
  }
}
