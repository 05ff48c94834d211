// Sparks, blasts, stains and floating words. None of it is part of the game.

import type { Vec2 } from "../../../sdk/web/src/index.js";
import { arc, glow, label, line, turn, type Pen } from "./brush.js";
import { ease } from "./camera.js";

/** Bounds the work of a frame, and what piles up while a hidden tab draws none. */
const mostEffects = 600;
const sparkDrag = 5;
const calmPerSecond = 7;

interface Effect {
  born: number;
  seconds: number;
  onFloor: boolean;
  /** gone runs from 0 to 1. */
  draw(pen: Pen, gone: number): void;
}

export class Effects {
  /** How hard the view shakes, in pixels, and how red its edges are, from 0 to 1. */
  shake = 0;
  pain = 0;
  private effects: Effect[] = [];

  sparks(at: Vec2, colour: string, count: number, speed: number): void {
    for (let i = 0; i < count; i++) {
      const angle = Math.random() * turn;
      const reach = (speed * (0.25 + Math.random())) / sparkDrag;
      const x = Math.cos(angle) * reach;
      const y = Math.sin(angle) * reach;
      this.add(0.3 + Math.random() * 0.45, false, (pen, gone) => {
        const head = ease(sparkDrag, gone);
        const tail = ease(sparkDrag, gone * 0.6);
        line(pen, at.x + x * tail, at.y + y * tail, at.x + x * head, at.y + y * head, colour, 3 - 2 * gone);
      });
    }
  }

  ring(at: Vec2, colour: string, from: number, to: number): void {
    this.add(0.5, false, (pen, gone) => arc(pen, at.x, at.y, from + (to - from) * ease(4, gone), colour, 5 - 4 * gone));
  }

  flash(at: Vec2, colour: string, radius: number, seconds: number): void {
    this.add(seconds, false, (pen) => glow(pen, at.x, at.y, radius, colour, 1));
  }

  blast(at: Vec2, colour: string): void {
    this.add(9, true, (pen) => glow(pen, at.x, at.y, 64, colour, 0.16));
    this.flash(at, colour, 120, 0.45);
    this.flash(at, "#ffffff", 55, 0.25);
    this.ring(at, colour, 16, 100);
    this.sparks(at, colour, 28, 520);
    this.sparks(at, "#ffffff", 8, 300);
  }

  words(at: Vec2, text: string, colour: string): void {
    const drift = (Math.random() - 0.5) * 60;
    this.add(0.9, false, (pen, gone) => label(pen, text, at.x + drift * gone, at.y - 44 - 36 * ease(3, gone), 17, colour));
  }

  advance(seconds: number): void {
    const now = performance.now();
    this.effects = this.effects.filter((effect) => now - effect.born < effect.seconds * 1000);
    this.shake *= 1 - ease(calmPerSecond, seconds);
    this.pain *= 1 - ease(calmPerSecond / 2, seconds);
  }

  draw(pen: Pen, onFloor: boolean): void {
    const now = performance.now();
    for (const effect of this.effects) {
      if (effect.onFloor !== onFloor) continue;
      const gone = Math.min(1, (now - effect.born) / 1000 / effect.seconds);
      pen.globalAlpha = 1 - gone * gone;
      effect.draw(pen, gone);
    }
    pen.globalAlpha = 1;
  }

  private add(seconds: number, onFloor: boolean, draw: Effect["draw"]): void {
    if (this.effects.length < mostEffects) this.effects.push({ born: performance.now(), seconds, onFloor, draw });
  }
}
