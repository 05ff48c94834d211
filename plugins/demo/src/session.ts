// One connection: from signing in to its end.

import { connect, type Client, type ClosedError } from "../../../sdk/web/src/index.js";
import { Awards } from "./awards.js";
import type { Camera } from "./camera.js";
import { runChat } from "./chat.js";
import type { Controls } from "./controls.js";
import { element, write } from "./dom.js";
import * as achievements from "./gen/achievements.js";
import * as arena from "./gen/arena.js";
import * as chat from "./gen/chat.js";
import * as leaderboard from "./gen/leaderboard.js";
import { Hud } from "./hud.js";
import { Scene } from "./scene.js";
import { runStandings } from "./standings.js";

/** Twice for each tick, so that a key waits little for the next. */
const steerEveryMs = 16;
const hudEveryMs = 50;
const goodNewsMs = 2500;

let clearing = 0;

/** none is before a join, lost may yet resume, and ended needs a new sign-in. */
export function showLink(state: "none" | "up" | "lost" | "ended", text = ""): void {
  document.body.dataset["link"] = state;
  write("link", text);
  element("link").hidden = !text;
  clearTimeout(clearing);
  if (state === "up" && text) clearing = window.setTimeout(() => showLink("up"), goodNewsMs);
}

export interface Session {
  scene: Scene;
  awards: Awards;
  ended: Promise<ClosedError>;
}

export async function join(name: string, controls: Controls, camera: Camera): Promise<Session> {
  const response = await fetch("signin", { method: "POST", body: name });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  const client = await connect("/", { token: text, schemas: [arena, chat, achievements, leaderboard] });
  return play(client, controls, camera);
}

function play(client: Client, controls: Controls, camera: Camera): Session {
  const scene = new Scene(client);
  const hud = new Hud(scene);
  const over = new AbortController();
  runChat(client, over.signal);
  runStandings(client, over.signal);

  let linked = true;
  let sent = "";
  const steer = () => {
    if (!scene.me || !linked) return;
    const now = controls.steer(scene.me.at, camera);
    const text = JSON.stringify(now);
    if (text !== sent) client.send(arena.Steer, now);
    sent = text;
  };
  const timers = [setInterval(steer, steerEveryMs), setInterval(() => hud.update(), hudEveryMs)];
  client.onLink((up) => {
    linked = up;
    sent = "";
    if (up) showLink("up", "Link resumed");
    else showLink("lost", "Link lost. Your place is kept while it returns…");
  });
  const ended = new Promise<ClosedError>((resolve) =>
    client.onClose((error) => {
      timers.forEach((timer) => clearInterval(timer));
      over.abort();
      resolve(error);
    }),
  );
  return { scene, awards: new Awards(client), ended };
}
