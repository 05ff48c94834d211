// What a schema says of values, messages and classes.

import { type Int64 } from "./values.js";

export type Kind = "bool" | "integer" | "float" | "vector" | "string" | "binary" | "enum" | "struct" | "list" | "map" | "any";

/** Something that may have been renamed. */
export interface Named {
  readonly name: string;
  /** All its names, oldest first. */
  readonly names: readonly string[];
}

export interface Field extends Named {
  readonly shape: Shape;
  readonly retired: boolean;
  /** The default that the schema declares, if it does. */
  readonly preset: unknown;
  /** In a class, the number of the field's group. */
  readonly group: number;
  /** In a class, the index of the field that holds this one's change in a second, or -1. */
  readonly velocity: number;
}

/** Describes the values of a field. Each member matters to some kinds only. */
export class Shape {
  /** The width of an integer, a float or each part of a vector. */
  bits = 0;
  signed = false;
  parts = 1;
  min: Int64 = 0;
  max: Int64 = 0;
  precision = 0;
  wraps = false;
  /** The most bytes or entries. */
  length = 0;
  key: Shape | undefined = undefined;
  element: Shape | undefined = undefined;
  values: readonly Named[] = [];
  fields: readonly Field[] = [];
  /** Fields that generated code has and the server does not send. They hold their defaults. */
  absent: readonly Field[] = [];
  /** Finds a field or an enum value by any of its names. */
  positions: ReadonlyMap<string, number> = NO_POSITIONS;

  constructor(
    readonly kind: Kind,
    /** The type as a schema writes it, or "struct" or "enum". */
    readonly type: string,
  ) {}

  /** Returns a copy with some members changed. */
  with(changes: Partial<Shape>): Shape {
    const shape = Object.assign(new Shape(this.kind, this.type), this, changes);
    const members = shape.kind === "enum" ? shape.values : shape.fields;
    if (members.length > 0) shape.positions = new Map(members.flatMap((m, i) => [m.name, ...m.names].map((name) => [name, i])));
    return shape;
  }
}

const NO_POSITIONS = new Map<string, number>();

export type Delivery = "ordered" | "unordered" | "latest" | "unreliable";

/** A message or a class. Its names are qualified. */
export interface Type extends Named {
  readonly id: number;
  readonly isClass: boolean;
  readonly body: Shape;
  readonly fromClient: boolean;
  readonly delivery: Delivery;
  readonly lane: number;
  /** The index of the key field, or -1. */
  readonly key: number;
  /** The first name of a request's reply. */
  readonly reply: string | undefined;
  /** The number by which packets know this version of a class, or 0. */
  readonly layout: number;
}

export interface Schema {
  readonly name: string;
  /** The types that are not retired. */
  readonly types: readonly Type[];
}

export function vector(parts: number, x: number, y: number, z: number): object {
  return parts === 2 ? { x, y } : { x, y, z };
}

/** Returns a field's default, as a new value that the caller may keep. */
export function defaultOf({ shape, preset }: Field): unknown {
  if (preset === undefined) return zeroOf(shape);
  if (preset instanceof Uint8Array) return preset.slice();
  if (shape.kind === "enum") return shape.values[preset as number]!.name;
  return typeof preset === "object" ? { ...preset } : preset;
}

function zeroOf(shape: Shape): unknown {
  const nearest = shape.min > 0 ? shape.min : shape.max < 0 ? shape.max : 0;
  switch (shape.kind) {
    case "bool":
      return false;
    case "integer":
    case "float":
      return nearest;
    case "vector":
      return vector(shape.parts, Number(nearest), Number(nearest), Number(nearest));
    case "string":
      return "";
    case "binary":
      return new Uint8Array(0);
    case "enum":
      return shape.values[0]!.name;
    case "struct":
      return fillDefaults(shape, {}, 0);
    case "list":
      return [];
    case "map":
      return new Map();
    case "any":
      return null;
  }
}

/** Gives defaults to a struct's fields from an index on, and to the absent ones. */
export function fillDefaults(shape: Shape, into: Record<string, unknown>, from: number): Record<string, unknown> {
  for (let i = from; i < shape.fields.length; i++) {
    const field = shape.fields[i]!;
    if (!field.retired) into[field.name] = defaultOf(field);
  }
  for (const field of shape.absent) into[field.name] = defaultOf(field);
  return into;
}
