// One connection, over as many WebSockets as it takes.

import { type Bytes, Writer } from "./bytes.js";
import type { Clock } from "./clock.js";
import { CloseCode, ClosedError, textOf } from "./errors.js";
import { Outbox } from "./outbox.js";
import { type ClientRecord, type Hello, readRecords, type ServerRecord, writeRecord } from "./records.js";

const DEFAULT_PATH = "/play";
/** An ack waits this long for other records to travel with, unless this many bytes are unacknowledged. */
const ACK_DELAY_MS = 40;
const ACK_BYTES = 4096;
/** Silence is counted in this many checks, not by the clock, so that a page that was busy does not blame its link. */
const SILENT_CHECKS = 5;
/** One large frame can outlast the time-out on a slow link, so each resume that brings no frame doubles them, up to this. */
const MOST_SILENT_CHECKS = 8 * SILENT_CHECKS;
/** The pauses between tries to resume double from the first to the last. */
const FIRST_PAUSE_MS = 100;
const LAST_PAUSE_MS = 2000;

export interface CarrierEvents {
  /** The server has answered for the first time. */
  open(binding: Bytes): void;
  frame(frame: Bytes): void;
  link(up: boolean): void;
  /** The connection has ended, other than by Carrier.close. */
  end(error: ClosedError): void;
}

type Timer = ReturnType<typeof setTimeout>;

export class Carrier {
  readonly outbox = new Outbox();
  /** Whether the present socket has had its hello. */
  up = false;
  private socket: WebSocket | undefined;
  private hello: Hello | undefined;
  private heardAt = 0;
  private silentChecks = 0;
  /** How many the next resume is allowed, and how many the present socket is. */
  private nextPatience = SILENT_CHECKS;
  private patience = SILENT_CHECKS;
  private pauseMs = 0;

  private received = 0;
  private receivedAt = 0;
  /** The bytes of frames that are not acknowledged, and when the first of them came. */
  private owedBytes = 0;
  private owedSince = 0;
  /** Records for the next message. */
  private pending: ClientRecord[] = [];
  private flushQueued = false;
  private farewell: { record: ClientRecord; done: () => void } | undefined;

  private watchTimer: Timer | undefined;
  private ackTimer: Timer | undefined;
  /** Starts the next try to resume, or ends the wait for a farewell. */
  private pauseTimer: Timer | undefined;

  constructor(
    readonly url: URL,
    private readonly clock: Clock,
    private readonly events: CarrierEvents,
  ) {
    this.dial();
  }

  /** Frames that are sent in one turn of the event loop travel together. */
  send(frame: Bytes, stream?: string): void {
    this.outbox.add(frame, stream);
    if (this.flushQueued) return;
    this.flushQueued = true;
    queueMicrotask(() => {
      this.flushQueued = false;
      this.flush();
    });
  }

  /** Lets what is waiting go first, for as long as the time-out, if the link is up. */
  close({ code, text }: ClosedError): Promise<void> {
    return new Promise((done) => {
      this.farewell = { record: { kind: "close", code, text }, done };
      if (!this.up) return this.hangUp();
      this.pauseTimer = setTimeout(() => this.flush(true), this.hello!.timeoutMs);
      this.flush(code !== CloseCode.normal);
    });
  }

  private dial(): void {
    const socket = (this.socket = new WebSocket(this.url));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      const resume = this.hello && { secret: this.hello.secret, received: this.received };
      socket.send(writeRecord(new Writer(), { kind: "open", resume }).done());
    };
    socket.onmessage = ({ data }: MessageEvent<unknown>) => this.read(data);
    socket.onclose = socket.onerror = () => this.lose();
    this.watch(SILENT_CHECKS);
  }

  /** Until the first hello, the time-out is the caller's affair. */
  private watch(patience: number): void {
    clearInterval(this.watchTimer);
    [this.silentChecks, this.patience] = [0, patience];
    if (!this.hello) return;
    this.watchTimer = setInterval(() => ++this.silentChecks > this.patience && this.lose(), this.hello.timeoutMs / SILENT_CHECKS);
  }

  private hangUp(): void {
    const { socket } = this;
    if (socket) socket.onopen = socket.onmessage = socket.onclose = socket.onerror = null;
    socket?.close();
    clearInterval(this.watchTimer);
    clearTimeout(this.ackTimer);
    clearTimeout(this.pauseTimer);
    [this.socket, this.ackTimer, this.up, this.pending, this.owedBytes] = [undefined, undefined, false, [], 0];
    this.farewell?.done();
  }

  private end(code: number, text: string): void {
    this.hangUp();
    if (!this.farewell) this.events.end(new ClosedError(code, text));
  }

  private lose(): void {
    const { up, hello } = this;
    if (!hello || this.farewell) {
      // A browser never tells a page why.
      const { origin, pathname, protocol } = this.url;
      const trust = protocol === "wss:" ? "that the browser trusts its certificate, " : "whether it needs https, ";
      return this.end(CloseCode.timeout, `no server accepted a WebSocket at ${origin}${pathname}; check the address, ${trust}and that its web.origins allows this page`);
    }
    if (!up && performance.now() - this.heardAt > hello.timeoutMs + hello.graceMs) return this.end(CloseCode.timeout, "the link was lost, and did not return in time");
    this.hangUp();
    // Chance spreads out the clients that one fault has cut off together.
    this.pauseTimer = setTimeout(() => this.dial(), this.pauseMs * (0.5 + Math.random() / 2));
    this.pauseMs = Math.min(Math.max(2 * this.pauseMs, FIRST_PAUSE_MS), LAST_PAUSE_MS);
    if (up) this.events.link(false);
  }

  private read(data: unknown): void {
    const { socket } = this;
    [this.heardAt, this.silentChecks] = [performance.now(), 0];
    try {
      if (!(data instanceof ArrayBuffer)) throw new Error("it is text");
      for (const record of readRecords(new Uint8Array(data))) if (this.socket === socket) this.take(record);
    } catch (thrown) {
      const text = `the server sent a malformed message: ${textOf(thrown)}`;
      socket?.send(writeRecord(new Writer(), { kind: "close", code: CloseCode.protocol, text }).done());
      return this.end(CloseCode.protocol, text);
    }
    const overdue = this.owedBytes >= ACK_BYTES || (this.owedBytes > 0 && this.heardAt - this.owedSince >= ACK_DELAY_MS);
    if (overdue || this.pending.length > 0 || !this.outbox.allSent) this.flush();
    else if (this.owedBytes > 0) this.ackTimer ??= setTimeout(() => this.flush(), ACK_DELAY_MS);
  }

  private take(record: ServerRecord): void {
    if (record.kind === "close") return this.end(record.code, record.text);
    if (this.up === (record.kind === "hello")) throw new Error("it must start with a hello, and have only one");
    switch (record.kind) {
      case "hello":
        return this.greet(record);
      case "frame":
        if (this.owedBytes === 0) this.owedSince = this.heardAt;
        this.owedBytes += record.frame.length;
        this.received++;
        this.receivedAt = this.heardAt;
        this.patience = this.nextPatience = SILENT_CHECKS;
        return this.events.frame(record.frame);
      case "ack":
        return this.outbox.acknowledge(record.count);
      case "ping":
        this.clock.heardTime(record.value / 1000, this.heardAt);
        // Only the last of several is answered, since a message may hold few such records.
        this.pending = [...this.pending.filter(({ kind }) => kind === "frame"), { kind: "pong", value: record.value }, { kind: "ping", value: 0 }];
        return;
      case "pong":
        // Only a link that works both ways earns a quick next try.
        this.pauseMs = 0;
        return this.clock.heardEcho(record.value / 1000, this.heardAt);
    }
  }

  private greet(hello: Hello): void {
    const resumed = this.hello !== undefined;
    [this.hello, this.up] = [hello, true];
    this.pending = this.outbox.since(hello.received).map((frame) => ({ kind: "frame", frame }));
    this.watch(this.nextPatience);
    this.nextPatience = Math.min(2 * this.nextPatience, MOST_SILENT_CHECKS);
    if (resumed) this.events.link(true);
    else this.events.open(hello.binding);
  }

  /** With hurry, a farewell goes even if frames are still waiting. */
  private flush(hurry = false): void {
    if (!this.up) return;
    const [w, now] = [new Writer(), performance.now()];
    if (this.owedBytes > 0) writeRecord(w, { kind: "ack", count: this.received, delay: Math.round(10 * (now - this.receivedAt)) });
    for (const record of this.pending) writeRecord(w, record.kind === "ping" ? { kind: "ping", value: Math.round(1000 * now) } : record);
    for (const frame of this.outbox.take()) writeRecord(w, { kind: "frame", frame });
    const farewell = hurry || this.outbox.allSent ? this.farewell : undefined;
    if (farewell) writeRecord(w, farewell.record);
    clearTimeout(this.ackTimer);
    [this.ackTimer, this.owedBytes, this.pending] = [undefined, 0, []];
    if (w.size > 0) this.socket!.send(w.done());
    if (farewell) this.hangUp();
  }
}

export function socketURL(address: string | URL): URL {
  const page = typeof location === "undefined" || !location.protocol.startsWith("http") ? undefined : location.href;
  const url = URL.canParse(address, page) ? new URL(address, page) : undefined;
  if (!url || !/^(ws|http)s?:$/.test(url.protocol)) {
    throw new TypeError(`${JSON.stringify(String(address))} is not a server's web address, such as "https://game.example" or "ws://localhost:8080"`);
  }
  url.protocol = url.protocol.replace("http", "ws");
  url.hash = "";
  if (url.pathname === "/") url.pathname = DEFAULT_PATH;
  return url;
}
