// The leaderboard panel.

import type { Client } from "../../../sdk/web/src/index.js";
import { element, find, standing, write } from "./dom.js";
import * as leaderboard from "./gen/leaderboard.js";

/** The board's name in leaderboard.toml. */
const board = "kills";
const askEveryMs = 2000;

/** Runs the panel until the signal ends the session. It asks only while it shows. */
export function runStandings(client: Client, signal: AbortSignal): void {
  client.on(leaderboard.Standings, ({ places, own, problem }) => {
    const listed = Number(own.rank) === 0 || places.some((place) => place.account === own.account);
    const rows = (listed ? places : [...places, own]).map((place) => standing(Number(place.rank), place.account, place.score, client.account));
    element("places").replaceChildren(...rows);
    write("board-note", problem || (rows.length > 0 ? "Kept across rounds and restarts." : "Nobody has scored yet."));
  });
  const ask = () => {
    if (!element("board").offsetParent || document.body.dataset["link"] !== "up") return;
    client.send(leaderboard.Top, { board, period: find("today", HTMLInputElement).checked ? "day" : "ever" });
  };
  element("side").addEventListener("click", ask, { signal });
  const timer = setInterval(ask, askEveryMs);
  signal.addEventListener("abort", () => clearInterval(timer));
}
