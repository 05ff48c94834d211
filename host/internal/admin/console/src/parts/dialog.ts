import type { Visit } from "../page";
import { reason } from "../request";
import { draw, h, type Child } from "../view";
import { button, form, notice } from "./basics";

const dialog = document.querySelector("dialog") as HTMLDialogElement;
const toast = document.getElementById("toast") as HTMLElement;

/** Long enough to read a sentence twice. */
const toastMs = 6000;
let toastTimer = 0;
let asked = 0;

export interface Question {
  title: Child;
  body: Child;
  /** The label of the button that goes ahead. */
  verb: string;
  dangerous?: boolean;
  /** Does it, and says what happened. If it throws, the dialog shows why and keeps what was typed. */
  act(values: (name: string) => string): Promise<Child>;
}

function announce(news: Child): void {
  draw(toast, h("p", {}, news));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => draw(toast, false), toastMs);
}

/** Asks before doing something to the server. */
export function ask(visit: Visit, question: Question): void {
  const mine = ++asked;
  let busy = false;
  const isOpen = () => dialog.open && mine === asked;
  const submit = async (values: (name: string) => string) => {
    if (busy) return;
    busy = true;
    show();
    try {
      announce(await question.act(values));
      if (isOpen()) dialog.close();
    } catch (error) {
      busy = false;
      if (isOpen()) show(reason(error));
      else announce(reason(error));
    }
    visit.refresh();
  };
  const show = (problem = "") => {
    const content = form(
      "question",
      (values) => void submit(values),
      h("h2", { id: "question" }, question.title),
      question.body,
      problem !== "" && notice("bad", problem),
      h(
        "div.actions",
        {},
        button(busy ? "Close" : "Cancel", dismiss),
        h("button", { class: question.dangerous ? "danger filled" : "primary", "aria-disabled": busy && "true" }, busy ? "Working…" : question.verb),
      ),
    );
    draw(dialog, h("div", { key: String(mine) }, content));
  };
  show();
  dialog.showModal();
}

/** Takes away the dialog and the news of what it did. */
export function dismiss(): void {
  dialog.close();
  draw(toast, false);
}
