// The golden vectors, and streams of packets in the same form.

import { fromBase64, Writer } from "../src/bytes.js";
import { decode } from "../src/decode.js";
import { encode } from "../src/encode.js";
import { inflateSchema, Kind, parseFrame, readTexts, readWelcome, signInFrame, startFrame } from "../src/frames.js";
import { proveGuest } from "../src/guest.js";
import type { MirroredEntity } from "../src/mirror/entity.js";
import { classOf, Objects } from "../src/mirror/objects.js";
import { type ClientRecord, readRecords, writeRecord } from "../src/records.js";
import { parseSchema, typeID } from "../src/schema.js";
import { Types } from "../src/types.js";
import { ask, fails, fromHex, near, same, toHex, toJSON } from "./check.js";

async function vectors<T>(name: string): Promise<T> {
  return JSON.parse(await ask("vectors", name)) as T;
}

export async function codecVectors(): Promise<void> {
  const { types } = parseSchema(await ask("public", "codec.xml"));
  const { cases } = await vectors<{ cases: { type: string; id: number; json: string; canonical: string; compact: string; accepted: string[]; refused: string[] }[] }>("codec.json");
  same(cases.length, types.length, "the number of cases");
  for (const c of cases) {
    const { id, body } = types.find((type) => type.name === c.type)!;
    same(id, c.id, `the ID of ${c.type}`);
    for (const hex of [c.canonical, c.compact, ...c.accepted]) {
      const [value, w] = [decode(body, fromHex(hex)) as Record<string, unknown>, new Writer()];
      // A map comes in the order of its bytes, and the vectors have it sorted.
      for (const [name, map] of Object.entries(value)) if (map instanceof Map) value[name] = new Map([...map].sort(([a], [b]) => a - b));
      same(toJSON(body, value), c.json, hex);
      encode(w, body, value);
      same(w.done(), fromHex(c.compact), `${hex}, written again,`);
    }
    for (const hex of c.refused) await fails(() => decode(body, fromHex(hex)), "ValueError");
  }
}

/** The DER that comes before an Ed25519 seed in PKCS #8. */
const PKCS8_HEAD = "302e020100300506032b657004220420";

async function guestOfSeed(seed: string): Promise<CryptoKeyPair> {
  const privateKey = await crypto.subtle.importKey("pkcs8", fromHex(PKCS8_HEAD + seed), "Ed25519", true, ["sign"]);
  const { x = "" } = await crypto.subtle.exportKey("jwk", privateKey);
  return { privateKey, publicKey: await crypto.subtle.importKey("raw", fromBase64(x.replaceAll("-", "+").replaceAll("_", "/")), "Ed25519", true, ["verify"]) };
}

export async function sessionVectors(): Promise<void> {
  type Case = { name: string; frame: string; kind: number; tag?: number; type?: number; fields?: Record<string, string> };
  const { frames, lesson, schema, malformed } = await vectors<{ frames: Case[]; lesson: string[]; schema: string; malformed: string[] }>("session.json");
  same(await inflateSchema(lesson.slice(0, -1).map((hex) => parseFrame(fromHex(hex)).body)), schema);
  const types = new Types();
  types.learn([parseSchema(schema)], []);
  for (const { name, frame: hex, kind, tag = 0, type = 0, fields = {} } of frames) {
    const { body, ...head } = parseFrame(fromHex(hex));
    same(head, { kind, tag, type, mark: Number(fields.mark ?? 0), input: Number(fields.input ?? 0), key: fields.key ?? "" }, name);
    const w = startFrame(head);
    if (kind === Kind.signIn) {
      const guest = fields.seed && (await proveGuest(await guestOfSeed(fields.seed), fromHex(fields.binding!)));
      same(toHex(signInFrame({ room: fields.room, version: fields.clientVersion, token: fields.token, stay: fields.stay, why: fields.why, ...guest })), hex, name);
    } else if (kind === Kind.welcome) {
      same(readWelcome(body), { account: fields.account, room: fields.room, stay: fields.stay ?? "", kept: fields.seat === "kept" }, name);
    } else if (kind === Kind.redirect && fields.address) {
      same(readTexts(body, 3), [fields.address, fields.room, fields.pass], name);
    } else if (kind === Kind.nodes) {
      same(readTexts(body).join(" "), fields.nodes, name);
    } else if (kind === Kind.returned) {
      same(toHex(body), fields.frame, name);
    } else if (kind === Kind.types) {
      same(readTexts(body).join(" "), fields.gone ?? "", name);
    } else if (fields.data) {
      const message = types.read(type, body);
      same([typeID(fields.type!), toJSON(message.type.body, message.fields)], [type, fields.data], name);
      encode(w, message.type.body, message.fields);
      same(toHex(w.done()), hex, name);
    } else {
      same(toHex(w.raw(new TextEncoder().encode(fields.text ?? "")).done()), hex, name);
    }
  }
  for (const hex of malformed) await fails(() => parseFrame(fromHex(hex)));
}

export async function websocketVectors(): Promise<void> {
  type Case = { name: string; bytes: string; fields: Record<string, string | number> };
  const { records, malformed } = await vectors<{ records: Case[]; malformed: Case[] }>("websocket.json");
  for (const { name: kind, bytes, fields } of records) {
    const hex = (name: string) => fromHex(String(fields[name]));
    const unlike: Record<string, () => object> = {
      frame: () => ({ frame: hex("frame") }),
      open: () => ({ resume: fields.secret && { secret: hex("secret"), received: fields.received } }),
      hello: () => ({ binding: hex("binding"), secret: hex("secret"), received: fields.received, timeoutMs: fields.timeout, graceMs: fields.grace }),
    };
    const record = { kind, ...(unlike[kind]?.() ?? fields) };
    if (kind !== "open") same(readRecords(fromHex(bytes + bytes)), [record, record], kind);
    if (kind !== "hello") same(toHex(writeRecord(new Writer(), record as ClientRecord).done()), bytes, kind);
  }
  for (const { bytes } of malformed) await fails(() => readRecords(fromHex(bytes)), "cut short");
}

interface Step {
  /** A schema to learn, or else a packet. */
  schema?: string;
  hex: string;
  nowMs?: number;
  events?: string[];
  input: number;
  reached: number;
  samples?: { id: string; field: string; atMs: number; parts: number[]; input: number }[];
}

export interface Stream {
  schema: string;
  nowMs: number;
  packets: Step[];
}

function visibleJSON(entity: MirroredEntity): string {
  const visible = classOf(entity).body.fields.filter(({ name }) => entity.visible(name));
  return visible.map(({ name, shape }) => `${name}=${toJSON(shape, entity.fields[name])}`).join(" ");
}

function play({ schema, nowMs, packets }: Stream): void {
  const events: string[] = [];
  const before = new Map<MirroredEntity, Record<string, unknown>>();
  const log = (what: string, entity: MirroredEntity) => {
    events.push(`${entity.id} ${what} ${visibleJSON(entity)}`);
    before.set(entity, { ...entity.fields });
  };
  const objects = new Objects(
    {
      add: (entity) => log("add", entity),
      change(entity, fields) {
        const unreported = Object.keys(entity.fields).filter((name) => !fields.some(({ field }) => field.name === name));
        same(unreported.filter((name) => entity.fields[name] !== before.get(entity)![name]), [], "the list of changes that were not reported");
        log("change", entity);
      },
      remove: (entity) => events.push(`${entity.id} remove`),
      action: (entity, data) => events.push(`${entity.id} does ${new TextDecoder().decode(data)}`),
    },
    (type) => type,
  );
  objects.learn(parseSchema(schema));
  packets.forEach((step, i) => {
    if (step.schema) return objects.learn(parseSchema(step.schema));
    objects.apply(fromHex(step.hex), step.nowMs ?? nowMs);
    same([events.splice(0), objects.input, objects.reached], [step.events ?? [], step.input, step.reached], `the outcome of step ${i}`);
    for (const { id, field, atMs, parts, input } of step.samples ?? []) {
      const entity = objects.get(Number.isSafeInteger(Number(id)) ? Number(id) : BigInt(id))!;
      const value = entity.sample(field, atMs) as number | Record<string, number>;
      (typeof value === "number" ? [value] : Object.values(value)).forEach((part, p) => {
        near(part, parts[p]!, 1e-9 * Math.max(1, Math.abs(part)), `the sample of ${field} after step ${i}`);
      });
      same(entity.input(field), input, `the input of ${field} after step ${i}`);
    }
  });
}

export async function replicationVectors(): Promise<void> {
  play(await vectors<Stream>("replication.json"));
}

export async function mirrorAgreesWithGo(): Promise<void> {
  for (let seed = 0, stream; (stream = await ask<Stream | null>("stream", String(seed))); seed++) {
    try {
      play(stream);
    } catch (thrown) {
      throw new Error(`seed ${seed}: ${String(thrown)}`);
    }
  }
}

/** Whatever a packet holds, applying it ends, and with no error but one that says what is wrong. */
export async function damagedPackets(): Promise<void> {
  const { schema, nowMs, packets } = await vectors<Stream>("replication.json");
  const [parsed, bytes, nothing] = [parseSchema(schema), packets.map(({ hex }) => fromHex(hex)), () => {}];
  let refused = 0;
  bytes.forEach((packet, index) => {
    for (let bit = 0; bit < Math.min(8 * packet.length, 1500); bit++) {
      const objects = new Objects({ add: nothing, change: nothing, remove: nothing, action: nothing }, (type) => type);
      objects.learn(parsed);
      try {
        for (const [i, whole] of bytes.entries()) objects.apply(i === index ? whole.map((byte, at) => (at === bit >> 3 ? byte ^ (1 << (bit & 7)) : byte)) : whole, nowMs);
      } catch (thrown) {
        if (thrown instanceof TypeError || thrown instanceof RangeError) throw new Error(`bit ${bit} of packet ${index}: ${thrown.stack}`);
        refused++;
      }
    }
  });
  same(refused > 0, true, "whether any was refused");
}
