// What a client knows of the server's types, and of its own generated ones.

import type { Bytes } from "./bytes.js";
import { decode } from "./decode.js";
import { describe, inType } from "./errors.js";
import { parseSchema } from "./schema.js";
import type { Schema, Type } from "./shape.js";
import type { Fields, GeneratedSchema, GeneratedType } from "./values.js";
import { viewOf } from "./view.js";

/** How many versions of a message are kept: one sent before a change may arrive after it. */
const KEPT_VERSIONS = 9;

/** The server does not send its own schema, and a client needs only this of it. */
const SYSTEM = parseSchema(`<schema name="thwonk">
  <enum name="Reason"><value name="rejected"/><value name="vetoed"/><value name="failed"/></enum>
  <message name="Refused">
    <field name="type" type="string" length="1048576"/><field name="reason" type="Reason"/><field name="text" type="string" length="1048576"/>
  </message>
</schema>`);

export const REFUSED = SYSTEM.types[0]!;

export type TypeName = string | GeneratedType<unknown>;

export interface Message {
  readonly type: Type;
  readonly fields: Fields;
}

export class Types {
  private readonly schemas = new Map<string, Schema>();
  /** The server's present types, under each name that they have had. */
  private live = new Map<string, Type>();
  /** The versions of each type by ID, newest first, even if it has gone. */
  private readonly versions = new Map<number, Type[]>();
  private readonly adopted = new WeakSet<GeneratedSchema>();
  private readonly ownByID = new Map<number, Type>();
  private readonly ownByName = new Map<string, Type>();
  private readonly views = new WeakMap<Type, { own: Type; view: Type }>();

  constructor() {
    this.learn([SYSTEM], []);
  }

  /** Puts the server's schemas in force. Like adopt, it throws if generated code cannot talk to them. */
  learn(schemas: readonly Schema[], gone: readonly string[]): void {
    for (const name of gone) this.schemas.delete(name);
    for (const schema of schemas) {
      this.schemas.set(schema.name, schema);
      for (const type of schema.types) this.versions.set(type.id, [type, ...(this.versions.get(type.id) ?? [])].slice(0, KEPT_VERSIONS));
    }
    const types = [...this.schemas.values()].flatMap((schema) => schema.types);
    this.live = new Map(types.flatMap((type) => [type.name, ...type.names].map((name) => [name, type])));
    this.check();
  }

  /** Has values take the names that generated code knows. It returns false if they do already. */
  adopt(generated: GeneratedSchema): boolean {
    if (this.adopted.has(generated)) return false;
    for (const type of parseSchema(generated.xml).types) {
      this.ownByID.set(type.id, type);
      this.ownByName.set(type.name, type);
    }
    this.adopted.add(generated);
    this.check();
    return true;
  }

  /** A type that the server lacks is no fault, since its plugin may be loaded later. */
  private check(): void {
    for (const type of this.live.values()) this.view(type);
  }

  view(server: Type): Type {
    const own = this.ownByID.get(server.id);
    if (!own) return server;
    let known = this.views.get(server);
    if (known?.own !== own) this.views.set(server, (known = { own, view: viewOf(server, own) }));
    return known.view;
  }

  /** Returns the name that every version of a type shares, as far as that is known. */
  firstName(name: string): string {
    return (this.ownByName.get(name) ?? this.live.get(name))?.names[0] ?? name;
  }

  latest(id: number): Type | undefined {
    return this.versions.get(id)?.[0];
  }

  /** Finds a message that a client may send, or says why it cannot. */
  sendable(name: string): Type {
    const type = this.live.get(this.firstName(name));
    if (!type) throw new Error(`the server has no message ${describe(name)}: check the name, and that its plugin is loaded`);
    if (type.isClass) throw new Error(`${name} is a class: only a message can be sent`);
    if (!type.fromClient) throw new Error(`clients may not send ${name}: add from="client" to it in its schema, if they should`);
    return this.view(type);
  }

  /** Reads a message with the newest version of its type that it fits. */
  read(id: number, bytes: Bytes): Message {
    let first: unknown;
    for (const version of this.versions.get(id) ?? []) {
      try {
        const type = this.view(version);
        return { type, fields: decode(type.body, bytes) as Fields };
      } catch (thrown) {
        first ??= inType(version.name, thrown);
      }
    }
    throw first ?? new Error(`no schema has the type 0x${id.toString(16)}`);
  }
}
