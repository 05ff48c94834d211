// The objects in view: what packets have brought, made into entities and news.

import type { Bytes } from "../bytes.js";
import type { Schema, Type } from "../shape.js";
import type { Ref } from "../values.js";
import { malformed } from "./bits.js";
import { MirroredEntity } from "./entity.js";
import { type FieldLayout, Layout } from "./layout.js";
import { type Action, Packets, type Slot } from "./packets.js";

/** How many versions of a class can be read. Packets outlive no more reloads than that. */
const KEPT_LAYOUTS = 16;

/** Is told a packet's adds and changes, then its actions, then its removals, once all of it is in the mirror. It must not throw. */
export interface Observer {
  add(entity: MirroredEntity): void;
  change(entity: MirroredEntity, fields: readonly FieldLayout[]): void;
  action(entity: MirroredEntity, data: Bytes): void;
  remove(entity: MirroredEntity): void;
}

interface Members {
  readonly entities: Set<MirroredEntity>;
  /** The same as an array, until one comes or goes. */
  list: readonly MirroredEntity[] | undefined;
}

interface News {
  /** An entity with no fields is new. */
  readonly shown: { entity: MirroredEntity; fields: readonly FieldLayout[] | undefined }[];
  readonly gone: MirroredEntity[];
}

export function classOf(entity: MirroredEntity): Type {
  return entity.replica.layout.view;
}

export class Objects {
  /** Counts the batches of news, so that one who has just looked can skip the rest of the present batch. */
  turn = 0;
  private readonly layouts = new Map<number, Layout>();
  /** The layouts of each class by ID, oldest first. */
  private readonly versions = new Map<number, number[]>();
  private packets = new Packets(this.layouts, 0);
  private readonly byID = new Map<Ref, MirroredEntity>();
  /** By the first name of their class. */
  private readonly byClass = new Map<string, Members>();
  /** Those that were in view when the room went to another node. They stay until they come again, or the mark is reached. */
  private readonly carried = new Set<MirroredEntity>();
  private carriedUntil = 0;

  constructor(
    private readonly observer: Observer,
    private readonly view: (server: Type) => Type,
  ) {}

  get input(): number {
    return this.packets.input;
  }

  get reached(): number {
    return this.packets.reached;
  }

  get(id: Ref): MirroredEntity | undefined {
    return this.byID.get(id);
  }

  ofClass(firstName: string): readonly MirroredEntity[] {
    const members = this.byClass.get(firstName);
    return members ? (members.list ??= [...members.entities]) : [];
  }

  all(): MirroredEntity[] {
    return [...this.byID.values()];
  }

  learn(schema: Schema): void {
    for (const type of schema.types) {
      if (type.layout === 0) continue;
      const layout = this.layouts.get(type.layout) ?? new Layout(type);
      layout.show(this.view(layout.server));
      this.layouts.set(type.layout, layout);
      const versions = [...(this.versions.get(type.id) ?? []).filter((other) => other !== type.layout), type.layout];
      if (versions.length > KEPT_LAYOUTS) this.layouts.delete(versions.shift()!);
      this.versions.set(type.id, versions);
    }
  }

  /** Takes up new views of the classes, as when a game first uses a generated type. */
  review(): void {
    const changed = new Set([...this.layouts.values()].filter((layout) => layout.show(this.view(layout.server))));
    for (const entity of this.byID.values()) if (changed.has(entity.replica.layout)) entity.reshape(entity.replica);
  }

  /** Removes every object, and expects the packets of another room. */
  reset(): void {
    const gone = this.all();
    for (const entity of gone) this.remove(entity);
    this.packets = new Packets(this.layouts, this.input);
    this.turn++;
    for (const entity of gone) this.observer.remove(entity);
  }

  /** Expects the packets of the same room from another node, which will have sent all that is in view by a mark. */
  carryOver(mark: number): void {
    if (mark === 0) return this.reset();
    for (const entity of this.byID.values()) this.carried.add(entity);
    [this.packets, this.carriedUntil] = [new Packets(this.layouts, this.input), mark];
  }

  /** nowMs is the server's clock, and may be an hour out. If it throws, the connection must end. */
  apply(packet: Bytes, nowMs: number): void {
    const { packets, observer } = this;
    packets.read(packet, nowMs);
    const news: News = { shown: [], gone: [] };
    for (const slot of packets.touched) this.update(slot, news);
    if (this.carried.size > 0 && packets.reached >= this.carriedUntil) {
      for (const entity of this.carried) {
        this.remove(entity);
        news.gone.push(entity);
      }
    }
    this.turn++;
    for (const { entity, fields } of news.shown) {
      if (fields) observer.change(entity, fields);
      else observer.add(entity);
    }
    for (const slot of packets.touched) slot.actions &&= slot.actions.filter((action) => !this.deliver(action));
    for (const action of packets.released) {
      if (action.slot.actions?.length || !this.deliver(action)) (action.slot.actions ??= []).push(action);
    }
    for (const entity of news.gone) observer.remove(entity);
  }

  private update(slot: Slot, news: News): void {
    const { replica } = slot;
    let entity = slot.entity?.removed ? undefined : slot.entity;
    if (entity && entity.replica !== replica && (entity.id !== slot.id || classOf(entity).id !== replica?.layout.view.id)) {
      this.remove(entity);
      news.gone.push(entity);
      entity = undefined;
    }
    if (entity) slot.seen = slot.headed;
    if (!replica) return;
    const fields = replica.changed;
    replica.changed = undefined;
    if (entity?.replica === replica) {
      if (!fields) return;
      entity.refresh(fields);
      news.shown.push({ entity, fields });
    } else if (replica.held === 0 || (replica.awaited & ~replica.held) !== 0) {
      return;
    } else if (entity) {
      entity.reshape(replica);
      news.shown.push({ entity, fields: replica.layout.fields });
    } else if ((entity = this.byID.get(slot.id)) && this.carried.delete(entity)) {
      const before = { ...entity.fields };
      entity.reshape(replica);
      [slot.entity, slot.seen] = [entity, slot.headed];
      const changed = replica.layout.fields.filter(({ field }) => !Object.is(before[field.name], slot.entity!.fields[field.name]));
      if (changed.length > 0) news.shown.push({ entity, fields: changed });
    } else {
      slot.entity = this.add(new MirroredEntity(slot.id, replica));
      slot.seen = slot.headed;
      news.shown.push({ entity: slot.entity, fields: undefined });
    }
  }

  private membersOf(entity: MirroredEntity): Members {
    const name = classOf(entity).names[0]!;
    let members = this.byClass.get(name);
    if (!members) this.byClass.set(name, (members = { entities: new Set(), list: undefined }));
    members.list = undefined;
    return members;
  }

  private add(entity: MirroredEntity): MirroredEntity {
    if (this.byID.has(entity.id)) throw malformed();
    this.byID.set(entity.id, entity);
    this.membersOf(entity).entities.add(entity);
    return entity;
  }

  private remove(entity: MirroredEntity): void {
    entity.removed = true;
    this.carried.delete(entity);
    this.byID.delete(entity.id);
    this.membersOf(entity).entities.delete(entity);
  }

  /** Returns false for an action that has to wait for its object. */
  private deliver({ slot, shown, data }: Action): boolean {
    if (slot.seen < shown) return slot.cleared >= shown;
    this.observer.action(slot.entity!, data);
    return true;
  }
}
