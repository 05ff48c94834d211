import { type Bytes, Writer } from "../src/bytes.js";
import { decode } from "../src/decode.js";
import { encode } from "../src/encode.js";
import { Objects } from "../src/mirror/objects.js";
import { parseSchema } from "../src/schema.js";
import { ask, fromHex } from "./check.js";
import type { Stream } from "./vectors.js";

const WARM_UP_MS = 200;
/** Rounds go on for this long, and for at least so many. */
const MEASURE_MS = 500;
const MIN_ROUNDS = 5;
/** Long enough for the browser's clock, and short enough for some rounds not to be interrupted. */
const ROUND_MS = 1;

/** Returns the nanoseconds that a call takes in the best round, since a shared machine only adds to them. */
function time(run: () => unknown): number {
  for (const warm = performance.now() + WARM_UP_MS; performance.now() < warm; ) run();
  let best = Infinity;
  const end = performance.now() + MEASURE_MS;
  for (let round = 0, calls = 1; round < MIN_ROUNDS || performance.now() < end; ) {
    const start = performance.now();
    for (let i = 0; i < calls; i++) run();
    const took = performance.now() - start;
    if (took < ROUND_MS / 2) calls *= 2;
    else [best, round] = [Math.min(best, (1e6 * took) / calls), round + 1];
  }
  return best;
}

const { types } = parseSchema(`<schema name="b">
  <struct name="Row"><field name="name" type="string"/><field name="score" type="int64"/><field name="at" type="vec2"/><field name="on" type="bool"/></struct>
  <message name="Small"><field name="move" type="vec2"/><field name="aim" type="float32"/><field name="fire" type="bool"/><field name="who" type="string"/></message>
  <message name="Large"><field name="rows" type="list" of="Row" length="20000"/></message>
</schema>`);

const values = [
  { move: { x: 1, y: 0.5 }, aim: 2.5, fire: true, who: "player 7" },
  { rows: Array.from({ length: 10_000 }, (_, i) => ({ name: `player ${i}`, score: 1000 * i, at: { x: i, y: -i }, on: true })) },
];

/** Returns figures by their units. */
export async function bench(): Promise<Record<string, number>> {
  const figures: Record<string, number> = {};
  types.forEach(({ name, body }, i) => {
    const write = (w = new Writer()) => (encode(w, body, values[i]), w.done());
    const bytes = write();
    figures[`ns/encode-${name}-${bytes.length}B`] = time(write);
    figures[`ns/decode-${name}-${bytes.length}B`] = time(() => decode(body, bytes));
  });
  for (const [size, ticks] of [[10, 200], [1000, 20], [20_000, 20]] as const) {
    const { schema, nowMs, packets } = await ask<Stream>("crowd", `${size} ${ticks}`);
    const [parsed, bytes, nothing] = [parseSchema(schema), packets.map(({ hex }) => fromHex(hex)), () => {}];
    let news = 0;
    const play = (list: Bytes[]) => {
      const objects = new Objects({ add: nothing, change: () => news++, remove: nothing, action: nothing }, (type) => type);
      objects.learn(parsed);
      news = 0;
      for (const packet of list) objects.apply(packet, nowMs);
      return objects;
    };
    const firstView = bytes.slice(0, packets.findIndex(({ input }) => input > 0));
    const adding = time(() => play(firstView));
    figures[`ns/add-of-${size}`] = adding / size;
    figures[`ns/update-of-${size}`] = (time(() => play(bytes)) - adding) / news;
    const entities = play(bytes).all();
    figures[`ns/sample-of-${size}`] = time(() => entities.forEach((entity) => entity.sample("at", nowMs - 50))) / size;
  }
  return figures;
}
