// Turns values into the words that pages show.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export function count(n: number): string {
  return whole.format(n);
}

export function counted(n: number, noun: string): string {
  return `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
}

export function rate(n: number): string {
  return `${rough.format(n)}/s`;
}

export function percent(share: number): string {
  return `${(share * 100).toFixed(1)}%`;
}

function scaled(n: number, units: string[], step = 1000): string {
  const [unit, ...larger] = units;
  return n >= 999.5 && larger.length > 0 ? scaled(n / step, larger, step) : `${rough.format(n)} ${unit}`;
}

export function bytes(n: number): string {
  return scaled(n, ["B", "kB", "MB", "GB"]);
}

/** In the units that the limits on memory are set in. */
export function memory(n: number): string {
  return scaled(n, ["B", "KiB", "MiB", "GiB"], 1024);
}

export function milliseconds(ms: number): string {
  return ms === 0 ? "0 ms" : scaled(ms * 1000, ["µs", "ms", "s"]);
}

export function span(seconds: number): string {
  const s = Math.max(0, Math.round(seconds));
  const [minutes, hours, days] = [Math.floor(s / 60), Math.floor(s / 3600), Math.floor(s / 86400)];
  if (days > 0) return `${days} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min` : `${s} s`;
}

const timeOfDay = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" } as const;
const clockFormat = new Intl.DateTimeFormat("en", timeOfDay);
const fineClockFormat = new Intl.DateTimeFormat("en", { ...timeOfDay, fractionalSecondDigits: 3 });
const dateFormat = new Intl.DateTimeFormat("en", { ...timeOfDay, year: "numeric", month: "short", day: "numeric" });

export const clock = (time: string | number): string => clockFormat.format(new Date(time));
export const fineClock = (time: string | number): string => fineClockFormat.format(new Date(time));
export const date = (time: string | number): string => dateFormat.format(new Date(time));

/** Spells out characters that would hide text or turn it round, so that one name cannot pass for another. */
export function visible(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\u200b\u2060\ufeff]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Writes JSON on one line, or, given an indent, with a line for each member. Unlike JSON.stringify it takes a bigint. */
export function json(value: unknown, indent?: string): string {
  if (typeof value === "bigint") return String(value);
  if (Array.isArray(value)) return `[${value.map((each) => json(each, indent)).join(", ")}]`;
  if (typeof value !== "object" || value === null) return visible(JSON.stringify(value ?? null));
  const inner = indent === undefined ? undefined : `${indent}  `;
  const members = Object.entries(value).map(([name, each]) => `${json(name)}: ${json(each, inner)}`);
  if (inner === undefined || members.length === 0) return `{${members.join(", ")}}`;
  return `{\n${inner}${members.join(`,\n${inner}`)}\n${indent}}`;
}

/** Whether any of the texts holds the filter, in either case. */
export function matches(filter: string, ...texts: (string | undefined)[]): boolean {
  const wanted = filter.trim().toLowerCase();
  return texts.some((text) => text?.toLowerCase().includes(wanted));
}
