// The chat panel.

import { RefusedError, type Client } from "../../../sdk/web/src/index.js";
import { element, explain, find, make, push, who } from "./dom.js";
import * as chat from "./gen/chat.js";
import { showTab } from "./tabs.js";

const mostLines = 100;
/** A reader who has scrolled back by more pixels than this is left there. */
const slack = 40;

function show(line: HTMLElement): void {
  const lines = element("lines");
  const following = lines.scrollHeight - lines.scrollTop - lines.clientHeight < slack;
  push(lines, line, mostLines);
  if (following) lines.scrollTop = lines.scrollHeight;
}

export const note = (text: string): void => show(make("li", "note", text));

/** Runs the panel until the signal ends the session. */
export function runChat(client: Client, signal: AbortSignal): void {
  const input = find("line", HTMLInputElement);
  client.on(chat.Said, ({ speaker, text }) => show(make("li", "", who(speaker, client.account), make("bdi", "", text))));
  addEventListener(
    "keydown",
    (event) => {
      if (event.key === "Escape") input.blur();
      if (event.key !== "Enter" || event.target !== document.body) return;
      event.preventDefault();
      showTab("chat");
      input.focus();
    },
    { signal },
  );
  element("say").addEventListener(
    "submit",
    async () => {
      const text = input.value.trim();
      input.value = "";
      input.blur();
      try {
        if (text) await client.call(chat.Say, { text });
      } catch (thrown) {
        input.value ||= text;
        note(`Not sent: ${thrown instanceof RefusedError ? thrown.text : explain(thrown)}`);
      }
    },
    { signal },
  );
}
