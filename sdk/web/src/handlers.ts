// A game's callbacks, and the rule that none of them can break the client.

import type { ClosedError, Notice } from "./errors.js";
import type { Entity } from "./mirror/entity.js";
import type { Fields } from "./values.js";

/** Removes the handler that it was returned for. */
export type Remove = () => void;

type Handler<Args extends unknown[]> = (...args: Args) => unknown;

export class HandlerList<Args extends unknown[]> {
  /** Replaced at each change, so that a handler may add and remove others. */
  private entries: readonly { handler: Handler<Args> | undefined }[] = [];

  constructor(private readonly guard: Guard) {}

  get empty(): boolean {
    return this.entries.length === 0;
  }

  add(handler: Handler<Args>): Remove {
    if (typeof handler !== "function") throw new TypeError("a handler must be a function");
    const entry: { handler: Handler<Args> | undefined } = { handler };
    this.entries = [...this.entries, entry];
    return () => {
      entry.handler = undefined;
      this.entries = this.entries.filter((other) => other !== entry);
    };
  }

  emit(...args: Args): void {
    for (const { handler } of this.entries) if (handler) this.guard.run(handler, args);
  }
}

export class Guard {
  stopped = false;

  constructor(private readonly report: (thrown: unknown) => void) {}

  run<Args extends unknown[]>(handler: Handler<Args>, args: Args): void {
    if (this.stopped) return;
    try {
      const result = handler(...args);
      if (result instanceof Promise) result.catch(this.report);
    } catch (thrown) {
      this.report(thrown);
    }
  }
}

/** Handlers by the name of a type. */
export class HandlerTable<Args extends unknown[]> {
  private readonly lists = new Map<string, HandlerList<Args>>();

  constructor(private readonly guard: Guard) {}

  add(name: string, handler: Handler<Args>): Remove {
    const list = this.lists.get(name) ?? new HandlerList<Args>(this.guard);
    this.lists.set(name, list);
    return list.add(handler);
  }

  has(names: readonly string[]): boolean {
    return names.some((name) => this.lists.get(name)?.empty === false);
  }

  /** Calls the handlers of every name that a type has had. */
  emit(names: readonly string[], ...args: Args): void {
    for (const name of names) this.lists.get(name)?.emit(...args);
  }
}

export class Handlers {
  readonly errors = new HandlerList<[thrown: unknown]>(new Guard(console.error));
  private readonly report = (thrown: unknown) => (this.errors.empty ? console.error(thrown) : this.errors.emit(thrown));
  /** Stops once the connection is over, which only the handlers of that hear. */
  readonly guard = new Guard(this.report);
  readonly closes = new HandlerList<[error: ClosedError]>(new Guard(this.report));

  readonly messages = new HandlerTable<[fields: Fields]>(this.guard);
  readonly anyMessage = new HandlerList<[name: string, fields: Fields]>(this.guard);
  readonly adds = new HandlerTable<[entity: Entity]>(this.guard);
  readonly changes = new HandlerTable<[entity: Entity, fields: string[]]>(this.guard);
  readonly removes = new HandlerTable<[entity: Entity]>(this.guard);
  readonly actions = new HandlerTable<[entity: Entity, fields: Fields]>(this.guard);
  readonly moves = new HandlerList<[room: string]>(this.guard);
  readonly reloads = new HandlerList<[]>(this.guard);
  readonly links = new HandlerList<[up: boolean]>(this.guard);
  readonly notices = new HandlerList<[notice: Notice]>(this.guard);

  notice(notice: Notice): void {
    if (this.notices.empty) console.warn(notice.message);
    else this.notices.emit(notice);
  }
}
