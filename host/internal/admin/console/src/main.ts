// The shell: sign-in, navigation, and the page that the address names.

import { choice, cluster } from "./cluster";
import { Live } from "./live";
import { address } from "./page";
import * as allPages from "./pages";
import { brand, icon } from "./parts/basics";
import { dismiss } from "./parts/dialog";
import { forgetCluster, nodePicker } from "./parts/nodes";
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
  const offered = pages.filter((page) => !page.clusterOnly || cluster.nodes.length > 0);
  const links = offered.map((page) =>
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
        live.page.perNode && nodePicker((node) => (location.hash = live.address({ node }))),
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
  const params = new URLSearchParams(query);
  if (!session.token()) forgetCluster();
  choice.node = session.token() ? (params.get("node") ?? choice.node) : "";
  choice.applies = page?.perNode ?? false;
  live = page && session.token() ? new Live(page, params, paint) : undefined;
  document.title = `${live?.page.title ?? "Sign in"} · Thwonk`;
  paint();
  if (!live) return root.querySelector("input")?.focus();
  scrollTo(0, 0);
  if (left) focusPage();
}

addEventListener("hashchange", route);
session.changes.addEventListener("change", route);
route();
