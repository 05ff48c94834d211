// How each thing in the arena is drawn, in arena units.

import type { Vec2 } from "../../../sdk/web/src/index.js";
import { arc, disc, glow, label, line, turn, type Pen } from "./brush.js";
import type * as arena from "./gen/arena.js";
import { gold, nameOf } from "./names.js";
import { afterglowMs, along, fighterRadius, lootColours, type Body, type Streak } from "./scene.js";

const tile = 50;
const flinchMs = 90;
const ink = "#0d1226";

export function floor(pen: Pen, size: Vec2): void {
  pen.fillStyle = "#121833";
  pen.fillRect(0, 0, size.x, size.y);
  pen.fillStyle = "#192143";
  for (let x = tile; x < size.x; x += tile) pen.fillRect(x - 0.5, 0, 1, size.y);
  for (let y = tile; y < size.y; y += tile) pen.fillRect(0, y - 0.5, size.x, 1);
  pen.fillStyle = "#2f3b73";
  for (let x = 3 * tile; x < size.x; x += 3 * tile) {
    for (let y = 3 * tile; y < size.y; y += 3 * tile) {
      pen.fillRect(x - 5, y - 0.75, 10, 1.5);
      pen.fillRect(x - 0.75, y - 5, 1.5, 10);
    }
  }
  disc(pen, size.x / 2, size.y / 2, 140, "#7b4dff0d");
  arc(pen, size.x / 2, size.y / 2, 140, "#7b4dff38", 3);
  arc(pen, size.x / 2, size.y / 2, 46, "#7b4dff2b", 2);
  for (const [width, colour] of [[30, "#7b4dff12"], [14, "#7b4dff2b"], [3, "#9775ff"]] as const) {
    pen.lineWidth = width;
    pen.strokeStyle = colour;
    pen.strokeRect(-2, -2, size.x + 4, size.y + 4);
  }
}

/** A pillar's top leans away from the eye, which gives it height. */
export function pillar(pen: Pen, { position: foot, radius }: arena.Pillar, eye: Vec2): void {
  const x = foot.x + (foot.x - eye.x) * 0.022;
  const y = foot.y + (foot.y - eye.y) * 0.022 - 7;
  disc(pen, foot.x + 5, foot.y + 9, radius + 4, "#05071466");
  disc(pen, foot.x, foot.y, radius, "#1a2148");
  line(pen, foot.x, foot.y, x, y, "#1a2148", 2 * radius);
  const light = pen.createLinearGradient(x - radius, y - radius, x + radius, y + radius);
  light.addColorStop(0, "#3b4890");
  light.addColorStop(1, "#242d61");
  disc(pen, x, y, radius, light);
  arc(pen, x, y, radius - 1, "#5a6bc9", 2);
  disc(pen, x, y, radius * 0.58, "#1a214855");
  arc(pen, x, y, radius * 0.58, "#5a6bc955", 1.5);
}

const emblems: Record<arena.Loot, Path2D> = {
  health: new Path2D("M-6 0H6M0-6V6"),
  shield: new Path2D("M0-7L6-4.5Q6 4 0 7Q-6 4-6-4.5Z"),
  scatter: new Path2D("M0 3V-7M-3 4L-7-4M3 4L7-4"),
  rail: new Path2D("M3-7L-4 1H4L-3 7"),
};

export function pickup(pen: Pen, { position, loot }: arena.Pickup, time: number): void {
  const colour = lootColours[loot] ?? gold;
  const beat = Math.sin(time / 300 + position.x);
  glow(pen, position.x, position.y, 46 + 5 * beat, colour, 0.5);
  pen.save();
  pen.translate(position.x, position.y + 2 * beat);
  pen.beginPath();
  for (let corner = 0.5; corner < 6; corner++) pen.lineTo(15 * Math.cos((corner * turn) / 6), 15 * Math.sin((corner * turn) / 6));
  pen.closePath();
  pen.fillStyle = ink;
  pen.fill();
  pen.strokeStyle = colour;
  pen.lineWidth = 1.5;
  pen.stroke();
  pen.lineWidth = 2.5;
  pen.stroke(emblems[loot] ?? emblems.health);
  pen.restore();
}

export function streak(pen: Pen, { shot, colour, flown, spentMs }: Streak): void {
  const beam = shot.weapon === "rail";
  // A shot starts in the middle of its fighter, and shows from the muzzle.
  const muzzle = 28 / (Math.hypot(shot.velocity.x, shot.velocity.y) || 1);
  if (flown < muzzle || spentMs > (beam ? afterglowMs : 0)) return;
  const head = along(shot, flown);
  const tail = along(shot, beam ? muzzle : Math.max(muzzle, flown - 0.075));
  const fade = pen.createLinearGradient(tail.x, tail.y, head.x, head.y);
  fade.addColorStop(0, `${colour}${beam ? "55" : "00"}`);
  fade.addColorStop(1, colour);
  pen.globalAlpha = Math.min(1, 1 - spentMs / afterglowMs);
  if (flown < muzzle + 0.06) glow(pen, tail.x, tail.y, 34, colour, 0.7);
  glow(pen, head.x, head.y, 22, colour, 0.8);
  line(pen, tail.x, tail.y, head.x, head.y, fade, beam ? 8 : 5);
  if (beam) line(pen, tail.x, tail.y, head.x, head.y, "#ffffff", 2);
  disc(pen, head.x, head.y, 2.5, "#ffffff");
  pen.globalAlpha = 1;
}

export function wake(pen: Pen, { at, colour, trail }: Body): void {
  glow(pen, at.x, at.y, 72, colour, 0.28);
  const tail = trail[0];
  if (!tail || Math.hypot(tail.x - at.x, tail.y - at.y) < 4) return;
  const fade = pen.createLinearGradient(tail.x, tail.y, at.x, at.y);
  fade.addColorStop(0, `${colour}00`);
  fade.addColorStop(1, `${colour}66`);
  pen.beginPath();
  for (const point of trail) pen.lineTo(point.x, point.y);
  pen.strokeStyle = fade;
  pen.lineWidth = 22;
  pen.stroke();
}

export function fighter(pen: Pen, body: Body, time: number): void {
  const { weapon, shield, safe } = body.entity.fields;
  pen.save();
  pen.translate(body.at.x, body.at.y);
  disc(pen, 2, 5, fighterRadius + 1, "#05071480");
  pen.rotate(body.aim);
  const barrel = weapon === "rail" ? { length: 34, width: 6 } : weapon === "scatter" ? { length: 22, width: 13 } : { length: 25, width: 8 };
  line(pen, 0, 0, barrel.length, 0, ink, barrel.width + 3);
  line(pen, 0, 0, barrel.length, 0, weapon === "blaster" ? "#c9d2f5" : (lootColours[weapon] ?? gold), barrel.width);
  disc(pen, 0, 0, fighterRadius + 1.5, ink);
  disc(pen, 0, 0, fighterRadius, time - body.hurt < flinchMs ? "#ffffff" : body.colour);
  arc(pen, 0, 0, fighterRadius - 2, "#00000026", 4, turn * 0.27, turn * 0.73);
  arc(pen, 0, 0, 8.5, ink, 8, -0.85, 0.85);
  disc(pen, 8, -4, 2, "#ffffff");
  disc(pen, 8, 4, 2, "#ffffff");
  if (shield > 0) {
    disc(pen, 0, 0, 23, `${lootColours.shield}22`);
    arc(pen, 0, 0, 23, lootColours.shield, 1.5);
  }
  if (safe) {
    pen.rotate((time / 400) % turn - body.aim);
    for (let i = 0; i < 4; i++) arc(pen, 0, 0, 27, "#ffffffb0", 2, (i * turn) / 4, (i * turn) / 4 + 0.9);
  }
  pen.restore();
}

/** scale keeps the name readable on a small screen. */
export function tag(pen: Pen, { at, colour, entity }: Body, fullHealth: number, scale: number): void {
  const part = Math.min(1, entity.fields.health / fullHealth);
  line(pen, at.x - 17, at.y - 31, at.x + 17, at.y - 31, "#090c1acc", 6);
  line(pen, at.x - 17, at.y - 31, at.x - 17 + 34 * part, at.y - 31, colour, 3);
  label(pen, nameOf(entity.fields.account), at.x, at.y - 39, 12 / Math.min(1, scale * 1.2), "#eaeeff");
}
