// The demo's page: it asks for a name, keeps a session going, and draws each frame.

import { CloseCode, ClosedError } from "../../../sdk/web/src/index.js";
import { note } from "./chat.js";
import { Controls } from "./controls.js";
import { element, explain, find, write } from "./dom.js";
import { suggestName } from "./names.js";
import { Painter } from "./painter.js";
import { followRules } from "./rules.js";
import { join, showLink, type Session } from "./session.js";
import { runTabs } from "./tabs.js";

const nameKey = "thwonk demo name";
const retryMs = 1000;
/** After a stall, things jump to their places and do not race there. */
const longestFrameSeconds = 0.25;

const canvas = find("arena", HTMLCanvasElement);
const nameInput = find("name", HTMLInputElement);
const playButton = find("play", HTMLButtonElement);
const painter = new Painter(canvas);
const controls = new Controls(canvas, element("dash"));
let session: Session | undefined;

const refusals: number[] = [CloseCode.normal, CloseCode.outdated, CloseCode.denied, CloseCode.replaced, CloseCode.abusive];

/** Whether the server went away, as against turning this player away. */
function passing(thrown: unknown): boolean {
  return !(thrown instanceof ClosedError) || !refusals.includes(thrown.code);
}

/** Plays until the player is turned away. A server that has been there once is waited for. */
async function play(name: string): Promise<never> {
  for (let joined = false; ; await new Promise((resume) => setTimeout(resume, retryMs))) {
    try {
      session = await join(name, controls, painter.camera);
      showLink("up", joined ? "Joined again" : "");
      if (!joined) note(`You are in, as ${name}. Press Enter to chat.`);
      joined = true;
      throw await session.ended;
    } catch (thrown) {
      if (!joined || !passing(thrown)) throw thrown;
      showLink("ended", "The server has gone. You will rejoin when it is back…");
    }
  }
}

element("say").addEventListener("submit", (event) => event.preventDefault());
element("join").addEventListener("submit", (event) => {
  event.preventDefault();
  const name = nameInput.value.trim();
  localStorage.setItem(nameKey, name);
  nameInput.blur();
  playButton.disabled = true;
  play(name).catch((thrown: unknown) => {
    session = undefined;
    showLink("none");
    write("join-problem", thrown instanceof ClosedError ? `Disconnected: ${thrown.text}` : explain(thrown));
    playButton.disabled = false;
    nameInput.focus();
  });
});

let lastFrame = performance.now();
function frame(now: number): void {
  requestAnimationFrame(frame);
  const seconds = Math.max(0, Math.min(longestFrameSeconds, (now - lastFrame) / 1000));
  lastFrame = now;
  session?.scene.advance(seconds, controls.aim);
  painter.paint(session?.scene, controls.sticks.values(), seconds);
}

nameInput.value = localStorage.getItem(nameKey) ?? suggestName();
nameInput.select();
runTabs();
requestAnimationFrame(frame);
void followRules(() => void session?.awards.refresh());
