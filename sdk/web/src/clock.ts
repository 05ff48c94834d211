/** How many pings the estimates draw on. They come a second apart. */
const SAMPLES = 16;
/** An estimate that is further out than this is replaced at once. */
const MAX_SLEW_MS = 100;
/** Otherwise it is corrected at this rate, so that time never runs backwards. */
const SLEW_RATE = 0.05;
const ROUND_TRIP_GAIN = 1 / 4;

function remember(samples: number[], sample: number): void {
  if (samples.push(sample) > SAMPLES) samples.shift();
}

/** Estimates the server's clock and the round trip. Local times are those of performance.now(). */
export class Clock {
  roundTripMs = 0;
  private readonly trips: number[] = [];
  /** How far each ping's time was ahead of its arrival. The highest was the least delayed. */
  private readonly leads: number[] = [];
  private offset = performance.timeOrigin;
  private target = this.offset;
  private since = 0;

  serverTime(nowMs: number): number {
    const most = (nowMs - this.since) * SLEW_RATE;
    return nowMs + this.offset + Math.min(Math.max(this.target - this.offset, -most), most);
  }

  heardTime(serverMs: number, nowMs: number): void {
    remember(this.leads, serverMs - nowMs);
    this.aim(nowMs);
  }

  heardEcho(sentMs: number, nowMs: number): void {
    remember(this.trips, nowMs - sentMs);
    this.roundTripMs += (nowMs - sentMs - this.roundTripMs) * (this.trips.length === 1 ? 1 : ROUND_TRIP_GAIN);
    if (this.leads.length > 0) this.aim(nowMs);
  }

  private aim(nowMs: number): void {
    [this.offset, this.since] = [this.serverTime(nowMs) - nowMs, nowMs];
    this.target = Math.max(...this.leads) + (this.trips.length > 0 ? Math.min(...this.trips) / 2 : 0);
    if (Math.abs(this.target - this.offset) > MAX_SLEW_MS) this.offset = this.target;
  }
}
