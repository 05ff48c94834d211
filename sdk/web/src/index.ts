// The Thwonk client for browsers, workers and Node.js. Start with connect.

export type { Client, SendOptions, WaitOptions, Watcher } from "./client.js";
export { connect, type ConnectOptions } from "./connect.js";
export { CloseCode, ClosedError, Notice, RefusedError, ValueError } from "./errors.js";
export { newGuestKey } from "./guest.js";
export type { Remove } from "./handlers.js";
export type { Entity } from "./mirror/entity.js";
export type { Mirror } from "./mirror/mirror.js";
export { Extension } from "./values.js";
export type { ClassType, Fields, GeneratedModule, GeneratedSchema, Init, Int64, MessageType, Ref, RequestType, Vec2, Vec3 } from "./values.js";
