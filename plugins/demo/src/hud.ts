// What lies over the canvas: scores, the clock, the kill feed and the player's gauges.

import { element, fill, make, push, standing, who, write } from "./dom.js";
import * as arena from "./gen/arena.js";
import { nameOf } from "./names.js";
import type { Scene } from "./scene.js";

const mostScores = 8;
const mostKills = 5;
const killMs = 6000;
const lateSeconds = 10;
const lowHealth = 0.3;

export class Hud {
  private scores = "";
  private killer = "";
  /** The page is told when the dash is back, and works out how long that was. */
  private dash = { ready: 0, restMs: 1 };

  constructor(private readonly scene: Scene) {
    const me = scene.client.account;
    element("feed").replaceChildren();
    scene.client.on(arena.Kill, ({ killer, victim, weapon }) => {
      if (victim === me) this.killer = killer;
      const line = make("li", killer === me || victim === me ? "mine" : "", who(killer, me), make("span", "label", weapon), who(victim, me));
      push(element("feed"), line, mostKills, killMs);
    });
    scene.client.on(arena.RoundStart, () => (this.killer = ""));
  }

  update(): void {
    const { round, me, client } = this.scene;
    if (!round || !me) return;
    const now = client.serverTime();
    const until = (time: number | bigint) => Math.max(0, Math.ceil((Number(time) - now) / 1000));
    const left = until(round.ends);
    write("clock", `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`);
    element("clock").classList.toggle("late", round.playing && left <= lateSeconds);
    write("round-name", round.playing ? `Round ${round.number} · first to ${round.score_limit}` : "Next round");
    write("ping", `${client.account} · ${Math.round(client.roundTripMs)} ms`);

    const own = me.entity.fields;
    element("verdict").hidden = round.playing && (own.health > 0 || !this.killer);
    if (round.playing) {
      write("verdict-title", `Thwonked by ${nameOf(this.killer)}`);
      write("verdict-text", `Back in ${until(own.next_spawn)}`);
    } else {
      write("verdict-title", round.winner === client.account ? "You win!" : round.winner ? `${nameOf(round.winner)} wins` : "A draw");
      write("verdict-text", `You scored ${own.score}. The next round starts in ${left}.`);
    }
    this.gauges(own, round.full_health, now);
    this.rank();
  }

  private gauges(own: arena.Fighter, fullHealth: number, now: number): void {
    write("health", own.health > 0 && own.shield > 0 ? `${own.health} + ${own.shield}` : String(own.health));
    fill(element("health-bar"), own.health / fullHealth).classList.toggle("low", own.health / fullHealth < lowHealth);
    fill(element("shield-bar"), own.health && own.shield / fullHealth);
    write("weapon", own.weapon);
    write("ammo", own.weapon === "blaster" ? "∞" : String(own.ammo));
    const ready = Number(own.next_dash);
    if (ready !== this.dash.ready) this.dash = { ready, restMs: Math.max(1, ready - now) };
    fill(element("dash-bar"), 1 - (ready - now) / this.dash.restMs);
  }

  private rank(): void {
    const me = this.scene.client.account;
    const rows = [...this.scene.bodies.values()]
      .map(({ entity: { fields } }) => ({ account: fields.account, score: fields.score }))
      .sort((a, b) => b.score - a.score)
      .map((row, i) => ({ ...row, rank: i + 1 }))
      .filter((row) => row.rank <= mostScores || row.account === me);
    const scores = JSON.stringify(rows);
    if (scores === this.scores) return;
    this.scores = scores;
    element("scores").replaceChildren(...rows.map((row) => standing(row.rank, row.account, row.score, me)));
  }
}
