// The server of the arena workload, which arena.go describes:
//
//   node arena/server.js FOLDER
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Server } from "@colyseus/core";
import { Encoder } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";
import { openStore } from "./achievements.js";
import { Arena, counts } from "./room.js";

Encoder.BUFFER_SIZE = 64 << 10;
openStore(join(process.argv[2], "colyseus.db"));
const http = createServer();
const server = new Server({ transport: new WebSocketTransport({ server: http }), greet: false, gracefullyShutdown: false });
server.define("arena", Arena);
await server.listen(0, "127.0.0.1");
console.log(JSON.stringify({ url: `ws://127.0.0.1:${http.address().port}` }));

for await (const _ of createInterface({ input: process.stdin })) {
  const { user, system } = process.cpuUsage();
  console.log(JSON.stringify({ microseconds: user + system, ...counts }));
}
process.exit();
