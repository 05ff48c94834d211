/** The codes with which a connection ends. */
export const CloseCode = {
  normal: 0,
  timeout: 1,
  protocol: 2,
  overflow: 3,
  busy: 6,
  unknown: 7,
  version: 8,
  shutdown: 32,
  unauthorized: 33,
  outdated: 34,
  full: 35,
  denied: 36,
  replaced: 37,
  abusive: 38,
} as const;

/** The connection has ended, or was never made. */
export class ClosedError extends Error {
  override readonly name = "ClosedError";

  constructor(
    /** One of `CloseCode`, or a code of a newer server's. */
    readonly code: number,
    /** Why, for people. */
    readonly text: string,
  ) {
    super(`the connection is closed: ${text} (code ${code})`);
  }
}

/** The server did not carry out a request. */
export class RefusedError extends Error {
  override readonly name = "RefusedError";

  constructor(
    /** The request's qualified name. */
    readonly type: string,
    /** It was rejected by its plugin, vetoed by a guard, or it failed. */
    readonly reason: "rejected" | "vetoed" | "failed",
    readonly text: string,
  ) {
    super(`${type} ${reason === "failed" ? "failed" : `was ${reason}`}: ${text}`);
  }
}

/** The server would not run a message, sent one that could not be read, or has news of its own. */
export class Notice extends Error {
  override readonly name = "Notice";

  constructor(
    /** The message's qualified name, or nothing if the notice is about the server itself. */
    readonly type: string,
    readonly text: string,
  ) {
    super(type ? `${type}: ${text}` : text);
  }
}

/** A value does not fit its schema. */
export class ValueError extends Error {
  override readonly name = "ValueError";

  constructor(
    readonly problem: string,
    /** Where it is, such as `items[3].name`. */
    readonly path = "",
    /** The message's qualified name. */
    readonly type = "",
  ) {
    super([type, path, problem].filter(Boolean).join(": "));
  }
}

/** Puts a step in front of the path of a ValueError. Anything else passes as it is. */
export function within(step: string, thrown: unknown): unknown {
  if (!(thrown instanceof ValueError)) return thrown;
  const { problem, path } = thrown;
  return new ValueError(problem, path === "" || path.startsWith("[") ? step + path : `${step}.${path}`);
}

/** Names the message that a ValueError is about. */
export function inType(name: string, thrown: unknown): unknown {
  return thrown instanceof ValueError ? new ValueError(thrown.problem, thrown.path, name) : thrown;
}

export function textOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** The most characters of a value that an error repeats. */
const MAX_QUOTED = 64;

/** Describes a value for an error. */
export function describe(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > MAX_QUOTED ? `${value.slice(0, MAX_QUOTED)}…` : value);
  if (typeof value === "function") return "a function";
  if (typeof value === "object" && value !== null) return Array.isArray(value) ? "an array" : "an object";
  return String(value);
}
