// The arena's schema. Fields are seen by the same clients as in plugins/arena.
import { schema, t } from "@colyseus/schema";

export const BLASTER = 0, SCATTER = 1, RAIL = 2;
export const FIGHTER_RADIUS = 16;
export const TICK_MS = 1000 / 30;

export const guns = [
  { damage: 20, pellets: 1, spread: 0.03, speed: 700, range: 600, reloadMS: 280 },
  { damage: 16, pellets: 5, spread: 0.2, speed: 750, range: 320, reloadMS: 650 },
  { damage: 70, pellets: 1, spread: 0, speed: 2400, range: 1200, reloadMS: 1000 },
];

export const Steer = schema({ moveX: t.float32(), moveY: t.float32(), aim: t.float32(), fire: t.boolean(), dash: t.boolean() }, "Steer");

export const Progress = schema({ value: t.float32(), goal: t.float32(), tier: t.uint8(), tiers: t.uint8(), ends: t.uint32() }, "Progress");

export const Fighter = schema({
  x: t.float32(), y: t.float32(), vx: t.float32(), vy: t.float32(), aim: t.float32(),
  health: t.int32(), shield: t.int32(), weapon: t.uint8(), safe: t.boolean(),
  score: t.int32(), kills: t.int32(), deaths: t.int32(), streak: t.int32(), account: t.string(),
}, "Fighter");

// Secrets is what only its owner sees. Apart from Fighter, it leaves that to be encoded once for all.
export const Secrets = schema({
  ammo: t.int32(), nextDash: t.float64(), nextSpawn: t.float64(),
  points: t.uint32(), unlocks: t.uint32(), progress: t.map(Progress),
}, "Secrets");

export const Shot = schema({
  x: t.float32(), y: t.float32(), vx: t.float32(), vy: t.float32(),
  fired: t.float64(), life: t.float32(), weapon: t.uint8(), shooter: t.string(),
}, "Shot");

export const Pickup = schema({ x: t.float32(), y: t.float32(), loot: t.uint8() }, "Pickup");
export const Pillar = schema({ x: t.float32(), y: t.float32(), radius: t.float32() }, "Pillar");

export const State = schema({
  round: t.uint32(), playing: t.boolean(), ends: t.float64(), width: t.float32(), height: t.float32(),
  scoreLimit: t.int32(), fullHealth: t.int32(), winner: t.string(),
  fighters: t.map(Fighter), shots: t.map(Shot), pickups: t.map(Pickup), pillars: t.array(Pillar),
  secrets: t.map(Secrets).view(),
}, "State");

// meets returns when a point that leaves (x, y) at a velocity first touches a circle, or limit if that is no sooner.
export function meets(circle, radius, x, y, vx, vy, limit) {
  const dx = circle.x - x, dy = circle.y - y, gap = dx * dx + dy * dy - radius * radius;
  if (gap <= 0) return 0;
  const closing = dx * vx + dy * vy, speed = vx * vx + vy * vy, square = closing * closing - speed * gap;
  return closing <= 0 || square < 0 ? limit : Math.min(limit, (closing - Math.sqrt(square)) / speed);
}

// length is many times quicker than Math.hypot.
export const length = (x, y) => Math.sqrt(x * x + y * y);
