// Which part of the arena the canvas shows.

import type { Vec2 } from "../../../sdk/web/src/index.js";

/** The side, in arena units, of a square with the area that a player should see. */
const sight = 900;
const leastScale = 0.55;
/** How far past the arena's edge the view may go, in pixels. It keeps the player clear of the gauges. */
const border = 170;
const followPerSecond = 7;

export const clamp = (n: number, low: number, high: number): number => Math.max(low, Math.min(high, n));

/** The part of the way that something which eases at this rate goes in so many seconds. */
export const ease = (perSecond: number, seconds: number): number => 1 - Math.exp(-perSecond * seconds);

export class Camera {
  /** The canvas, in CSS pixels. */
  width = 1;
  height = 1;
  scale = 1;
  centre: Vec2 = { x: 750, y: 475 };

  follow(target: Vec2, arena: Vec2, seconds: number): void {
    this.scale = Math.max(leastScale, Math.sqrt(this.width * this.height) / sight);
    const along = (at: number, to: number, size: number, pixels: number) => {
      const half = Math.min(size / 2, Math.max(0, pixels / 2 - border) / this.scale);
      return at + (clamp(to, half, size - half) - at) * ease(followPerSecond, seconds);
    };
    this.centre = { x: along(this.centre.x, target.x, arena.x, this.width), y: along(this.centre.y, target.y, arena.y, this.height) };
  }

  toArena(pixel: Vec2): Vec2 {
    return { x: this.centre.x + (pixel.x - this.width / 2) / this.scale, y: this.centre.y + (pixel.y - this.height / 2) / this.scale };
  }
}
