import { type Bytes, utf8 } from "./bytes.js";
import { encode } from "./encode.js";
import { CloseCode, ClosedError, inType, type Notice, ValueError } from "./errors.js";
import { type Frame, Kind, startFrame } from "./frames.js";
import type { Remove } from "./handlers.js";
import type { Entity } from "./mirror/entity.js";
import { Mirror } from "./mirror/mirror.js";
import type { Session } from "./session.js";
import { defaultOf, type Type } from "./shape.js";
import type { TypeName } from "./types.js";
import type { ClassType, Fields, Init, MessageType, RequestType } from "./values.js";

const MAX_MESSAGE_BYTES = 1 << 20;
const MAX_KEY_BYTES = 128;

export interface SendOptions {
  /** An idempotency key: the server runs the message once for this account and key, and repeats its answer. */
  readonly key?: string | undefined;
}

export interface WaitOptions {
  /** Gives up waiting. What was sent may still run on the server. */
  readonly signal?: AbortSignal | undefined;
}

export interface Watcher<T> {
  add?(entity: Entity<T>): unknown;
  change?(entity: Entity<T>, fields: readonly (keyof T & string)[]): unknown;
  remove?(entity: Entity<T>): unknown;
}

/**
 * A connection to a server, which `connect` makes. Wherever it takes a generated type, it takes a qualified name too.
 * Handlers run in the order in which things arrive, and what one throws goes to `onError`.
 */
export class Client {
  /** The objects in view. */
  readonly mirror: Mirror;
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
    this.mirror = new Mirror(session);
  }

  get account(): string {
    return this.#session.account;
  }

  get room(): string {
    return this.#session.room;
  }

  /** Why the connection has ended, once it has. */
  get closed(): ClosedError | undefined {
    return this.#session.closed;
  }

  /** Whether the link is up. While it is not, messages wait. */
  get linked(): boolean {
    return !this.closed && this.#session.route.linked;
  }

  get roundTripMs(): number {
    return this.#session.route.clock.roundTripMs;
  }

  /** About how much has been sent that the server has yet to read. */
  get bufferedBytes(): number {
    return this.#session.route.outbox.cost;
  }

  /** Returns the server's clock, in milliseconds since 1970. */
  serverTime(): number {
    return this.#session.route.clock.serverTime(performance.now());
  }

  /** Checks a message against the server's schema and sends it. The answer to a request goes to the handlers. */
  send<T = Fields>(type: MessageType<T> | string, fields?: NoInfer<Init<T>>, options?: SendOptions): void {
    this.#post(type, fields, options?.key, 0);
  }

  /** Sends a message whose effect the game predicts, and returns its number, which `Entity.input` reaches once it has run. */
  sendInput<T = Fields>(type: MessageType<T> | string, fields?: NoInfer<Init<T>>): number {
    this.#post(type, fields, undefined, this.#session.lastInput + 1);
    return ++this.#session.lastInput;
  }

  /** Returns the reply, once the mirror has what the request changed. A refusal is a RefusedError. */
  call<T = Fields, Reply = Fields>(type: RequestType<T, Reply> | string, fields?: NoInfer<Init<T>>, options?: SendOptions & WaitOptions): Promise<Reply> {
    const build = (tag: number) => frameOf(this.#sendable(type), fields, { kind: Kind.call, tag, key: options?.key });
    return this.#session.ask(build, options?.signal) as Promise<Reply>;
  }

  /** Resolves once the server has handled all that was sent, and the handlers have seen its output and its objects so far. */
  async sync(options?: WaitOptions): Promise<void> {
    this.#session.route.outbox.fence();
    await this.#session.ask((tag) => startFrame({ kind: Kind.sync, tag }).done(), options?.signal);
  }

  on<T = Fields>(type: MessageType<T> | string, handler: (message: T) => unknown): Remove {
    return this.#session.handlers.messages.add(this.#session.nameOf(type), handler as (message: Fields) => unknown);
  }

  onAny(handler: (name: string, message: Fields) => unknown): Remove {
    return this.#session.handlers.anyMessage.add(handler);
  }

  /** Reports a class's objects as they come, change and go, starting with an add for each that is in view. */
  watch<T = Fields>(type: ClassType<T> | string, watcher: NoInfer<Watcher<T>>): Remove {
    const { handlers, objects } = this.#session;
    const [name, turn, w] = [this.#session.nameOf(type), objects.turn, watcher as unknown as Watcher<Fields>];
    if (!(w.add ?? w.change ?? w.remove)) throw new TypeError("a watcher needs one of { add, change, remove }");
    // If a handler calls this, the mirror already shows the rest of the present turn's news.
    const removers = [
      w.add && handlers.adds.add(name, (entity) => objects.turn !== turn && w.add?.(entity)),
      w.change && handlers.changes.add(name, (entity, fields) => objects.turn !== turn && w.change?.(entity, fields)),
      w.remove && handlers.removes.add(name, (entity) => objects.turn !== turn && w.remove?.(entity)),
    ];
    for (const entity of this.mirror.all(name)) handlers.guard.run(() => w.add?.(entity), []);
    return () => removers.forEach((remove) => remove?.());
  }

  /** Reports actions, after their object has been added. It may have been removed too. */
  onAction<T = Fields>(type: MessageType<T> | string, handler: (entity: Entity, action: T) => unknown): Remove {
    return this.#session.handlers.actions.add(this.#session.nameOf(type), handler as (entity: Entity, action: Fields) => unknown);
  }

  /**
   * Reports a move to another room, after the old room's objects have been removed and before the new one's are added.
   * It comes with the same room when that has reopened after the death of its node in a cluster.
   */
  onMove(handler: (room: string) => unknown): Remove {
    return this.#session.handlers.moves.add(handler);
  }

  /** Reports that the server's types have changed. A reload that leaves them alone goes unnoticed. */
  onReload(handler: () => unknown): Remove {
    return this.#session.handlers.reloads.add(handler);
  }

  /** Reports the link being lost and coming back. Nothing reliable is lost in between, unless `onMove` comes first. */
  onLink(handler: (up: boolean) => unknown): Remove {
    return this.#session.handlers.links.add(handler);
  }

  /** Reports the end of the connection, even if that has already come. */
  onClose(handler: (error: ClosedError) => unknown): Remove {
    const { handlers, closed } = this.#session;
    if (closed) void Promise.resolve(closed).then(handler);
    return handlers.closes.add(handler);
  }

  onNotice(handler: (notice: Notice) => unknown): Remove {
    return this.#session.handlers.notices.add(handler);
  }

  /** Reports what another handler threw, or its promise was rejected with. */
  onError(handler: (thrown: unknown) => unknown): Remove {
    return this.#session.handlers.errors.add(handler);
  }

  /** Leaves. No handler runs after those of `onClose`. It resolves once what was sent has gone first. */
  close(): Promise<void> {
    return this.#session.close(new ClosedError(CloseCode.normal, "the client left"));
  }

  #sendable(type: TypeName): Type {
    if (this.closed) throw this.closed;
    return this.#session.types.sendable(this.#session.nameOf(type));
  }

  #post(name: TypeName, fields: unknown, key: string | undefined, input: number): void {
    const [type, { route }] = [this.#sendable(name), this.#session];
    const frame = frameOf(type, fields, { kind: Kind.message, key, input });
    if (type.delivery === "unreliable" && !route.linked) return;
    route.send(frame, type.delivery === "latest" ? streamOf(type, fields as Fields | undefined) : undefined);
  }
}

function frameOf(type: Type, fields: unknown, head: Partial<Frame> & { kind: number }): Bytes {
  const { key } = head;
  if (key !== undefined && (typeof key !== "string" || !/^\P{Cc}+$/u.test(key) || utf8(key).length > MAX_KEY_BYTES)) {
    throw new TypeError(`an idempotency key is a string of 1 to ${MAX_KEY_BYTES} bytes with no control characters`);
  }
  head.type = type.id;
  const w = startFrame(head);
  const start = w.size;
  try {
    encode(w, type.body, fields ?? {});
  } catch (thrown) {
    throw inType(type.name, thrown);
  }
  if (w.size - start > MAX_MESSAGE_BYTES) throw new ValueError(`it has ${w.size - start} bytes and the limit is ${MAX_MESSAGE_BYTES}`, "", type.name);
  return w.done();
}

/** Names the stream in which a newer message replaces an older. */
function streamOf(type: Type, fields: Fields | undefined): string {
  const key = type.body.fields[type.key];
  return key ? `${type.name} ${String(fields?.[key.name] ?? defaultOf(key))}` : type.name;
}
