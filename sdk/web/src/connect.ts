import { socketURL } from "./carrier.js";
import { Client } from "./client.js";
import { CloseCode, ClosedError } from "./errors.js";
import { signInFrame } from "./frames.js";
import { keptGuestKey, proveGuest } from "./guest.js";
import { Session } from "./session.js";
import type { GeneratedModule } from "./values.js";

const DEFAULT_TIMEOUT_MS = 10_000;
/** A timer that is set for longer fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** What the room, the version and the token may take together. */
const MAX_SIGN_IN_BYTES = 8192;

export interface ConnectOptions {
  /** Signs in with a token. */
  readonly token?: string | undefined;
  /** Gives a new token when the client must sign in again by itself, after its node of a cluster has died, and the old one has expired. */
  readonly refreshToken?: (() => string | Promise<string>) | undefined;
  /** Signs in as a guest: the one whose key this browser keeps, another that it keeps under a name, or the holder of a key. */
  readonly guest?: boolean | string | CryptoKeyPair | undefined;
  /** The default is `main`. */
  readonly room?: string | undefined;
  /** The game's version, for a server that demands a minimum. */
  readonly version?: string | undefined;
  /** Generated modules to check against the server's types before joining. Any other is checked at first use. */
  readonly schemas?: readonly GeneratedModule[] | undefined;
  /** How long the server has to let the client in. The default is 10 seconds. */
  readonly timeoutMs?: number | undefined;
  /** Gives up on connecting. It has no effect afterwards. */
  readonly signal?: AbortSignal | undefined;
}

/**
 * Signs in, and resolves once the client is in its room. Handlers that are added before the next await miss nothing.
 * The address may be relative to the page, so "/" is the server that served it. A refusal is a ClosedError.
 */
export async function connect(address: string | URL, options: ConnectOptions): Promise<Client> {
  let token = options?.token;
  const { refreshToken, guest, room = "", version, schemas = [], timeoutMs = DEFAULT_TIMEOUT_MS, signal } = options ?? {};
  const url = socketURL(address);
  if (!token === !guest) throw new TypeError("connect needs either { token } or { guest: true }");
  if (!schemas.every((module) => module?.$schema)) throw new TypeError("each of the schemas must be a module that thwonk gen --ts wrote, imported with import * as");
  if (signInFrame({ room, version, token }).length > MAX_SIGN_IN_BYTES) throw new TypeError(`the token, the room and the version take more than ${MAX_SIGN_IN_BYTES} bytes`);
  const key = typeof guest === "object" ? guest : guest && (await keptGuestKey(guest === true ? "default" : guest));
  signal?.throwIfAborted();

  const generated = schemas.map((module) => module.$schema);
  const session = new Session(url, generated, {
    room,
    signIn: async (binding, request) => signInFrame({ ...request, version, token: request.token || token, ...(key && (await proveGuest(key, binding))) }),
    refresh: refreshToken && !key ? async () => void (token = await refreshToken()) : undefined,
  });
  const expire = () => session.close(new ClosedError(CloseCode.timeout, `${url.host} did not let the client in within ${timeoutMs} ms`));
  const timer = setTimeout(expire, Math.min(timeoutMs, LONGEST_TIMER_MS));
  const abort = () => session.close(new ClosedError(CloseCode.normal, "the client gave up"));
  signal?.addEventListener("abort", abort);
  try {
    await session.joined;
    return new Client(session);
  } catch (thrown) {
    throw signal?.aborted ? signal.reason : thrown;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
}
