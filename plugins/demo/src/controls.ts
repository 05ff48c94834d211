// Keys, mouse and thumbs, turned into the arena's Steer.

import type { Vec2 } from "../../../sdk/web/src/index.js";
import type { Camera } from "./camera.js";
import type { Steer } from "./gen/arena.js";

/** A thumb's full travel, in pixels. */
export const stickReach = 44;
const deadZone = 0.25;
/** Controls hold until the next Steer, so a tap has to outlast a tick to be seen. */
const tapMs = 80;

/** A stick appears wherever a thumb lands. */
export interface Stick {
  pointer: number;
  from: Vec2;
  tilt: Vec2;
}

// These are places on the keyboard, whatever its layout.
const left = ["KeyA", "ArrowLeft"];
const right = ["KeyD", "ArrowRight"];
const up = ["KeyW", "ArrowUp"];
const down = ["KeyS", "ArrowDown"];
const dash = ["Space", "ShiftLeft", "ShiftRight"];
const used = [...left, ...right, ...up, ...down, ...dash];

export class Controls {
  readonly sticks = new Map<"move" | "aim", Stick>();
  aim = 0;
  private readonly keys = new Set<string>();
  private mouse: Vec2 | undefined;
  private firing = false;
  private firedAt = -Infinity;
  private dashedAt = -Infinity;

  constructor(canvas: HTMLCanvasElement, dashButton: HTMLElement) {
    addEventListener("keydown", (event) => {
      if (event.target !== document.body || event.ctrlKey || event.metaKey || event.altKey || !used.includes(event.code)) return;
      event.preventDefault();
      this.keys.add(event.code);
      if (dash.includes(event.code)) this.dashedAt = performance.now();
    });
    addEventListener("keyup", (event) => this.keys.delete(event.code));
    // The key's release would go to the editor that the player has turned to.
    addEventListener("blur", () => {
      this.keys.clear();
      this.sticks.clear();
      this.firing = false;
    });
    dashButton.addEventListener("pointerdown", (event) => {
      event.preventDefault();
      this.dashedAt = performance.now();
    });
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.press(event, canvas.clientWidth);
    });
    canvas.addEventListener("pointermove", (event) => this.drag(event));
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", (event) => this.release(event));
  }

  /** The controls now, for a fighter that is drawn at a place. */
  steer(at: Vec2, camera: Camera): Steer {
    const held = (codes: string[]) => Number(codes.some((code) => this.keys.has(code)));
    const tilt = this.sticks.get("aim")?.tilt;
    const aiming = tilt !== undefined && Math.hypot(tilt.x, tilt.y) > deadZone;
    if (aiming) {
      this.aim = Math.atan2(tilt.y, tilt.x);
    } else if (this.mouse) {
      const target = camera.toArena(this.mouse);
      this.aim = Math.atan2(target.y - at.y, target.x - at.x);
    }
    const now = performance.now();
    return {
      move: this.sticks.get("move")?.tilt ?? { x: held(right) - held(left), y: held(down) - held(up) },
      aim: this.aim,
      fire: aiming || this.firing || now - this.firedAt < tapMs,
      dash: held(dash) > 0 || now - this.dashedAt < tapMs,
    };
  }

  private press(event: PointerEvent, width: number): void {
    const at = { x: event.offsetX, y: event.offsetY };
    if (event.pointerType === "touch") {
      this.mouse = undefined;
      this.sticks.set(at.x < width / 2 ? "move" : "aim", { pointer: event.pointerId, from: at, tilt: { x: 0, y: 0 } });
    } else if (event.button === 0) {
      this.mouse = at;
      this.firing = true;
      this.firedAt = performance.now();
    }
  }

  private drag(event: PointerEvent): void {
    if (event.pointerType !== "touch") this.mouse = { x: event.offsetX, y: event.offsetY };
    for (const stick of this.sticks.values()) {
      if (stick.pointer !== event.pointerId) continue;
      const x = event.offsetX - stick.from.x;
      const y = event.offsetY - stick.from.y;
      const length = Math.max(stickReach, Math.hypot(x, y));
      stick.tilt = { x: x / length, y: y / length };
    }
  }

  private release(event: PointerEvent): void {
    if (event.pointerType !== "touch") this.firing = false;
    for (const [side, stick] of this.sticks) {
      if (stick.pointer === event.pointerId) this.sticks.delete(side);
    }
  }
}
