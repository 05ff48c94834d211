// The small pieces that every page is made of.

import { visible } from "../format";
import { address, type Visit } from "../page";
import { h, valueOf, type Child, type Props, type Tag } from "../view";

export type Tone = "good" | "warn" | "bad" | "plain";

export function brand(): Tag {
  return h("div.brand", {}, "Thwonk");
}

export function icon(path: string): Tag {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: path }));
}

export function badge(tone: Tone, text: string): Tag {
  return h("span.badge", { class: tone }, text);
}

const tones: Record<string, Tone> = {
  running: "good",
  active: "good",
  ok: "good",
  serving: "good",
  draining: "warn",
  late: "bad",
  stale: "warn",
  waiting: "warn",
  paused: "warn",
  vetoed: "warn",
  rejected: "warn",
  withheld: "warn",
  refused: "bad",
  faulted: "bad",
  failed: "bad",
  invalid: "bad",
};

/** A state or an outcome, in the API's own word. */
export function state(word: string): Tag {
  return badge(tones[word] ?? "plain", word);
}

export function notice(tone: Tone, ...content: Child[]): Tag {
  return h("p.notice", { class: tone, role: tone === "bad" ? "alert" : "status" }, content);
}

export function empty(...content: Child[]): Tag {
  return h("p.empty", {}, content);
}

export function card(title: Child, ...content: Child[]): Tag {
  return h("section.card", {}, h("h2", {}, title), content);
}

/** Figures under their names. */
export function facts(...pairs: [name: string, value: Child][]): Tag {
  return h("dl.facts", {}, pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

/** Text that a player chose. It cannot change the direction of the text around it. */
export function name(text: string): Tag {
  return h("bdi", {}, visible(text));
}

export function link(path: string, params: Record<string, string>, ...content: Child[]): Tag {
  return h("a", { href: address(path, params) }, content);
}

export function button(label: string, click: () => void, kind?: "primary" | "danger"): Tag {
  return h("button", { type: "button", class: kind, on: { click } }, label);
}

export function field(label: string, control: Tag): Tag {
  return h("label.field", {}, h("span", {}, label), control);
}

/** A form whose handler reads each control by its name. */
export function form(kind: string, submit: (values: (name: string) => string) => void, ...content: Child[]): Tag {
  const handle = (event: Event) => {
    event.preventDefault();
    const values = new FormData(event.target as HTMLFormElement);
    submit((name) => String(values.get(name) ?? ""));
  };
  return h("form", { class: kind, on: { submit: handle } }, content);
}

export const verbatim = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/** A box that starts with a parameter of the address. */
export function paramField(visit: Visit, param: string, label: string, more: Props): Tag {
  return field(label, h("input", { ...verbatim, type: "search", name: param, value: visit.param(param), ...more }));
}

/** The same, but it changes the parameter as it is typed in. */
export function filter(visit: Visit, param: string, label: string, placeholder: string): Tag {
  return paramField(visit, param, label, { placeholder, on: { input: (event) => visit.set({ [param]: valueOf(event) }) } });
}

export function select(name: string, options: [value: string, label: string][], chosen: string, choose?: (value: string) => void): Tag {
  return h(
    "select",
    { name, on: { change: (event) => choose?.(valueOf(event)) } },
    options.map(([value, label]) => h("option", { key: value, value, selected: value === chosen }, visible(label))),
  );
}
