// The mirror, as it should look at this moment.
//
// Others are drawn a little in the past, between two updates. The player's own
// fighter and shots are reckoned ahead to the present, and its gun follows the mouse
// at once. So the page repeats none of the rules, which may be edited at any time.

import type { Client, Entity, Vec2 } from "../../../sdk/web/src/index.js";
import { clamp, ease } from "./camera.js";
import { Effects } from "./effects.js";
import * as arena from "./gen/arena.js";
import { colourOf, gold } from "./names.js";

/** Two ticks and a little. */
const lagMs = 75;
/** How quickly the player's fighter takes up each correction. */
const correctPerSecond = 35;
const trailMs = 220;
/** How long a shot's streak outlasts it. */
export const afterglowMs = 260;

export const fighterRadius = 16;
export const lootColours: Record<arena.Loot, string> = { health: "#4be39a", shield: "#56c8ff", scatter: "#ff9a52", rail: "#d58cff" };

export interface Body {
  readonly entity: Entity<arena.Fighter>;
  readonly colour: string;
  at: Vec2;
  aim: number;
  trail: (Vec2 & { time: number })[];
  /** Health and shield as last seen, and when on the server's clock they fell, or rose from nothing. */
  strength: number;
  hurt: number;
  spawned: number;
}

export interface Streak {
  readonly shot: arena.Shot;
  readonly colour: string;
  readonly own: boolean;
  /** When it stops, on the server's clock. */
  ends: number;
  /** The seconds for which it has flown, and the milliseconds since it stopped. */
  flown: number;
  spentMs: number;
}

export const along = (shot: arena.Shot, seconds: number): Vec2 => ({
  x: shot.origin.x + shot.velocity.x * seconds,
  y: shot.origin.y + shot.velocity.y * seconds,
});

export class Scene {
  readonly effects = new Effects();
  readonly bodies = new Map<string, Body>();
  readonly streaks = new Map<Entity<arena.Shot>, Streak>();

  constructor(readonly client: Client) {
    client.watch(arena.Fighter, {
      add: (entity) => this.addBody(entity),
      change: (entity) => this.noteHealth(entity),
      remove: (entity) => this.bodies.delete(entity.fields.account),
    });
    client.watch(arena.Shot, {
      add: (entity) => this.addStreak(entity),
      remove: (entity) => {
        const streak = this.streaks.get(entity);
        if (streak) streak.ends = Math.min(streak.ends, client.serverTime());
        // A hidden tab draws no frames, so a frame cannot be what forgets it.
        setTimeout(() => this.streaks.delete(entity), this.delay() + afterglowMs);
      },
    });
    client.on(arena.Damage, (hit) => {
      const victim = this.bodies.get(hit.victim);
      if (victim) this.effects.words(victim.at, String(hit.amount), gold);
    });
    client.on(arena.Kill, (kill) => {
      const victim = this.bodies.get(kill.victim);
      if (victim) this.effects.blast(victim.at, victim.colour);
      if (kill.victim === client.account || kill.killer === client.account) this.effects.shake = 10;
    });
    client.on(arena.Collect, ({ loot, amount }) => {
      if (!this.me) return;
      this.effects.ring(this.me.at, lootColours[loot] ?? gold, fighterRadius, 52);
      this.effects.words(this.me.at, `+${amount} ${loot}`, lootColours[loot] ?? gold);
    });
  }

  get me(): Body | undefined {
    return this.bodies.get(this.client.account);
  }

  get round(): arena.Round | undefined {
    return this.client.mirror.all(arena.Round)[0]?.fields;
  }

  advance(seconds: number, aim: number): void {
    const now = this.client.serverTime();
    const past = now - this.delay();
    const size = this.round?.size ?? { x: Infinity, y: Infinity };
    for (const body of this.bodies.values()) {
      const own = body === this.me;
      const time = own ? now : past;
      // Interpolating across a spawn would slide it over the floor.
      const to = past < body.spawned ? body.entity.fields.position : body.entity.sample("position", time);
      const part = own ? ease(correctPerSecond, seconds) : 1;
      body.at = {
        x: clamp(body.at.x + (to.x - body.at.x) * part, fighterRadius, size.x - fighterRadius),
        y: clamp(body.at.y + (to.y - body.at.y) * part, fighterRadius, size.y - fighterRadius),
      };
      body.aim = own ? aim : body.entity.sample("aim", time);
      body.trail = [...body.trail.filter((point) => now - point.time < trailMs), { ...body.at, time: now }];
    }
    for (const streak of this.streaks.values()) {
      const time = streak.own ? now : past;
      const flying = streak.spentMs <= 0;
      streak.flown = (Math.min(time, streak.ends) - Number(streak.shot.fired)) / 1000;
      streak.spentMs = time - streak.ends;
      if (flying && streak.spentMs > 0) this.effects.sparks(along(streak.shot, streak.flown), streak.colour, 3, 110);
    }
    this.effects.advance(seconds);
  }

  private delay(): number {
    return lagMs + this.client.roundTripMs / 2;
  }

  private addBody(entity: Entity<arena.Fighter>): void {
    const { account, position, aim, health, shield } = entity.fields;
    // Its groups may arrive one by one.
    if (!entity.visible("account")) return;
    const colour = colourOf(account, this.client.account);
    this.bodies.set(account, { entity, colour, at: { ...position }, aim, trail: [], strength: health && health + shield, hurt: 0, spawned: 0 });
  }

  private noteHealth(entity: Entity<arena.Fighter>): void {
    const { account, position, health, shield } = entity.fields;
    const body = this.bodies.get(account);
    if (!body) return this.addBody(entity);
    const strength = health && health + shield;
    if (body.strength === 0 && strength > 0) {
      body.at = { ...position };
      body.trail = [];
      body.spawned = this.client.serverTime();
      this.effects.ring(body.at, body.colour, 80, fighterRadius);
    } else if (strength > 0 && strength < body.strength) {
      body.hurt = this.client.serverTime();
      this.effects.sparks(body.at, body.colour, 8, 240);
      if (body === this.me) {
        this.effects.shake = 5;
        this.effects.pain = 1;
      }
    }
    body.strength = strength;
  }

  private addStreak(entity: Entity<arena.Shot>): void {
    const shot = entity.fields;
    const shooter = this.bodies.get(this.client.mirror.get(arena.Fighter, shot.shooter)?.fields.account ?? "");
    const colour = shooter?.colour ?? "#ffffff";
    this.streaks.set(entity, { shot, colour, own: shooter === this.me, ends: Number(shot.fired) + shot.life * 1000, flown: 0, spentMs: 0 });
  }
}
