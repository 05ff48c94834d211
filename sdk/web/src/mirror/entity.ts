import { describe } from "../errors.js";
import { fillDefaults, vector } from "../shape.js";
import type { Fields, Ref, Vec2 } from "../values.js";
import type { FieldLayout } from "./layout.js";
import type { Replica } from "./replica.js";

/** The names of the fields that could be floats or vectors. */
type Sampled<T> = { [K in keyof T]: unknown extends T[K] ? K : T[K] extends number | Vec2 ? K : never }[keyof T] & string;

/** An object in the mirror. One that leaves the view and returns is another Entity. */
export interface Entity<T = Fields> {
  readonly id: Ref;
  /** The qualified name of its class. */
  readonly type: string;
  /** Its values, updated in place. A hidden field has its default. A changed vector, list, map or struct is a new value. */
  readonly fields: Readonly<T>;
  /** Whether it has left the view. It then keeps its last values. */
  readonly removed: boolean;
  /** Reports whether a field holds the server's value. */
  visible(field: keyof T & string): boolean;
  /** Returns the last input that the server had handled when a field had this value, or 0. */
  input(field: keyof T & string): number;
  /**
   * Returns a float or a vector as it was at a time on the server's clock: interpolated between updates, and after the
   * last one reckoned by its velocity, if it has one. Any other field, or a hidden one, comes back as it is in `fields`.
   */
  sample<K extends Sampled<T>>(field: K, timeMs: number): T[K];
}

export class MirroredEntity implements Entity {
  readonly fields: Fields = {};
  removed = false;
  // Private to the language, so that an entity can be logged or cloned without it.
  #replica: Replica;

  constructor(
    readonly id: Ref,
    replica: Replica,
  ) {
    this.#replica = replica;
    this.fill();
  }

  get replica(): Replica {
    return this.#replica;
  }

  get type(): string {
    return this.#replica.layout.view.name;
  }

  /** Takes a replica whose fields may be other than before. */
  reshape(replica: Replica): void {
    this.#replica = replica;
    const { fields, absent } = replica.layout.view.body;
    const kept = new Set([...fields, ...absent].map(({ name }) => name));
    // Only what has to go is deleted, since that makes an object slow to read.
    for (const name of Object.keys(this.fields)) if (!kept.has(name)) delete this.fields[name];
    this.fill();
  }

  private fill(): void {
    const { layout } = this.#replica;
    this.refresh(layout.fields);
    fillDefaults(layout.view.body, this.fields, layout.fields.length);
  }

  refresh(fields: readonly FieldLayout[]): void {
    for (const layout of fields) this.fields[layout.field.name] = this.#replica.value(layout);
  }

  private held(name: string): FieldLayout | undefined {
    const layout = this.#replica.layout.find(name);
    return layout && this.#replica.holds(layout.field.group) ? layout : undefined;
  }

  visible(field: string): boolean {
    return this.held(field) !== undefined;
  }

  input(field: string): number {
    const layout = this.held(field);
    return layout ? this.#replica.groups[layout.field.group]!.input : 0;
  }

  sample(name: string, timeMs: number): unknown {
    if (!Number.isFinite(timeMs)) throw new TypeError(`sample needs a time such as client.serverTime() - 100, not ${describe(timeMs)}`);
    const layout = this.held(name);
    if (!layout?.coding?.isFloat) return this.fields[name];
    const { field, coding } = layout;
    const history = this.#replica.groups[field.group]!.history!;
    const rate = field.velocity < 0 ? undefined : this.#replica.layout.fields[field.velocity];
    const x = history.sample(layout, rate, 0, timeMs);
    if (coding.parts === 1) return x;
    return vector(coding.parts, x, history.sample(layout, rate, 1, timeMs), coding.parts > 2 ? history.sample(layout, rate, 2, timeMs) : 0);
  }
}
