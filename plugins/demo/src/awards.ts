// The achievements panel, and the toast for each unlock.

import type { Client } from "../../../sdk/web/src/index.js";
import { element, explain, fill, make, toast, write } from "./dom.js";
import * as achievements from "./gen/achievements.js";

export class Awards {
  private entries: achievements.Entry[] = [];

  constructor(private readonly client: Client) {
    const progress = ({ fields }: { fields: achievements.Progress }) => {
      const entry = this.entries.find(({ achievement }) => achievement === fields.achievement);
      if (entry) entry.value = fields.value;
      this.show();
    };
    client.watch(achievements.Progress, { add: progress, change: progress });
    client.on(achievements.Unlocked, ({ title, points }) => {
      toast("unlock", points > 0 ? `+${points}` : "★", "Achievement unlocked", title);
      void this.refresh();
    });
    void this.refresh();
  }

  /** Asks for the titles and goals, which an unlock or an edit may have changed. */
  async refresh(): Promise<void> {
    try {
      const { entries, total, next } = await this.client.call(achievements.List, {});
      this.entries = entries;
      this.show();
      write("points", next ? `${total} points. These are the first ${entries.length}.` : `${total} points`);
    } catch (thrown) {
      write("points", `The list did not come: ${explain(thrown)}`);
    }
  }

  private show(): void {
    const rows = this.entries.map(({ achievement, title, description, value, goal, tier, tiers, points }) => {
      const done = tier >= tiers;
      const row = make(
        "li",
        done ? "done" : "",
        make("span", "medal", done ? "✓" : String(points)),
        make("p", "", make("b", "", title), make("small", "", description)),
        make("span", "count", done ? "" : `${value}/${goal}`),
        make("span", "bar", fill(make("i", ""), done ? 1 : value / goal)),
      );
      row.dataset["achievement"] = achievement;
      return row;
    });
    // What has been earned comes first, and otherwise the server's order stands.
    rows.sort((a, b) => Number(b.classList.contains("done")) - Number(a.classList.contains("done")));
    element("award-list").replaceChildren(...rows);
  }
}
