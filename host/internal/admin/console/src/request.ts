import { nodeFor } from "./cluster";
import { signOut, token } from "./session";

/** The server did not answer at all. */
export class Unreachable extends Error {
  constructor() {
    super("The server does not answer.");
  }
}

/** The server answered, with a failure. */
export class Refused extends Error {
  constructor(
    readonly status: number,
    why: string,
  ) {
    super(why);
  }
}

/** A server that takes longer than this over a question counts as gone. */
const patienceMs = 10_000;

export type Query = Record<string, string | number | undefined>;

interface Options {
  query?: Query;
  body?: BodyInit;
  signal?: AbortSignal;
}

/** Calls the API. Anything but success is thrown, in the server's words. */
export async function request(method: string, path: string, { query = {}, body, signal }: Options = {}): Promise<Response> {
  // Relative, so that a proxy can serve the console under a prefix.
  const url = new URL(`api/${path}`, location.href);
  const node = method === "GET" ? nodeFor(path) : undefined;
  for (const [name, value] of Object.entries({ node, ...query })) if (value) url.searchParams.set(name, String(value));
  const sent = token();
  const headers = { Authorization: `Bearer ${sent}` };
  const response = await fetch(url, { method, headers, body: body ?? null, signal: signal ?? null, cache: "no-store" }).catch(() => {
    throw new Unreachable();
  });
  if (response.ok) return response;
  const refusal = (await response.json().catch(() => ({}))) as { error?: string };
  const why = refusal.error ?? `The server answered ${response.status} ${response.statusText}.`;
  if (sent === token()) {
    if (response.status === 401) signOut("The server refused that token. It makes a new one each time it starts.");
    if (response.status === 403) signOut(`The server refused: ${why}`);
  }
  throw new Refused(response.status, why);
}

export async function get<Answer>(path: string, query: Query = {}): Promise<Answer> {
  const response = await request("GET", path, { query, signal: AbortSignal.timeout(patienceMs) });
  return parse<Answer>(await response.text());
}

/** The same, for something that may be gone by now. */
export async function find<Answer>(path: string, query: Query = {}): Promise<Answer | undefined> {
  try {
    return await get<Answer>(path, query);
  } catch (error) {
    if (error instanceof Refused && error.status === 404) return undefined;
    throw error;
  }
}

export async function post(path: string, body: object): Promise<void> {
  await request("POST", path, { body: JSON.stringify(body) });
}

/** Yields each line of a streamed answer, parsed. */
export async function* lines<Line>(response: Response): AsyncGenerator<Line> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const whole = (rest + chunk.value).split("\n");
    rest = whole.pop() ?? "";
    for (const line of whole) if (line) yield parse<Line>(line);
  }
}

/** Parses JSON. An integer that a number would round, as a 64-bit field or ID may be, becomes a bigint. */
export function parse<Value>(text: string): Value {
  return JSON.parse(text, (_, value: unknown, context?: { source?: string }) => {
    const rounded = typeof value === "number" && !Number.isSafeInteger(value);
    return rounded && context?.source && /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
  }) as Value;
}

export function reason(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
