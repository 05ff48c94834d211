// The rules of plugins/arena, with its default settings. The simulation runs on
// plain objects, and writes to the schema only what clients see.
import { Room } from "@colyseus/core";
import { StateView } from "@colyseus/schema";
import { Achievements } from "./achievements.js";
import { BLASTER, FIGHTER_RADIUS, Fighter, Pickup, Pillar, RAIL, SCATTER, Secrets, Shot, State, Steer, TICK_MS, guns, length, meets } from "./state.js";

const WIDTH = 1600, HEIGHT = 1000, MARGIN = 60, PILLARS = 12, PICKUPS = 6, SPOT_TRIES = 8;
const SPEED = 220, GRIP = 9, CREEP = 2, DASH_BOOST = 3.2, LONGEST_STEP = 0.1;
const HEALTH = 100, SCORE_LIMIT = 20, HIT_RADIUS = FIGHTER_RADIUS + 3, PICKUP_REACH = FIGHTER_RADIUS + 12;
const DASH_REST_MS = 1500, RESPAWN_MS = 2000, SAFE_MS = 1500, PICKUP_MS = 3000, ROUND_MS = 120_000, BREAK_MS = 6000;
const LOOT_HEALTH = 0, LOOT_SHIELD = 1, LOOT_SCATTER = 2, AMOUNTS = [50, 50, 10, 6];

// counts covers every room.
export const counts = { inputs: 0, ticks: 0 };

const between = (low, high) => low + Math.random() * (high - low);
const toEdge = (at, velocity, size) => (velocity < 0 ? at / -velocity : (size - at) / Math.max(velocity, 1));

function sanitize(steer) {
  counts.inputs++;
  const size = length(steer.moveX, steer.moveY);
  if (!(size <= 1)) {
    steer.moveX = steer.moveX / size || 0;
    steer.moveY = steer.moveY / size || 0;
  }
  if (!(Math.abs(steer.aim) <= Math.PI)) steer.aim = Math.atan2(Math.sin(steer.aim), Math.cos(steer.aim)) || 0;
}

export class Arena extends Room {
  state = new State({ round: 0, playing: false, ends: 0 });
  // Each tick ends with its patch.
  patchRate = null;
  inputs = this.defineInput(Steer, { bufferMaxSize: 0, sanitize });

  players = [];
  living = [];
  pillars = [];
  flights = [];
  pickups = new Map();
  kills = [];
  lastKey = 0;
  nextPickup = 0;
  hadFirstBlood = false;

  onCreate() {
    this.setTimestep((milliseconds) => {
      this.tick(Date.now(), milliseconds / 1000);
      this.broadcastPatch();
      if (this.kills.length > 0) this.broadcast("kills", this.kills.splice(0));
      counts.ticks++;
    }, TICK_MS);
  }

  onJoin(client, { account }) {
    const fighter = new Fighter({ x: 0, y: 0, vx: 0, vy: 0, aim: 0, health: 0, shield: 0, weapon: BLASTER, safe: false, score: 0, kills: 0, deaths: 0, streak: 0, account });
    const secrets = new Secrets({ ammo: 0, nextDash: 0, nextSpawn: 0, points: 0, unlocks: 0 });
    this.state.fighters.set(client.sessionId, fighter);
    this.state.secrets.set(client.sessionId, secrets);
    client.view = new StateView();
    client.view.add(secrets);
    this.players.push({
      client, account, fighter, secrets, input: this.inputs.get(client.sessionId), achievements: new Achievements(client, account, secrets),
      x: 0, y: 0, vx: 0, vy: 0, aim: 0, firing: false, nextShot: 0, safeUntil: 0,
    });
  }

  onLeave(client) {
    this.players = this.players.filter((p) => p.client !== client);
    this.state.fighters.delete(client.sessionId);
    this.state.secrets.delete(client.sessionId);
  }

  tick(now, seconds) {
    const { state, living } = this;
    living.length = 0;
    if (now >= state.ends) {
      if (state.playing) this.endRound(now);
      else if (this.players.length > 0) this.startRound(now);
      return;
    }
    if (!state.playing) return;
    const due = [];
    for (const p of this.players) {
      if (p.fighter.health > 0) {
        this.move(p, now, Math.min(seconds, LONGEST_STEP));
        living.push(p);
      } else if (now >= p.secrets.nextSpawn) due.push(p);
    }
    const hits = this.flyShots(now, seconds);
    for (const p of living) if (p.firing && now >= p.nextShot) this.shoot(p, now);
    for (const { flight, victim } of hits) this.damage(flight, victim, now);
    this.tendPickups(now);
    for (const p of due) this.spawn(p, now);
  }

  move(p, now, seconds) {
    const { fighter } = p, steer = p.input.latest;
    const wantX = (steer?.moveX ?? 0) * SPEED, wantY = (steer?.moveY ?? 0) * SPEED, coasting = wantX === 0 && wantY === 0;
    let { vx, vy } = p;
    if (coasting && length(vx, vy) < CREEP) {
      vx = vy = 0;
    } else if (!coasting && steer.dash && now >= p.secrets.nextDash) {
      vx = wantX * DASH_BOOST;
      vy = wantY * DASH_BOOST;
      p.secrets.nextDash = now + DASH_REST_MS;
    } else {
      vx += (wantX - vx) * GRIP * seconds;
      vy += (wantY - vy) * GRIP * seconds;
    }
    let x = p.x + vx * seconds, y = p.y + vy * seconds;
    for (const pillar of this.pillars) {
      const reach = pillar.radius + FIGHTER_RADIUS, dx = x - pillar.x, dy = y - pillar.y;
      if (dx * dx + dy * dy >= reach * reach) continue;
      const distance = length(dx, dy), outX = distance ? dx / distance : 1, outY = distance ? dy / distance : 0;
      const push = Math.max(0, -vx * outX - vy * outY);
      x = pillar.x + outX * reach;
      y = pillar.y + outY * reach;
      vx += outX * push;
      vy += outY * push;
    }
    fighter.x = p.x = Math.min(Math.max(x, FIGHTER_RADIUS), WIDTH - FIGHTER_RADIUS);
    fighter.y = p.y = Math.min(Math.max(y, FIGHTER_RADIUS), HEIGHT - FIGHTER_RADIUS);
    fighter.vx = p.vx = p.x === x ? vx : 0;
    fighter.vy = p.vy = p.y === y ? vy : 0;
    fighter.aim = p.aim = steer?.aim ?? 0;
    p.firing = steer?.fire ?? false;
    if (now >= p.safeUntil) fighter.safe = false;
  }

  shoot(p, now) {
    const { fighter, secrets, x, y } = p, { weapon } = fighter, gun = guns[weapon];
    p.nextShot = now + gun.reloadMS;
    fighter.safe = false;
    if (weapon !== BLASTER && --secrets.ammo === 0) fighter.weapon = BLASTER;
    for (let i = 0; i < gun.pellets; i++) {
      const angle = p.aim + between(-gun.spread, gun.spread), vx = Math.cos(angle) * gun.speed, vy = Math.sin(angle) * gun.speed;
      let life = Math.min(gun.range / gun.speed, toEdge(x, vx, WIDTH), toEdge(y, vy, HEIGHT));
      for (const pillar of this.pillars) life = meets(pillar, pillar.radius, x, y, vx, vy, life);
      const key = String(++this.lastKey);
      this.state.shots.set(key, new Shot({ x, y, vx, vy, fired: now, life, weapon, shooter: p.client.sessionId }));
      this.flights.push({ key, x, y, vx, vy, fired: now, life, weapon, shooter: p });
    }
  }

  flyShots(now, seconds) {
    const hits = [];
    this.flights = this.flights.filter((flight) => {
      const age = (now - flight.fired) / 1000, since = Math.min(Math.max(0, age - seconds), flight.life);
      const victim = this.firstHit(flight, flight.x + flight.vx * since, flight.y + flight.vy * since, Math.min(age, flight.life) - since);
      if (victim) hits.push({ flight, victim });
      else if (age < flight.life) return true;
      this.state.shots.delete(flight.key);
      return false;
    });
    return hits;
  }

  firstHit({ vx, vy, shooter }, x, y, seconds) {
    const middleX = x + (vx * seconds) / 2, middleY = y + (vy * seconds) / 2, reach = length(middleX - x, middleY - y) + HIT_RADIUS;
    let victim;
    for (const p of this.living) {
      const dx = p.x - middleX, dy = p.y - middleY;
      if (dx * dx + dy * dy >= reach * reach || p === shooter) continue;
      const when = meets(p, HIT_RADIUS, x, y, vx, vy, seconds);
      if (when < seconds) {
        victim = p;
        seconds = when;
      }
    }
    return victim;
  }

  damage({ shooter, weapon }, victim, now) {
    const { fighter } = victim, amount = guns[weapon].damage;
    if (fighter.health === 0 || fighter.safe) return;
    const absorbed = Math.min(amount, fighter.shield);
    fighter.shield -= absorbed;
    fighter.health = Math.max(0, fighter.health - (amount - absorbed));
    shooter.client.send("damage", { attacker: shooter.account, victim: victim.account, amount, weapon });
    if (fighter.health === 0) this.kill(shooter, victim, weapon, now);
  }

  kill(killer, victim, weapon, now) {
    const { fighter } = victim;
    this.kills.push({ killer: killer.account, victim: victim.account, weapon, round: this.state.round, ended: fighter.streak });
    fighter.vx = fighter.vy = victim.vx = victim.vy = fighter.streak = 0;
    fighter.deaths++;
    victim.secrets.nextSpawn = now + RESPAWN_MS;
    killer.fighter.kills++;
    if (killer.fighter.health > 0) killer.fighter.streak++;
    if (++killer.fighter.score >= SCORE_LIMIT) this.state.ends = now;
    killer.achievements.killed(weapon, !this.hadFirstBlood, now);
    victim.achievements.died();
    this.hadFirstBlood = true;
  }

  tendPickups(now) {
    const lying = this.pickups.size;
    for (const [key, { x, y, loot }] of this.pickups) {
      const p = this.living.find((p) => (p.x - x) ** 2 + (p.y - y) ** 2 < PICKUP_REACH ** 2 && p.fighter.health > 0);
      if (!p) continue;
      this.pickups.delete(key);
      this.state.pickups.delete(key);
      const { fighter } = p, amount = AMOUNTS[loot];
      if (loot === LOOT_HEALTH) fighter.health = Math.min(fighter.health + amount, HEALTH);
      else if (loot === LOOT_SHIELD) fighter.shield = Math.min(fighter.shield + amount, HEALTH);
      else {
        fighter.weapon = loot === LOOT_SCATTER ? SCATTER : RAIL;
        p.secrets.ammo = amount;
      }
      p.client.send("collect", { account: p.account, pickup: key, loot, amount });
    }
    if (now >= this.nextPickup) {
      this.nextPickup = now + PICKUP_MS;
      if (lying < PICKUPS) this.layPickup();
    }
  }

  layPickup() {
    const key = String(++this.lastKey), pickup = { ...this.freeSpot(), loot: Math.floor(Math.random() * AMOUNTS.length) };
    this.pickups.set(key, pickup);
    this.state.pickups.set(key, new Pickup(pickup));
  }

  spawn(p, now) {
    const { fighter } = p, { x, y } = this.freeSpot();
    fighter.x = p.x = x;
    fighter.y = p.y = y;
    fighter.health = HEALTH;
    fighter.shield = p.secrets.ammo = 0;
    fighter.weapon = BLASTER;
    fighter.safe = true;
    p.safeUntil = now + SAFE_MS;
  }

  freeSpot() {
    let best, most = -Infinity;
    for (let i = 0; i < SPOT_TRIES; i++) {
      const x = between(MARGIN, WIDTH - MARGIN), y = between(MARGIN, HEIGHT - MARGIN);
      let room = WIDTH + HEIGHT;
      for (const pillar of this.pillars) room = Math.min(room, length(x - pillar.x, y - pillar.y) - pillar.radius);
      for (const p of this.living) room = Math.min(room, length(x - p.x, y - p.y));
      if (room > most) {
        best = { x, y };
        most = room;
      }
    }
    return best;
  }

  startRound(now) {
    const { state } = this;
    state.assign({ round: state.round + 1, playing: true, ends: now + ROUND_MS, width: WIDTH, height: HEIGHT, scoreLimit: SCORE_LIMIT, fullHealth: HEALTH, winner: "" });
    this.pillars = [];
    state.pillars.clear();
    for (let i = 0; i < PILLARS; i++) {
      const { x, y } = this.freeSpot();
      this.pillars.push({ x, y, radius: between(28, 64) });
      state.pillars.push(new Pillar(this.pillars[i]));
    }
    this.pickups.clear();
    state.pickups.clear();
    for (let i = 0; i < PICKUPS; i++) this.layPickup();
    for (const { fighter, secrets } of this.players) fighter.health = fighter.score = fighter.kills = fighter.deaths = fighter.streak = secrets.nextSpawn = 0;
    this.hadFirstBlood = false;
    this.broadcast("roundStart", { round: state.round });
  }

  endRound(now) {
    const result = { round: this.state.round, winner: "", score: 0 };
    for (const p of this.players) {
      const { score } = p.fighter;
      p.fighter.vx = p.fighter.vy = p.vx = p.vy = 0;
      if (score >= result.score) Object.assign(result, { winner: score > result.score ? p.account : "", score });
    }
    this.flights = [];
    this.state.shots.clear();
    this.state.assign({ playing: false, ends: now + BREAK_MS, winner: result.winner });
    this.broadcast("roundOver", result);
  }
}
