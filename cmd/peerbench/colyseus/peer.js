// Replays a script from replication.go through the serializer of a Colyseus room:
//
//   node --expose-gc peer.js SCRIPT float32|quantized
//
// It times the writes, the changes to views and the patches. Who is near what is
// worked out beforehand. It prints the cost as JSON.
import assert from "node:assert";
import { readFileSync } from "node:fs";
import { ClientState } from "@colyseus/core/Transport";
import { SchemaSerializer } from "@colyseus/core/serializer/SchemaSerializer";
import { Decoder, Encoder, StateView, schema, t } from "@colyseus/schema";

const script = new Float32Array(new Uint8Array(readFileSync(process.argv[2])).buffer);
let cursor = 0;
const take = (n) => script.subarray(cursor, (cursor += n));
const [objects, clientCount, side, radius, warmTicks, timedTicks, startingHP, checkedClients] = take(8);
const start = take(4 * objects);
const ticks = Array.from({ length: warmTicks + timedTicks }, () => {
  const [steps, hits] = take(2);
  return { steps: take(4 * steps), hits: take(hits), entering: [], leaving: [] };
});

// planViews fills in each tick's entering and leaving, and returns the last views.
function planViews() {
  const at = start.slice();
  let views = Array.from({ length: clientCount }, () => new Set());
  const cellOf = (i) => Math.floor(at[4 * i] / radius) * 1024 + Math.floor(at[4 * i + 1] / radius);
  for (const { steps, entering, leaving } of ticks) {
    for (let s = 0; s < steps.length; s += 4) at.set(steps.subarray(s + 1, s + 3), 4 * steps[s]);
    const cells = new Map();
    for (let i = 0; i < objects; i++) (cells.get(cellOf(i)) ?? cells.set(cellOf(i), []).get(cellOf(i))).push(i);
    views = views.map((before, c) => {
      const now = new Set();
      for (const offset of [-1025, -1024, -1023, -1, 0, 1, 1023, 1024, 1025]) {
        for (const i of cells.get(cellOf(c) + offset) ?? []) {
          if ((at[4 * i] - at[4 * c]) ** 2 + (at[4 * i + 1] - at[4 * c + 1]) ** 2 + (at[4 * i + 2] - at[4 * c + 2]) ** 2 > radius ** 2) continue;
          now.add(i);
          if (!before.has(i)) entering.push(c, i);
        }
      }
      for (const i of before) if (!now.has(i)) leaving.push(c, i);
      return now;
    });
  }
  return views;
}
const lastViews = radius ? planViews() : undefined;

const quantized = process.argv[3] === "quantized";
const coordinate = () => (quantized ? t.quantized({ min: 0, max: side }) : t.float32());
const Walker = schema({ x: coordinate(), y: coordinate(), z: coordinate(), yaw: quantized ? t.angle() : t.float32(), hp: t.uint16(), name: t.string() }, "Walker");
const State = schema({ walkers: radius ? t.map(Walker).view() : t.map(Walker) }, "State");

Encoder.BUFFER_SIZE = 8 << 20;
const state = new State();
const serializer = new SchemaSerializer();
serializer.reset(state);
const walkers = Array.from({ length: objects }, (_, i) => {
  const [x, y, z, yaw] = start.subarray(4 * i);
  const walker = new Walker({ x, y, z, yaw, hp: startingHP, name: "u" + String(i).padStart(7, "0") });
  state.walkers.set(String(i), walker);
  return walker;
});
serializer.applyPatches([]);

let sent = 0;
const clients = Array.from({ length: clientCount }, (_, c) => ({
  state: ClientState.JOINED,
  view: radius ? new StateView() : undefined,
  recorded: c < checkedClients ? [] : undefined,
  raw(bytes) {
    sent += bytes.length;
    this.recorded?.push(Buffer.from(bytes));
  },
}));
for (const client of clients) client.raw(serializer.getFullState(client));

function play({ steps, hits, entering, leaving }) {
  for (let s = 0; s < steps.length; s += 4) {
    const walker = walkers[steps[s]];
    walker.x = steps[s + 1];
    walker.y = steps[s + 2];
    walker.yaw = steps[s + 3];
  }
  for (const i of hits) walkers[i].hp--;
  for (let e = 0; e < entering.length; e += 2) clients[entering[e]].view.add(walkers[entering[e + 1]]);
  for (let l = 0; l < leaving.length; l += 2) clients[leaving[l]].view.remove(walkers[leaving[l + 1]]);
  serializer.applyPatches(clients);
}

ticks.slice(0, warmTicks).forEach(play);
globalThis.gc(); // of the set-up
sent = 0;
const before = process.cpuUsage();
ticks.slice(warmTicks).forEach(play);
const { user, system } = process.cpuUsage(before);

let inView = 0;
for (let c = 0; c < checkedClients; c++) {
  const decoder = new Decoder(new State());
  for (const bytes of clients[c].recorded) decoder.decode(bytes, { offset: 1 });
  const seen = decoder.state.walkers;
  assert.equal(seen.size, lastViews?.[c].size ?? objects);
  for (const i of lastViews?.[c] ?? walkers.keys()) assert.deepEqual(seen.get(String(i)).toJSON(), walkers[i].toJSON());
  inView += seen.size / checkedClients;
}
console.log(JSON.stringify({ milliseconds: (user + system) / 1000 / timedTicks, bytesPerClient: sent / timedTicks / clientCount, inView }));
