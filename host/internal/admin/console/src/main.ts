// The shell: sign-in, navigation, and the page that the address names.

import { Live } from "./live";
import { address } from "./page";
import * as allPages from "./pages";
import { brand, icon } from "./parts/basics";
import { dismiss } from "./parts/dialog";
import * as session from "./session";
import { signInForm } from "./signin";
import { draw, h, type Child } from "./view";

const pages = Object.values(allPages).sort((a, b) => a.place - b.place);
const root = document.getElementById("console") as HTMLElement;
let live: Live | undefined;

function focusPage(): void {
  root.querySelector<HTMLElement>("main")?.focus({ preventScroll: true });
}

function shell(live: Live): Child {
  const status = live.status();
  const links = pages.map((page) =>
    h("a", { href: address(page.path), "aria-current": page === live.page && "page" }, icon(page.icon), page.title),
  );
  return [
    h("button.skip", { on: { click: focusPage } }, "Skip to the page"),
    h(
      "header.side",
      {},
      brand(),
      h("nav", { "aria-label": "Pages" }, links),
      h("button.quiet", { on: { click: () => session.signOut() } }, "Sign out"),
    ),
    h(
      "main",
      { tabindex: -1 },
      h(
        "div.heading",
        {},
        h("h1", {}, live.page.title),
        h("span.status", { role: "status", class: status.toLowerCase() }, status === "Held" ? "Held while text is selected" : status),
      ),
      live.view(),
    ),
  ];
}

function paint(): void {
  draw(root, live ? shell(live) : signInForm());
}

function route(): void {
  const token = session.takeFromAddress();
  if (token !== null) return session.signIn(token);

  const left = live?.page;
  live?.leave();
  dismiss();
  const [, path, query] = /^#\/([^?]*)\??(.*)/.exec(location.hash) ?? [];
  const page = pages.find((page) => page.path === path) ?? pages[0];
  live = page && session.token() ? new Live(page, new URLSearchParams(query), paint) : undefined;
  document.title = `${live?.page.title ?? "Sign in"} · Thwonk`;
  paint();
  if (!live) return root.querySelector("input")?.focus();
  scrollTo(0, 0);
  if (left) focusPage();
}

addEventListener("hashchange", route);
session.changes.addEventListener("change", route);
route();
