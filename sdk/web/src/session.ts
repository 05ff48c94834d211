// Follows the session protocol: takes the route's frames in order, and hands their news to the handlers.

import { type Bytes, Reader } from "./bytes.js";
import { CloseCode, ClosedError, Notice, RefusedError, textOf } from "./errors.js";
import { type Frame, inflateSchema, Kind, parseFrame, readTexts, readWelcome, startFrame } from "./frames.js";
import { Handlers } from "./handlers.js";
import { Held } from "./held.js";
import type { Entity } from "./mirror/entity.js";
import { classOf, Objects } from "./mirror/objects.js";
import { type Identity, Route } from "./route.js";
import { parseSchema } from "./schema.js";
import { type Message, REFUSED, type TypeName, Types } from "./types.js";
import type { Fields, GeneratedSchema } from "./values.js";

/** A close waits this long for a node of a cluster to read what was sent, and at each check gives up if the link is lost. */
const [SETTLE_MS, SETTLE_CHECK_MS] = [10000, 2000];
const NODE_LOST = "the node was lost before it answered, and what was sent may have run";

interface Waiter<T> {
  /** What it waits for the answer to, in a cluster. */
  readonly sent?: Bytes | undefined;
  resolve(value: T): void;
  reject(error: unknown): void;
}

export class Session {
  readonly types = new Types();
  readonly handlers = new Handlers();
  readonly objects: Objects;
  readonly route: Route;
  /** Settles once the client is in its room, or will never be. */
  readonly joined: Promise<void>;
  account = "";
  room = "";
  closed: ClosedError | undefined;
  lastInput = 0;

  private joining: Waiter<void> | undefined;
  private closing = Promise.resolve();
  /** Whether the client has closed, and still follows its room for the sake of what it sent. */
  private settling = false;
  private readonly held = new Held((frame) => this.deliver(frame));
  private readonly waiters = new Map<number, Waiter<Fields | undefined>>();
  private lastTag = 0;
  /** What has arrived during a pause, in order. It is there only during one. */
  private backlog: (() => void)[] | undefined;
  private schemaParts: Bytes[] = [];
  private lesson: string[] = [];
  /** The XML of the server's schemas, by name. */
  private readonly sources = new Map<string, string>();
  /** Whether the next lesson is another node's first, which has all its schemas. */
  private relearning = false;

  constructor(url: URL, generated: readonly GeneratedSchema[], identity: Identity) {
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
    this.route = new Route(url, identity, {
      inTurn: (step) => this.inTurn(step),
      frame: (frame) => this.take(frame),
      link: (up) => handlers.links.emit(up),
      broken: (unsent) => this.reclaimCalls(unsent),
      arrived: () => ([this.relearning, this.schemaParts, this.lesson] = [true, [], []]),
      end: (error) => {
        // No more state will come, and an answer without it is better than none.
        this.held.release(Infinity);
        this.finish(error);
      },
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
      const frame = build(tag);
      this.route.send(frame);
      this.waiters.set(tag, { resolve, reject, sent: this.route.stay ? frame : undefined });
      abort = () => this.waiters.delete(tag) && reject(signal?.reason);
      signal?.addEventListener("abort", abort);
    });
    return signal ? answer.finally(() => signal.removeEventListener("abort", abort)) : answer;
  }

  close(error: ClosedError): Promise<void> {
    if (!this.closed) {
      const { route } = this;
      const settles = error.code === CloseCode.normal && route.stay !== "" && route.linked;
      if (!settles) this.closing = route.close(error);
      this.finish(error);
      if (settles) this.closing = this.settle().then(() => route.close(error));
    }
    return this.closing;
  }

  /** Keeps a close from losing what a node has yet to read, and would hand back. */
  private async settle(): Promise<void> {
    const tag = ++this.lastTag;
    let [timer, left] = [undefined as ReturnType<typeof setInterval> | undefined, SETTLE_MS];
    this.settling = true;
    await new Promise<unknown>((resolve, reject) => {
      timer = setInterval(() => ((left -= SETTLE_CHECK_MS) <= 0 || !this.route.linked) && resolve(undefined), SETTLE_CHECK_MS);
      this.waiters.set(tag, { resolve, reject });
      this.route.send(startFrame({ kind: Kind.sync, tag }).done());
    }).catch(() => {});
    clearInterval(timer);
    this.settling = false;
  }

  /** Settles what went to a node that will never answer. Even a sync that is unsent fails, since it would vouch for what is lost. */
  private reclaimCalls(unsent: ReadonlySet<number>): Bytes[] {
    this.held.release(Infinity);
    const again: Bytes[] = [];
    for (const [tag, { sent, reject }] of this.waiters) {
      const frame = sent && parseFrame(sent);
      if (unsent.has(tag)) continue;
      if (frame?.key) again.push(sent!);
      else if (this.waiters.delete(tag)) reject(new RefusedError(this.types.latest(frame?.type ?? 0)?.name ?? "sync", "failed", NODE_LOST));
    }
    return again;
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
    if (this.closed && !this.settling) return;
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
        this.objects.apply(frame.body, this.route.clock.serverTime(performance.now()));
        return this.held.release(this.objects.reached);
      case Kind.message:
      case Kind.call:
      case Kind.sync:
      case Kind.notice:
        return this.held.admit(frame, this.types.latest(frame.type), this.objects.reached);
      case Kind.schemaPart:
        return void this.schemaParts.push(frame.body);
      case Kind.schema:
        return this.pause(inflateSchema([...this.schemaParts.splice(0), frame.body]).then((xml) => this.lesson.push(xml)));
      case Kind.types:
        return this.learn(readTexts(frame.body));
      case Kind.welcome:
        return this.enter(frame);
    }
  }

  /** Accepts the types. Later it only carries the acknowledgement that the server is waiting for. */
  private accept(): void {
    this.route.accept(this.lastInput, this.objects.input);
  }

  private learn(gone: string[]): void {
    const { sources, relearning } = this;
    let lesson = this.lesson.splice(0).map((xml) => ({ xml, schema: parseSchema(xml) }));
    if (relearning) {
      gone = [...sources.keys()].filter((name) => !lesson.some(({ schema }) => schema.name === name));
      lesson = lesson.filter(({ xml, schema }) => sources.get(schema.name) !== xml);
    }
    this.relearning = false;
    for (const name of gone) sources.delete(name);
    for (const { xml, schema } of lesson) sources.set(schema.name, xml);
    const schemas = lesson.map(({ schema }) => schema);
    this.types.learn(schemas, gone);
    for (const schema of schemas) this.objects.learn(schema);
    this.accept();
    if (!relearning || schemas.length + gone.length > 0) this.handlers.reloads.emit();
  }

  private enter({ body, mark }: Frame): void {
    const { account, room, stay, kept } = readWelcome(body);
    const carriesOn = kept && room === this.room && this.route.followed;
    this.accept();
    this.route.welcomed(room, stay);
    if (carriesOn) {
      this.held.remark(mark);
      this.objects.carryOver(mark);
      this.held.release(0);
      return this.route.tellLink(true);
    }
    this.held.release(Infinity);
    this.objects.reset();
    [this.account, this.room] = [account, room];
    if (!this.joining) {
      this.handlers.moves.emit(room);
      return this.route.tellLink(true);
    }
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
