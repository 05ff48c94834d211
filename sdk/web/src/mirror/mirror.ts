import type { Session } from "../session.js";
import type { ClassType, Fields, Ref } from "../values.js";
import type { Entity } from "./entity.js";
import { classOf } from "./objects.js";

/** The objects that a client sees. Once the connection has ended it keeps its last state. */
export class Mirror {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  /** The last input that the server is known to have handled. To predict, use `Entity.input`, which goes with a value. */
  get input(): number {
    return this.#session.objects.input;
  }

  /** Returns the objects of a class, or of every class, in order of arrival. The array does not change afterwards. */
  all<T = Fields>(type?: ClassType<T> | string): readonly Entity<T>[] {
    const { objects } = this.#session;
    return (type === undefined ? objects.all() : objects.ofClass(this.#firstName(type))) as readonly unknown[] as readonly Entity<T>[];
  }

  /** Returns the object that a ref names, if it is in view and of that class. */
  get<T = Fields>(type: ClassType<T> | string, ref: Ref): Entity<T> | undefined {
    const [name, entity] = [this.#firstName(type), this.#session.objects.get(ref)];
    return entity && classOf(entity).names[0] === name ? (entity as unknown as Entity<T>) : undefined;
  }

  /** Returns the object that a ref names, whatever its class. */
  find(ref: Ref): Entity | undefined {
    return this.#session.objects.get(ref);
  }

  #firstName(type: ClassType<unknown> | string): string {
    return this.#session.types.firstName(this.#session.nameOf(type));
  }
}
