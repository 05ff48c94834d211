// Follows the session protocol: takes the carrier's frames in order, and hands their news to the handlers.

import { type Bytes, Reader } from "./bytes.js";
import { Carrier } from "./carrier.js";
import { CloseCode, ClosedError, Notice, RefusedError, textOf } from "./errors.js";
import { type Frame, inflateSchema, Kind, parseFrame, readTexts, startFrame } from "./frames.js";
import { Handlers } from "./handlers.js";
import { Held } from "./held.js";
import type { Entity } from "./mirror/entity.js";
import { classOf, Objects } from "./mirror/objects.js";
import { parseSchema } from "./schema.js";
import type { Schema } from "./shape.js";
import { type Message, REFUSED, type TypeName, Types } from "./types.js";
import type { Fields, GeneratedSchema } from "./values.js";

interface Waiter<T> {
  resolve(value: T): void;
  reject(error: unknown): void;
}

export class Session {
  readonly types = new Types();
  readonly handlers = new Handlers();
  readonly objects: Objects;
  readonly carrier: Carrier;
  /** Settles once the client is in its room, or will never be. */
  readonly joined: Promise<void>;
  account = "";
  room = "";
  closed: ClosedError | undefined;

  private joining: Waiter<void> | undefined;
  private closing = Promise.resolve();
  private readonly held = new Held((frame) => this.deliver(frame));
  private readonly waiters = new Map<number, Waiter<Fields | undefined>>();
  private lastTag = 0;
  /** What has arrived during a pause, in order. It is there only during one. */
  private backlog: (() => void)[] | undefined;
  private schemaParts: Bytes[] = [];
  private lesson: Schema[] = [];

  constructor(url: URL, generated: readonly GeneratedSchema[], signIn: (binding: Bytes) => Promise<Bytes>) {
    const { handlers } = this;
    for (const schema of generated) this.types.adopt(schema);
    this.objects = new Objects(
      {
        add: (entity) => handlers.adds.emit(classOf(entity).names, entity),
        remove: (entity) => handlers.removes.emit(classOf(entity).names, entity),
        action: (entity, data) => this.act(entity, data),
        change(entity, fields) {
          const { names } = classOf(entity);
          if (handlers.changes.has(names)) handlers.changes.emit(names, entity, fields.map(({ field }) => field.name));
        },
      },
      (type) => this.types.view(type),
    );
    this.carrier = new Carrier(url, {
      open: (binding) =>
        void signIn(binding).then(
          (frame) => this.carrier.send(frame),
          (thrown) => this.close(new ClosedError(CloseCode.unauthorized, `the guest's key cannot sign: ${textOf(thrown)}`)),
        ),
      frame: (frame) => this.inTurn(() => this.take(parseFrame(frame))),
      link: (up) => this.inTurn(() => handlers.links.emit(up)),
      end: (error) =>
        this.inTurn(() => {
          // No more state will come, and an answer without it is better than none.
          this.held.release(Infinity);
          this.finish(error);
        }),
    });
    this.joined = new Promise((resolve, reject) => (this.joining = { resolve, reject }));
  }

  /** Returns the name of a type, after checking it against the server's if it is a generated one. */
  nameOf(type: TypeName): string {
    if (typeof type === "string") return type;
    if (!type?.schema) throw new TypeError("a type is a generated constant, or a qualified name such as \"shop.Buy\"");
    try {
      if (this.types.adopt(type.schema)) this.objects.review();
    } catch (thrown) {
      if (thrown instanceof ClosedError) void this.close(thrown);
      throw thrown;
    }
    return type.name;
  }

  /** Sends a frame with a new tag, and waits for the frame that answers it. */
  ask(build: (tag: number) => Bytes, signal: AbortSignal | undefined): Promise<Fields | undefined> {
    const tag = ++this.lastTag;
    let abort = () => {};
    const answer = new Promise<Fields | undefined>((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.closed) throw this.closed;
      this.carrier.send(build(tag));
      this.waiters.set(tag, { resolve, reject });
      abort = () => this.waiters.delete(tag) && reject(signal?.reason);
      signal?.addEventListener("abort", abort);
    });
    return signal ? answer.finally(() => signal.removeEventListener("abort", abort)) : answer;
  }

  close(error: ClosedError): Promise<void> {
    if (!this.closed) {
      this.closing = this.carrier.close(error);
      this.finish(error);
    }
    return this.closing;
  }

  private finish(error: ClosedError): void {
    if (this.closed) return;
    this.closed = error;
    this.handlers.guard.stopped = true;
    this.joining?.reject(error);
    for (const waiter of this.waiters.values()) waiter.reject(error);
    this.waiters.clear();
    this.handlers.closes.emit(error);
  }

  private fail(thrown: unknown): void {
    void this.close(thrown instanceof ClosedError ? thrown : new ClosedError(CloseCode.protocol, `the server cannot be understood: ${textOf(thrown)}`));
  }

  private inTurn(step: () => void): void {
    if (this.closed) return;
    if (this.backlog) return void this.backlog.push(step);
    try {
      step();
    } catch (thrown) {
      this.fail(thrown);
    }
  }

  /** Keeps later frames waiting for some work. */
  private pause(work: Promise<unknown>): void {
    const backlog: (() => void)[] = (this.backlog = []);
    work.then(
      () => {
        this.backlog = undefined;
        for (const step of backlog) this.inTurn(step);
      },
      (thrown) => this.fail(thrown),
    );
  }

  private take(frame: Frame): void {
    switch (frame.kind) {
      case Kind.state:
        this.objects.apply(frame.body, this.carrier.clock.serverTime(performance.now()));
        return this.held.release(this.objects.reached);
      case Kind.message:
      case Kind.call:
      case Kind.sync:
      case Kind.notice:
        return this.held.admit(frame, this.types.latest(frame.type), this.objects.reached);
      case Kind.schemaPart:
        return void this.schemaParts.push(frame.body);
      case Kind.schema:
        return this.pause(inflateSchema([...this.schemaParts.splice(0), frame.body]).then((xml) => this.lesson.push(parseSchema(xml))));
      case Kind.types:
        return this.learn(readTexts(frame.body));
      case Kind.welcome:
        return this.enter(readTexts(frame.body, 2));
    }
  }

  /** Accepts the types. Later it only carries the acknowledgement that the server is waiting for. */
  private accept(): void {
    this.carrier.send(startFrame({ kind: Kind.types }).done());
  }

  private learn(gone: string[]): void {
    const schemas = this.lesson.splice(0);
    this.types.learn(schemas, gone);
    for (const schema of schemas) this.objects.learn(schema);
    this.accept();
    this.handlers.reloads.emit();
  }

  private enter([account = "", room = ""]: string[]): void {
    this.accept();
    this.held.release(Infinity);
    this.objects.reset();
    [this.account, this.room] = [account, room];
    if (!this.joining) return this.handlers.moves.emit(room);
    this.joining.resolve();
    this.joining = undefined;
    // The caller of connect goes on first, and adds its handlers.
    this.pause(new Promise((resolve) => setTimeout(resolve)));
  }

  private deliver({ kind, tag, type, body }: Frame): void {
    if (kind === Kind.notice) return this.handlers.notice(new Notice(this.types.latest(type)?.name ?? "", new TextDecoder().decode(body)));
    if (kind === Kind.message) {
      const message = this.read(type, body);
      if (message) this.handlers.messages.emit(message.type.names, message.fields);
      return message && this.handlers.anyMessage.emit(message.type.name, message.fields);
    }
    const waiter = this.waiters.get(tag);
    this.waiters.delete(tag);
    try {
      const fields = kind === Kind.call ? this.types.read(type, body).fields : undefined;
      if (type !== REFUSED.id) return waiter?.resolve(fields);
      const refused = fields as unknown as RefusedError;
      waiter?.reject(new RefusedError(refused.type, refused.reason, refused.text));
    } catch (thrown) {
      waiter?.reject(thrown);
    }
  }

  private act(entity: Entity, data: Bytes): void {
    const r = new Reader(data);
    const action = this.read(r.u32(), r.take(r.left));
    if (action) this.handlers.actions.emit(action.type.names, entity, action.fields);
  }

  private read(type: number, value: Bytes): Message | undefined {
    try {
      return this.types.read(type, value);
    } catch (thrown) {
      return void this.handlers.notice(new Notice("", `the server sent a message that cannot be read: ${textOf(thrown)}`));
    }
  }
}
