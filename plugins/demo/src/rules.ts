// The panel that says what to edit, and what came of the last save.

import { element, toast, write } from "./dom.js";

const pollMs = 400;

/** As Status in page.go. */
interface Status {
  folder: string;
  hint: { file: string; line: number; old: string; new: string; effect: string } | null;
  building: string;
  problem: string;
  edition: number;
}

function showState(className: string, text: string): void {
  element("rules-state").className = className;
  write("rules-state", text);
}

function show({ folder, hint, building, problem }: Status): void {
  if (building) showState("busy", `Building ${building}`);
  else showState(problem ? "broken" : "", problem ? "Not live" : "Live");
  element("problem").hidden = !problem;
  element("hint").hidden = Boolean(problem) || !hint;
  element("no-hint").hidden = Boolean(problem) || Boolean(hint);
  write("problem-text", problem);
  write("folder", folder);
  if (!hint) return;
  write("hint-file", `${hint.file}:${hint.line}`);
  write("hint-old", hint.old);
  write("hint-new", hint.new);
  write("hint-effect", hint.effect);
}

export async function followRules(reloaded: () => void): Promise<never> {
  for (let last: Status | undefined; ; await new Promise((resume) => setTimeout(resume, pollMs))) {
    const now = await fetch("status")
      .then((response) => response.json() as Promise<Status>)
      .catch(() => undefined);
    if (!now) {
      showState("broken", "No server");
      continue;
    }
    show(now);
    if (last && now.edition > last.edition) {
      toast("reload", "↻", "Rules reloaded", "Same match, new rules");
      reloaded();
    } else if (last && now.problem && now.problem !== last.problem) {
      toast("trouble", "!", "That edit is not live", "The old rules run on");
    }
    last = now;
  }
}
