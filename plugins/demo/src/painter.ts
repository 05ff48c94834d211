// One frame of the canvas.

import type { Vec2 } from "../../../sdk/web/src/index.js";
import { arc, disc, penOf, type Pen } from "./brush.js";
import { Camera } from "./camera.js";
import { stickReach, type Stick } from "./controls.js";
import * as figures from "./figures.js";
import * as arena from "./gen/arena.js";
import type { Body, Scene } from "./scene.js";

/** The floor that shows before there is a round. */
const emptyFloor = { x: 1500, y: 950 };
/** More pixels than this cost much and show little. */
const mostDensity = 2;
const mapPixels = 132;
/** Below this width the map would run into the gauges. */
const widthForMap = 760;

export class Painter {
  readonly camera = new Camera();
  private readonly pen: Pen;
  private readonly still = matchMedia("(prefers-reduced-motion: reduce)");

  constructor(private readonly canvas: HTMLCanvasElement) {
    this.pen = penOf(canvas, false);
  }

  paint(scene: Scene | undefined, sticks: Iterable<Stick>, seconds: number): void {
    const { pen, camera } = this;
    const size = scene?.round?.size.x ? scene.round.size : emptyFloor;
    this.clear();
    camera.follow(scene?.me?.at ?? camera.centre, size, seconds);
    const jolt = () => (this.still.matches ? 0 : (Math.random() - 0.5) * 2 * (scene?.effects.shake ?? 0));

    pen.save();
    pen.translate(camera.width / 2 + jolt(), camera.height / 2 + jolt());
    pen.scale(camera.scale, camera.scale);
    pen.translate(-camera.centre.x, -camera.centre.y);
    figures.floor(pen, size);
    const living = [...(scene?.bodies.values() ?? [])].filter((body) => body.entity.fields.health > 0);
    if (scene) this.world(scene, living);
    pen.restore();

    if (!scene) return;
    this.pain(scene.effects.pain);
    if (camera.width >= widthForMap) this.map(scene, living, size);
    for (const { from, tilt } of sticks) {
      disc(pen, from.x, from.y, stickReach, "#ffffff12");
      arc(pen, from.x, from.y, stickReach, "#ffffff40", 2);
      disc(pen, from.x + tilt.x * stickReach, from.y + tilt.y * stickReach, stickReach / 2, "#ffffff66");
    }
  }

  private clear(): void {
    const { pen, camera, canvas } = this;
    const density = Math.min(devicePixelRatio, mostDensity);
    camera.width = canvas.clientWidth;
    camera.height = canvas.clientHeight;
    const width = Math.round(camera.width * density);
    const height = Math.round(camera.height * density);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    pen.setTransform(density, 0, 0, density, 0, 0);
    pen.lineCap = pen.lineJoin = "round";
    pen.textAlign = "center";
    pen.fillStyle = "#090c1a";
    pen.fillRect(0, 0, camera.width, camera.height);
  }

  private world(scene: Scene, living: Body[]): void {
    const { pen, camera } = this;
    const { mirror } = scene.client;
    const time = scene.client.serverTime();
    scene.effects.draw(pen, true);
    for (const body of living) figures.wake(pen, body);
    for (const pickup of mirror.all(arena.Pickup)) figures.pickup(pen, pickup.fields, time);
    for (const pillar of mirror.all(arena.Pillar)) figures.pillar(pen, pillar.fields, camera.centre);
    for (const streak of scene.streaks.values()) figures.streak(pen, streak);
    for (const body of living) figures.fighter(pen, body, time);
    for (const body of living) figures.tag(pen, body, scene.round?.full_health ?? 1, camera.scale);
    scene.effects.draw(pen, false);
  }

  private pain(strength: number): void {
    if (strength < 0.05) return;
    const { pen } = this;
    const { width, height } = this.camera;
    const edge = pen.createRadialGradient(width / 2, height / 2, Math.min(width, height) / 2, width / 2, height / 2, Math.hypot(width, height) / 2);
    edge.addColorStop(0, "#ff305800");
    edge.addColorStop(1, `rgb(255 48 88 / ${0.35 * strength})`);
    pen.fillStyle = edge;
    pen.fillRect(0, 0, width, height);
  }

  private map(scene: Scene, living: Body[], size: Vec2): void {
    const { pen, camera } = this;
    const scale = mapPixels / Math.max(size.x, size.y);
    pen.save();
    pen.translate(camera.width - size.x * scale - 14, camera.height - size.y * scale - 14);
    pen.beginPath();
    pen.roundRect(0, 0, size.x * scale, size.y * scale, 10);
    pen.fillStyle = "#0b1024f0";
    pen.fill();
    pen.strokeStyle = "#ffffff1f";
    pen.lineWidth = 1;
    pen.stroke();
    for (const { fields } of scene.client.mirror.all(arena.Pillar)) {
      disc(pen, fields.position.x * scale, fields.position.y * scale, fields.radius * scale, "#2b356e");
    }
    for (const body of living) disc(pen, body.at.x * scale, body.at.y * scale, body === scene.me ? 3.5 : 2.5, body.colour);
    pen.restore();
  }
}
