// Reads msgpack, in any spelling, as a shape says.

import { anyKey, bounded, boundedFloat, boundedLength, checkDepth, enumIndex, expected, unknownField } from "./bounds.js";
import { type Bytes, Reader } from "./bytes.js";
import { describe, ValueError, within } from "./errors.js";
import { fillDefaults, type Shape, vector } from "./shape.js";
import { Extension, type Fields, narrow } from "./values.js";

const NIL = 0xc0;

/** Reads exactly one value, or throws a ValueError. */
export function decode(shape: Shape, bytes: Bytes): unknown {
  const r = new Reader(bytes);
  const value = read(r, shape, 0);
  if (r.left > 0) throw new ValueError(`${r.left} bytes follow it`);
  return value;
}

// Each of these reads the head of one family and returns its size, or reads nothing and returns -1.

function head(r: Reader, fixed: number, fixedSizes: number, format8: number, format16: number): number {
  const format = r.u8();
  if (format >= fixed && format < fixed + fixedSizes) return format - fixed;
  if (format === format8) return r.u8();
  if (format === format16) return r.u16();
  if (format === format16 + 1) return r.u32();
  r.at--;
  return -1;
}

const arrayHead = (r: Reader) => head(r, 0x90, 16, -1, 0xdc);
const mapHead = (r: Reader) => head(r, 0x80, 16, -1, 0xde);
const stringHead = (r: Reader) => head(r, 0xa0, 32, 0xd9, 0xda);
const binaryHead = (r: Reader) => head(r, 0, 0, 0xc4, 0xc5);

/** Checks the size from a head. Nil stands for an empty list, map or binary. */
function sizeOf(r: Reader, shape: Shape, size: number, what: string): number {
  if (size >= 0) return boundedLength(shape, size);
  if (shape.kind === "string" || r.bytes[r.at] !== NIL) throw expected(what, readAny(r, 0));
  r.at++;
  return 0;
}

function read(r: Reader, shape: Shape, depth: number): unknown {
  switch (shape.kind) {
    case "integer": {
      const n = readAny(r, depth);
      if (Number.isSafeInteger(n) || typeof n === "bigint") return bounded(shape, n as number | bigint) || 0;
      if (Number.isInteger(n)) return bounded(shape, narrow(BigInt(n as number)));
      throw expected("an integer", n);
    }
    case "float":
      return readFloat(r, shape);
    case "string":
      return r.text(sizeOf(r, shape, stringHead(r), "a string"));
    case "struct":
      return readStruct(r, shape, depth + 1);
    case "vector":
      if (arrayHead(r) !== shape.parts) throw new ValueError(`it must be an array of ${shape.parts} numbers`);
      return vector(shape.parts, readFloat(r, shape), readFloat(r, shape), shape.parts > 2 ? readFloat(r, shape) : 0);
    case "bool": {
      const value = readAny(r, depth);
      if (typeof value !== "boolean") throw expected("true or false", value);
      return value;
    }
    case "enum":
      return shape.values[enumIndex(shape, readAny(r, depth))]!.name;
    case "list":
      return readList(r, shape.element!, sizeOf(r, shape, arrayHead(r), "an array"), depth + 1);
    case "map":
      return readMap(r, shape, sizeOf(r, shape, mapHead(r), "a map"), depth + 1);
    case "binary":
      return r.take(sizeOf(r, shape, binaryHead(r), "binary data")).slice();
    case "any":
      return readAny(r, depth);
  }
}

function readFloat(r: Reader, shape: Shape): number {
  const n = readAny(r, 0);
  return boundedFloat(shape, typeof n === "bigint" ? Number(n) : n);
}

function readList(r: Reader, element: Shape, size: number, depth: number): unknown[] {
  const list: unknown[] = [];
  try {
    while (list.length < size) list.push(read(r, element, depth));
  } catch (thrown) {
    throw within(`[${list.length}]`, thrown);
  }
  return list;
}

function readMap(r: Reader, shape: Shape, size: number, depth: number): Map<unknown, unknown> {
  const map = new Map<unknown, unknown>();
  for (let i = 0; i < size; i++) {
    const key = read(r, shape.key!, depth);
    try {
      map.set(key, read(r, shape.element!, depth));
    } catch (thrown) {
      throw within(`[${describe(key)}]`, thrown);
    }
    if (map.size <= i) throw new ValueError(`it has the key ${describe(key)} twice`);
  }
  return map;
}

function readStruct(r: Reader, shape: Shape, depth: number): Fields {
  const size = arrayHead(r);
  if (size < 0) return readNamed(r, shape, depth);
  const value: Fields = {};
  for (let i = 0; i < size; i++) readField(r, shape, i, value, depth);
  return fillDefaults(shape, value, size);
}

function readNamed(r: Reader, shape: Shape, depth: number): Fields {
  const size = mapHead(r);
  if (size < 0) throw expected("an array or a map of fields", readAny(r, depth));
  const [value, seen] = [fillDefaults(shape, {}, 0), new Set<number>()];
  while (seen.size < size) {
    const name = readAny(r, depth);
    const index = typeof name === "string" ? shape.positions.get(name) : undefined;
    if (index === undefined) throw unknownField(shape, name);
    if (seen.has(index)) throw new ValueError(`it has the field ${describe(name)} twice`);
    seen.add(index);
    readField(r, shape, index, value, depth);
  }
  return value;
}

function readField(r: Reader, shape: Shape, index: number, into: Fields, depth: number): void {
  const field = shape.fields[index];
  if (!field || field.retired) {
    readAny(r, depth);
    return;
  }
  try {
    into[field.name] = read(r, field.shape, depth);
  } catch (thrown) {
    throw within(field.name, thrown);
  }
}

function readAny(r: Reader, depth: number): unknown {
  const format = r.u8();
  if (format < 0x80) return format;
  if (format >= 0xe0) return format - 256;
  switch (format) {
    case NIL:
      return null;
    case 0xc2:
    case 0xc3:
      return format === 0xc3;
    case 0xca:
      return r.f32();
    case 0xcb:
      return r.f64();
    case 0xcc:
      return r.u8();
    case 0xcd:
      return r.u16();
    case 0xce:
      return r.u32();
    case 0xd0:
      return (r.u8() << 24) >> 24;
    case 0xd1:
      return (r.u16() << 16) >> 16;
    case 0xd2:
      return r.i32();
    case 0xcf:
    case 0xd3:
      return r.int64(format === 0xd3);
  }
  r.at--;
  return readSized(r, depth);
}

function readSized(r: Reader, depth: number): unknown {
  let size: number;
  if ((size = stringHead(r)) >= 0) return r.text(size);
  if ((size = binaryHead(r)) >= 0) return r.take(size).slice();
  if ((size = arrayHead(r)) >= 0) {
    checkDepth(depth);
    const list: unknown[] = [];
    while (list.length < size) list.push(readAny(r, depth + 1));
    return list;
  }
  if ((size = mapHead(r)) >= 0) {
    checkDepth(depth);
    const map = new Map<unknown, unknown>();
    for (; size > 0; size--) map.set(anyKey(readAny(r, depth + 1)), readAny(r, depth + 1));
    return map;
  }
  if ((size = head(r, 0, 0, 0xc7, 0xc8)) < 0) {
    const power = head(r, 0xd4, 5, -1, -2);
    if (power < 0) throw new ValueError("it is not msgpack");
    size = 1 << power;
  }
  return new Extension((r.u8() << 24) >> 24, r.take(size).slice());
}
