// What the tests are written with.

import { type Bytes } from "../src/bytes.js";
import type { Shape } from "../src/shape.js";
import type { Fields } from "../src/values.js";

export function fromHex(text: string): Bytes {
  return Uint8Array.from(text.replaceAll(" ", "").match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

export function toHex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Writes a value so that only equal values read alike. */
function show(value: unknown): string {
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "string") return JSON.stringify(value);
  if (value instanceof Uint8Array) return `<${toHex(value)}>`;
  if (value instanceof Map) return `Map${show([...value])}`;
  if (Array.isArray(value)) return `[${value.map(show).join()}]`;
  if (typeof value !== "object" || value === null) return String(value);
  return `{${Object.entries(value).map(([name, field]) => `${name}:${show(field)}`).sort().join()}}`;
}

export function same(have: unknown, want: unknown, what = "the value"): void {
  const [a, b] = [show(have), show(want)];
  if (a === b) return;
  const from = Math.max(0, [...a].findIndex((c, i) => c !== b[i]) - 300);
  throw new Error(`${what} is\n${a.slice(from, from + 900)}\nand not\n${b.slice(from, from + 900)}`);
}

export function near(have: number, want: number, within: number, what = "the number"): void {
  if (!(Math.abs(have - want) <= within)) throw new Error(`${what} is ${have}, not within ${within} of ${want}`);
}

/** Returns the error that run throws or rejects with, which must have some text in it. */
export async function fails(run: () => unknown, text = ""): Promise<Error & Fields> {
  try {
    await run();
  } catch (thrown) {
    if (thrown instanceof Error && `${thrown.name}: ${thrown.message}`.includes(text)) return thrown as Error & Fields;
    throw new Error(`the error is "${String(thrown)}", which lacks "${text}"`);
  }
  throw new Error(`${run} did not fail with "${text}"`);
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

const PATIENCE_MS = 30_000;

export async function until(done: () => unknown): Promise<void> {
  for (const end = performance.now() + PATIENCE_MS; !done(); await sleep(2)) {
    if (performance.now() > end) throw new Error(`${done} never came true`);
  }
}

/** Has the Go side of the test do something. */
export async function ask<T = string>(action: string, argument = ""): Promise<T> {
  const response = await fetch(`/do/${action}`, { method: "POST", body: argument });
  if (!response.ok) throw new Error(`${action}: ${await response.text()}`);
  return (await response.json()) as T;
}

function floatJSON(n: number, bits: number): string {
  if (Object.is(n, -0)) return "-0";
  return String(bits === 32 ? shortestFloat32(n) : n).replace(/e-(\d)$/, "e-0$1");
}

function shortestFloat32(n: number): number {
  for (let digits = 0; digits < 9; digits++) {
    // Halfway between two, Go takes the even digit, where toExponential goes up.
    const longer = n.toExponential(digits + 1);
    const short = Number(Number(longer) === n && /[02468]\.?5e/.test(longer) ? longer.replace("5e", "e") : n.toExponential(digits));
    if (Math.fround(short) === n) return short;
  }
  return n;
}

/** Writes a value as the server's JSON has it. With no shape it is free-form. */
export function toJSON(shape: Shape | undefined, value: unknown): string {
  if (value instanceof Uint8Array) return JSON.stringify(btoa(Array.from(value, (byte) => String.fromCharCode(byte)).join("")));
  if (value instanceof Map) return `{${[...value].map(([key, element]) => `${JSON.stringify(String(key))}:${toJSON(shape?.element, element)}`).join()}}`;
  if (Array.isArray(value)) return `[${value.map((element) => toJSON(shape?.element, element)).join()}]`;
  switch (shape?.kind) {
    case "float":
      return floatJSON(value as number, shape.bits);
    case "vector":
      return `[${Object.values(value as object).map((part: number) => floatJSON(part, 32)).join()}]`;
    case "struct":
      return `{${Object.entries(value as Fields).map(([name, field]) => `"${name}":${toJSON(shape.fields[shape.positions.get(name)!]!.shape, field)}`).join()}}`;
    default:
      return typeof value === "string" ? JSON.stringify(value) : String(value);
  }
}
