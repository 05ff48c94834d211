// Reads the public form of a schema. The server has checked it already.

import { fromBase64, utf8 } from "./bytes.js";
import { type Delivery, type Field, type Named, type Schema, Shape, type Type, vector } from "./shape.js";
import { narrow } from "./values.js";
import { type Element, parseXML } from "./xml.js";

const DEFAULT_LENGTH = 1024;
const DEFAULT_OWNED_LENGTH = 65536;
const MAX_ACCOUNT_BYTES = 128;
const MAX_FLOAT32 = 3.4028234663852886e38;

/** A type's ID is the FNV-1a hash of its first qualified name. */
export function typeID(name: string): number {
  return utf8(name).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193) >>> 0, 0x811c9dc5);
}

export function parseSchema(xml: string): Schema {
  return new Parser(parseXML(xml)).schema();
}

function namesOf(e: Element, prefix = ""): Named {
  const names = [...(e.attributes.get("was")?.split(" ") ?? []), e.attributes.get("name") ?? ""];
  // Fields become properties, which this keeps from being called __proto__.
  if (!names.every((name) => /^[A-Za-z]\w*$/.test(name))) throw new Error(`a schema has the bad name ${JSON.stringify(names.join(" "))}`);
  return { name: prefix + names.at(-1)!, names: [...new Set(names)].map((name) => prefix + name) };
}

function isRetired(e: Element): boolean {
  return e.attributes.get("retired") === "true";
}

function parseFloatOf(bits: number, text: string): number {
  return bits === 32 ? Math.fround(Number(text)) : Number(text);
}

function integerShape(e: Element, type: string, signed: boolean, bits: number): Shape {
  const high = (1n << BigInt(signed ? bits - 1 : bits)) - 1n;
  const bound = (name: string, implied: bigint) => narrow(BigInt(e.attributes.get(name) ?? implied));
  return new Shape("integer", type).with({ signed, bits, min: bound("min", signed ? ~high : 0n), max: bound("max", high) });
}

function floatShape(e: Element, type: string, bits: number, parts: number): Shape {
  const most = bits === 32 ? MAX_FLOAT32 : Number.MAX_VALUE;
  const bound = (name: string, implied: number) => parseFloatOf(bits, e.attributes.get(name) ?? String(implied));
  return new Shape(parts > 1 ? "vector" : "float", type).with({
    bits,
    parts,
    min: bound("min", -most),
    max: bound("max", most),
    precision: Number(e.attributes.get("precision") ?? 0),
    wraps: e.attributes.get("wrap") === "true",
  });
}

function presetOf(shape: Shape, text: string): unknown {
  switch (shape.kind) {
    case "bool":
      return text === "true";
    case "integer":
      return narrow(BigInt(text));
    case "float":
      return parseFloatOf(shape.bits, text);
    case "vector": {
      const [x = 0, y = 0, z = 0] = text.split(" ").map((part) => parseFloatOf(32, part));
      return vector(shape.parts, x, y, z);
    }
    case "binary":
      return fromBase64(text);
    case "enum":
      // By position, since generated code may have another name for it.
      return shape.positions.get(text);
    default:
      return text;
  }
}

/** Stands for a field's element where its bounds do not apply. */
const UNBOUNDED: Element = { tag: "field", attributes: new Map(), children: [] };

class Parser {
  private readonly name: string;
  private readonly declared: Map<string | undefined, Element>;
  private readonly built = new Map<Element, Shape>();

  constructor(private readonly root: Element) {
    this.name = root.attributes.get("name") ?? "";
    this.declared = new Map(root.children.map((e) => [e.attributes.get("name"), e]));
  }

  schema(): Schema {
    const live = this.root.children.filter((e) => (e.tag === "message" || e.tag === "class") && !isRetired(e));
    return { name: this.name, types: live.map((e) => this.type(e)) };
  }

  private find(name: string | undefined): Element {
    const e = this.declared.get(name);
    if (!e) throw new Error(`the schema ${this.name} uses the type ${name}, which this client does not know; update it`);
    return e;
  }

  private type(e: Element): Type {
    const named = namesOf(e, `${this.name}.`);
    const body = this.declaredShape(e);
    const reply = e.attributes.get("reply");
    return {
      ...named,
      id: typeID(named.names[0]!),
      isClass: e.tag === "class",
      body,
      fromClient: e.attributes.get("from")?.split(" ").includes("client") ?? false,
      delivery: (e.attributes.get("delivery") ?? "ordered") as Delivery,
      lane: Number(e.attributes.get("lane") ?? 0),
      key: body.positions.get(e.attributes.get("key") ?? "") ?? -1,
      reply: reply && namesOf(this.find(reply), `${this.name}.`).names[0],
      layout: Number(e.attributes.get("layout") ?? 0),
    };
  }

  private declaredShape(e: Element): Shape {
    let shape = this.built.get(e);
    if (!shape) {
      shape =
        e.tag === "enum"
          ? new Shape("enum", "enum").with({ bits: 16, values: e.children.map((value) => namesOf(value)) })
          : new Shape("struct", "struct").with({ fields: this.fields(e) });
      this.built.set(e, shape);
    }
    return shape;
  }

  private fields(parent: Element): Field[] {
    const groups = [...new Set(parent.children.filter((e) => e.tag === "group").map((e) => e.attributes.get("name")))];
    const members = parent.children.flatMap((child) =>
      child.tag === "group" ? child.children.map((e) => ({ e, group: groups.indexOf(child.attributes.get("name")) })) : [{ e: child, group: -1 }],
    );
    return members.map(({ e, group }) => {
      const shape = this.shape(e, e.attributes.get("type"), e.attributes.get("length"));
      const [preset, velocity] = [e.attributes.get("default"), e.attributes.get("velocity")];
      const { name, names } = namesOf(e);
      return {
        name,
        names,
        shape,
        retired: isRetired(e),
        preset: preset === undefined ? undefined : presetOf(shape, preset),
        group,
        velocity: velocity === undefined ? -1 : members.findIndex((other) => other.e.attributes.get("name") === velocity),
      };
    });
  }

  /** The bounds come from the field e, whose type or whose elements' type this is. */
  private shape(e: Element, type = "", lengthText?: string): Shape {
    const length = Number(lengthText ?? (type === "ownsmany" ? DEFAULT_OWNED_LENGTH : DEFAULT_LENGTH));
    const element = () => this.shape(e, e.attributes.get("of"), e.attributes.get("of-length"));
    const integer = /^(u?)int(8|16|32|64)$/.exec(type);
    if (integer) return integerShape(e, type, !integer[1], Number(integer[2]));
    switch (type) {
      case "bool":
        return new Shape(type, type).with({ bits: 1 });
      case "any":
        return new Shape(type, type);
      case "ref":
        return integerShape(UNBOUNDED, type, false, 64);
      case "float32":
      case "float64":
        return floatShape(e, type, type === "float32" ? 32 : 64, 1);
      case "vec2":
      case "vec3":
        return floatShape(e, type, 32, type === "vec2" ? 2 : 3);
      case "string":
      case "binary":
        return new Shape(type, type).with({ length });
      case "account":
        return new Shape("string", type).with({ length: MAX_ACCOUNT_BYTES });
      case "list":
        return new Shape(type, type).with({ length, element: element() });
      case "ownsmany":
        return new Shape("list", type).with({ length, element: this.shape(e, "ref") });
      case "map":
        return new Shape(type, type).with({ length, element: element(), key: this.shape(UNBOUNDED, e.attributes.get("key"), e.attributes.get("key-length")) });
      default:
        return this.declaredShape(this.find(type));
    }
  }
}
