// What takes a server that misbehaves, or one with short time-outs.

import { type Bytes, utf8, Writer } from "../src/bytes.js";
import { Clock } from "../src/clock.js";
import { type Frame, Kind, startFrame } from "../src/frames.js";
import { Held } from "../src/held.js";
import { type Client, CloseCode, connect } from "../src/index.js";
import { writeRecord } from "../src/records.js";
import { parseSchema } from "../src/schema.js";
import { Types } from "../src/types.js";
import { fails, fromHex, near, same, until } from "./check.js";

const TIMEOUT_MS = 50;
const GRACE_MS = 300;

/** Stands in for WebSocket. Only the first one is answered. */
class ScriptedSocket {
  static made: ScriptedSocket[] = [];
  onopen: (() => void) | null = null;
  onmessage: ((event: { data: ArrayBuffer }) => void) | null = null;
  readonly sent: Bytes[] = [];

  constructor() {
    if (ScriptedSocket.made.push(this) === 1) queueMicrotask(() => this.onopen?.());
  }

  send(message: Bytes): void {
    this.sent.push(message);
  }

  close(): void {}

  say(...frames: Writer[]): void {
    this.deliver(frames.reduce((w, frame) => writeRecord(w, { kind: "frame", frame: frame.done() }), new Writer()));
  }

  deliver(message: Writer): void {
    this.onmessage?.({ data: message.done().buffer });
  }
}

async function scripted(timeoutMs: number, test: (client: Client, socket: ScriptedSocket) => Promise<void>): Promise<void> {
  const real = WebSocket;
  Object.assign(globalThis, { WebSocket: ScriptedSocket });
  ScriptedSocket.made = [];
  try {
    const connecting = connect("/", { token: "any" });
    await until(() => ScriptedSocket.made[0]?.sent.length);
    const socket = ScriptedSocket.made[0]!;
    socket.deliver(new Writer().u8(2).field(new Writer().raw(new Uint8Array(64)).varint(0).varint(timeoutMs).varint(GRACE_MS).done()));
    socket.say(startFrame({ kind: Kind.types }), startFrame({ kind: Kind.welcome }).field(utf8("ada")).field(utf8("main")));
    const client = await connecting;
    await test(client, socket).finally(() => client.close());
  } finally {
    Object.assign(globalThis, { WebSocket: real });
  }
}

export function aSilentLinkIsGivenUp(): Promise<void> {
  return scripted(TIMEOUT_MS, async (client) => {
    const [links, start] = [[] as boolean[], performance.now()];
    client.onLink((up) => links.push(up));
    same((await fails(() => client.sync(), "did not return in time")).code, CloseCode.timeout);
    same([links, ScriptedSocket.made.length > 1, performance.now() - start >= GRACE_MS], [[false], true, true]);
  });
}

export function noticesAndNonsenseAreReported(): Promise<void> {
  return scripted(60_000, async (client, socket) => {
    const notices: string[] = [];
    client.onNotice(({ message }) => notices.push(message));
    socket.deliver(new Writer().u8(99).field(utf8("a record from the future")));
    socket.say(startFrame({ kind: 99 }), startFrame({ kind: Kind.notice }).raw(utf8("stopping soon")), startFrame({ kind: Kind.message, type: 0xabc }).u8(0x90));
    await until(() => notices.length === 2);
    same(notices, ["stopping soon", "the server sent a message that cannot be read: no schema has the type 0xabc"]);
    socket.say(startFrame({ kind: Kind.state }).u8(1));
    same([client.closed?.code, client.closed?.text], [CloseCode.protocol, "the server cannot be understood: a packet of object state is malformed"]);
    same(socket.sent.at(-1)!.join().endsWith(utf8("is malformed").join()), true, "whether the server was told");
  });
}

export async function answersWaitForTheirState(): Promise<void> {
  const { types } = parseSchema(`<schema name="s"><message name="A"/><message name="B" lane="1"/><message name="C" delivery="unordered"/></schema>`);
  const [[a, b, c], tags] = [types, [] as number[]];
  const held = new Held(({ tag }) => tags.push(tag));
  const frame = (kind: number, tag: number, mark: number) => ({ kind, tag, mark, body: new Uint8Array(0) }) as Frame;
  held.admit(frame(Kind.call, 1, 5), a, 0);
  held.admit(frame(Kind.message, 2, 0), a, 0);
  held.admit(frame(Kind.message, 3, 0), b, 0);
  held.admit(frame(Kind.call, 4, 5), c, 0);
  held.admit(frame(Kind.call, 5, 2), c, 0);
  held.admit(frame(Kind.sync, 6, 5), undefined, 0);
  same(tags.splice(0), [3]);
  held.release(4);
  same(tags.splice(0), [5]);
  held.release(5);
  same(tags, [1, 2, 4, 6]);
}

export async function messagesOutliveTheirVersion(): Promise<void> {
  const version = (fields: string) => parseSchema(`<schema name="s"><message name="M">${fields}</message></schema>`);
  const [types, loose] = [new Types(), version(`<field name="a" type="uint8"/><field name="b" type="bool"/>`)];
  const read = (hex: string) => types.read(loose.types[0]!.id, fromHex(hex)).fields;
  types.learn([loose], []);
  types.learn([version(`<field name="a" type="uint8" max="5"/>`)], []);
  types.learn([], ["s"]);
  same([read("92 05 c3"), read("92 06 c3")], [{ a: 5 }, { a: 6, b: true }]);
  await fails(() => read("91 c3"), "s.M: a: it must be an integer, not true");
  await fails(() => version(`<field name="__proto__" type="any"/>`), "bad name");
}

export async function theClockSettlesAndNeverRunsBack(): Promise<void> {
  const [clock, ahead, trip] = [new Clock(), 1e12, 80];
  let last = 0;
  for (let now = 0; now < 30_000; now += 10) {
    const jitter = [30, 0, 55, 10][(now / 1000) % 4];
    if (jitter !== undefined) {
      clock.heardTime(ahead + now - trip / 2 - jitter, now);
      clock.heardEcho(now - trip - jitter, now);
    }
    same(clock.serverTime(now) > last, true, `whether the clock went on at ${now}`);
    last = clock.serverTime(now);
  }
  near(clock.serverTime(30_000), ahead + 30_000, 1);
  near(clock.roundTripMs, trip + 24, 10);
}
