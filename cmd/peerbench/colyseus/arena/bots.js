// The bots of the arena workload, which arena.go describes:
//
//   node arena/bots.js
import assert from "node:assert";
import { createInterface } from "node:readline";
import { Bot, see } from "./bot.js";
import { State, TICK_MS } from "./state.js";

// The SDK then takes the ws package, which is quicker than Node's own.
delete globalThis.WebSocket;
const { Callbacks, Client } = await import("@colyseus/sdk");

const rooms = [], counts = { shots: 0, kills: 0, unlocks: 0 };
let roomSize, turns = 0;

async function takeSeat(joining, account, decodes) {
  const room = await joining;
  if (!decodes) room.serializer.patch = () => {};
  room.onMessage("*", () => {});
  room.onMessage("unlocked", () => counts.unlocks++);
  room.onLeave((code) => assert.fail(`${account} was disconnected with the code ${code}`));
  return { room, input: room.input(), bot: new Bot(account) };
}

async function joinRoom(url, decoders) {
  const client = new Client(url), [account, ...others] = Array.from({ length: roomSize }, (_, i) => `room${rooms.length}-bot${i}`);
  const seats = [await takeSeat(client.create("arena", { account }, State), account, true)];
  const { roomId } = seats[0].room;
  seats.push(...(await Promise.all(others.map((account, i) => takeSeat(client.joinById(roomId, { account }, State), account, i + 1 < decoders)))));
  const { room } = seats[0];
  room.onMessage("kills", (kills) => (counts.kills += kills.length));
  Callbacks.get(room).onAdd("shots", () => counts.shots++);
  rooms.push({ seats, view: see(room.state) });
}

// Each turn is for one seat of every room, so that inputs are spread over the tick.
function play(start) {
  const due = Math.floor(((performance.now() - start) / TICK_MS) * roomSize);
  for (turns = Math.max(turns, due - roomSize); turns < due; turns++) {
    const seat = turns % roomSize;
    rooms.forEach((room, i) => {
      if (seat === i % roomSize) room.view = see(room.seats[0].room.state);
      const { bot, input } = room.seats[seat];
      bot.steer(room.view, input.data);
      input.send();
    });
  }
}

function look({ state, sessionId }) {
  const fighters = [...state.fighters.values()], own = state.secrets.get(sessionId);
  return {
    fighters: fighters.length,
    astray: fighters.filter((f) => !(f.x >= 0 && f.x <= state.width && f.y >= 0 && f.y <= state.height && f.health <= state.fullHealth)).length,
    secrets: state.secrets.size,
    kills: state.fighters.get(sessionId).kills,
    credited: own.progress.get("centurion")?.value ?? 0,
    ageMS: state.playing ? Date.now() - Math.max(0, ...[...state.shots.values()].map((shot) => shot.fired)) : 0,
  };
}

for await (const line of createInterface({ input: process.stdin })) {
  const order = JSON.parse(line);
  if (!roomSize) setInterval(play, 1, performance.now());
  roomSize = order.RoomSize;
  while (rooms.length < order.Rooms) await joinRoom(order.URL, order.Decoders);
  const { user, system } = process.cpuUsage();
  const looks = rooms.flatMap(({ seats }) => seats.slice(0, order.Look).map(({ room }) => look(room)));
  console.log(JSON.stringify({ microseconds: user + system, ...counts, looks }));
}
process.exit();
