// Which panel the side shows.

import { element } from "./dom.js";

const buttons = [...document.querySelectorAll<HTMLElement>("nav button")];

/** Does nothing for a panel that has no tab in this layout, since that one always shows. */
export function showTab(name: string): void {
  const chosen = buttons.find((button) => button.dataset["tab"] === name && button.offsetParent);
  if (!chosen) return;
  element("side").dataset["tab"] = name;
  for (const button of buttons) button.setAttribute("aria-pressed", String(button === chosen));
}

export function runTabs(): void {
  for (const button of buttons) {
    button.addEventListener("click", (event) => {
      showTab(button.dataset["tab"] ?? "");
      // After a real click the keys go back to the game.
      if (event.detail > 0) button.blur();
    });
  }
  const settle = () => {
    const shown = buttons.filter((button) => button.offsetParent);
    if (!shown.some((button) => button.getAttribute("aria-pressed") === "true")) showTab(shown[0]?.dataset["tab"] ?? "");
  };
  addEventListener("resize", settle);
  settle();
}
