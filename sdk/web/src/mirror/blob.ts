// Every field that is no number travels as a blob, whole or as edits.

import { type Bytes, concat, Reader } from "../bytes.js";
import { decode } from "../decode.js";
import { fillDefaults, type Shape } from "../shape.js";
import type { Fields, Int64 } from "../values.js";
import { malformed } from "./bits.js";
import { codingOf } from "./coding.js";

/** No schema allows a list or a map more entries. */
const MAX_ENTRIES = 1 << 20;
/** Bounds a group on the wire. */
export const MAX_BODY_BYTES = 8256 * 1024;

export function decodeBlob(shape: Shape, blob: Bytes): unknown {
  const r = new Reader(blob);
  const value = read(r, shape);
  if (r.left > 0) throw malformed();
  return value;
}

const codes: Int64[] = [0, 0, 0];

function read(r: Reader, shape: Shape): unknown {
  const coding = codingOf(shape);
  if (coding) {
    for (let i = 0; i < coding.parts; i++) codes[i] = coding.unfold(r.varint());
    return coding.value(codes, 0);
  }
  switch (shape.kind) {
    case "struct": {
      const value: Fields = {};
      for (const field of shape.fields) if (!field.retired) value[field.name] = read(r, field.shape);
      return fillDefaults(shape, value, shape.fields.length);
    }
    case "list": {
      const list: unknown[] = [];
      for (let left = r.count(MAX_ENTRIES); left > 0; left--) list.push(read(r, shape.element!));
      return list;
    }
    case "map": {
      const map = new Map<unknown, unknown>();
      for (let left = r.count(MAX_ENTRIES); left > 0; left--) map.set(read(r, shape.key!), read(r, shape.element!));
      return map;
    }
    case "string":
      return r.text(r.count());
    case "binary":
      return r.take(r.count()).slice();
    default:
      return decode(shape, r.take(r.count()));
  }
}

/** An edit is steps that each keep, drop and insert bytes. What they leave is kept. */
export function applyEdit(old: Bytes, edit: Bytes): Bytes {
  const [from, steps, parts] = [new Reader(old), new Reader(edit), [] as Bytes[]];
  while (steps.left > 0) {
    parts.push(from.take(steps.count()));
    from.skip(steps.count());
    parts.push(steps.take(steps.count()));
  }
  const next = concat([...parts, from.take(from.left)]);
  if (next.length > MAX_BODY_BYTES) throw malformed();
  return next;
}
