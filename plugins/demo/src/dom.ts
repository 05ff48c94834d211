// Small helpers for the document. Text only ever goes in as text.

import { colourOf, isBot, nameOf } from "./names.js";

const toastMs = 4500;
const mostToasts = 3;

export function find<T extends HTMLElement>(id: string, kind: new () => T): T {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${kind.name} #${id}`);
  return found;
}

export const element = (id: string): HTMLElement => find(id, HTMLElement);

export function make(tag: keyof HTMLElementTagNameMap, className: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** Leaves equal text alone, which keeps a selection in it and saves a layout. */
export function write(id: string, text: string): void {
  const target = element(id);
  if (target.textContent !== text) target.textContent = text;
}

export function fill(bar: HTMLElement, part: number): HTMLElement {
  bar.style.setProperty("--full", Math.max(0, Math.min(1, part || 0)).toFixed(3));
  return bar;
}

/** An account's name, in its colour. */
export function who(account: string, me: string): HTMLElement {
  const name = make("bdi", isBot(account) ? "who bot" : "who", nameOf(account));
  name.style.setProperty("--colour", colourOf(account, me));
  return name;
}

export function standing(rank: number, account: string, score: number, me: string): HTMLElement {
  return make("li", account === me ? "mine" : "", make("span", "rank", String(rank)), who(account, me), make("b", "", String(score)));
}

/** Adds to a list that keeps only its latest few, each for a while if ms is given. */
export function push(list: HTMLElement, item: HTMLElement, most: number, ms?: number): void {
  list.append(item);
  if (list.children.length > most) list.firstElementChild?.remove();
  if (ms !== undefined) setTimeout(() => item.remove(), ms);
}

export function toast(kind: "unlock" | "reload" | "trouble", mark: string, label: string, text: string): void {
  const words = make("div", "", make("span", "label", label), make("b", "", text));
  push(element("toasts"), make("div", `toast ${kind}`, make("span", "medal", mark), words), mostToasts, toastMs);
}

export const explain = (thrown: unknown): string => (thrown instanceof Error ? thrown.message : String(thrown));
