// Shapes that the painters share.

export type Pen = CanvasRenderingContext2D;

export const turn = 2 * Math.PI;
export const font = '-apple-system, "Segoe UI", Roboto, Inter, "Helvetica Neue", Arial, sans-serif';

export function penOf(canvas: HTMLCanvasElement, alpha: boolean): Pen {
  const pen = canvas.getContext("2d", { alpha });
  if (!pen) throw new Error("this browser cannot draw on a canvas");
  return pen;
}

export function disc(pen: Pen, x: number, y: number, radius: number, colour: string | CanvasGradient): void {
  pen.beginPath();
  pen.arc(x, y, radius, 0, turn);
  pen.fillStyle = colour;
  pen.fill();
}

export function arc(pen: Pen, x: number, y: number, radius: number, colour: string, width: number, from = 0, to = turn): void {
  pen.beginPath();
  pen.arc(x, y, radius, from, to);
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.stroke();
}

export function line(pen: Pen, x: number, y: number, toX: number, toY: number, colour: string | CanvasGradient, width: number): void {
  pen.beginPath();
  pen.moveTo(x, y);
  pen.lineTo(toX, toY);
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.stroke();
}

export function label(pen: Pen, text: string, x: number, y: number, size: number, colour: string): void {
  pen.font = `700 ${size}px ${font}`;
  pen.strokeStyle = "#090c1acc";
  pen.lineWidth = size / 4;
  pen.strokeText(text, x, y);
  pen.fillStyle = colour;
  pen.fillText(text, x, y);
}

const glowPixels = 128;
const glows = new Map<string, HTMLCanvasElement>();

/** Stamps a soft light of a #rrggbb colour. A canvas's own blur would be far slower. */
export function glow(pen: Pen, x: number, y: number, radius: number, colour: string, strength: number): void {
  let stamp = glows.get(colour);
  if (!stamp) {
    stamp = document.createElement("canvas");
    stamp.width = stamp.height = glowPixels;
    const middle = glowPixels / 2;
    const own = penOf(stamp, true);
    const fade = own.createRadialGradient(middle, middle, 0, middle, middle, middle);
    fade.addColorStop(0, colour);
    fade.addColorStop(0.3, `${colour}66`);
    fade.addColorStop(0.65, `${colour}18`);
    fade.addColorStop(1, `${colour}00`);
    disc(own, middle, middle, middle, fade);
    glows.set(colour, stamp);
  }
  const before = pen.globalAlpha;
  pen.globalAlpha = before * strength;
  pen.globalCompositeOperation = "lighter";
  pen.drawImage(stamp, x - radius, y - radius, 2 * radius, 2 * radius);
  pen.globalCompositeOperation = "source-over";
  pen.globalAlpha = before;
}
