// The decisions of plugins/arena/bot.
import { guns, length, meets } from "./state.js";

const TURNS_PER_WHIM = 20, SHAKINESS = 0.16, DETOUR = 180, CLEARANCE = 50;

// see copies what a bot knows of its room. Bots in one room can share it.
export function see({ width, height, fullHealth, fighters, pickups, pillars }) {
  return {
    width, height, fullHealth,
    fighters: Array.from(fighters.values(), ({ account, x, y, vx, vy, aim, health, safe, weapon }) => ({ account, x, y, vx, vy, aim, health, safe, weapon })),
    pickups: Array.from(pickups.values(), ({ x, y }) => ({ x, y })),
    pillars: pillars.map(({ x, y, radius }) => ({ x, y, radius })),
  };
}

function unit(x, y) {
  const size = length(x, y);
  return size ? { x: x / size, y: y / size } : { x: 1, y: 0 };
}

// avoid turns a way aside, along a pillar that it would run into.
function avoid(view, from, way) {
  const pillar = view.pillars.find((p) => meets(p, p.radius, from.x, from.y, way.x, way.y, CLEARANCE) < CLEARANCE);
  if (!pillar) return way;
  const aside = unit(from.y - pillar.y, pillar.x - from.x);
  return aside.x * way.x + aside.y * way.y < 0 ? { x: -aside.x, y: -aside.y } : aside;
}

export class Bot {
  side = 1;
  slip = 0;

  constructor(account) {
    this.account = account;
  }

  // steer fills in the controls for one turn.
  steer(view, out) {
    const me = view.fighters.find((f) => f.account === this.account);
    out.fire = out.dash = false;
    if (!me?.health) {
      out.moveX = out.moveY = out.aim = 0;
      return;
    }
    let foe, distance = view.width + view.height;
    for (const f of view.fighters) {
      const d = length(f.x - me.x, f.y - me.y);
      if (f !== me && f.health > 0 && !f.safe && d < distance) {
        foe = f;
        distance = d;
      }
    }
    if (Math.random() * TURNS_PER_WHIM < 1) {
      this.side = Math.random() < 0.5 ? -1 : 1;
      this.slip = (Math.random() * 2 - 1) * SHAKINESS;
      out.dash = Math.random() < 0.5;
    }

    let way = { x: view.width / 2 - me.x, y: view.height / 2 - me.y };
    out.aim = me.aim;
    if (foe) {
      const gun = guns[me.weapon], lead = distance / gun.speed, x = foe.x + foe.vx * lead - me.x, y = foe.y + foe.vy * lead - me.y;
      out.aim = Math.atan2(y, x) + this.slip;
      out.fire = distance < gun.range && !view.pillars.some((p) => meets(p, p.radius, me.x, me.y, x, y, 1) < 1);
      way = unit(x, y);
      if (out.fire) {
        const drift = (distance / gun.range) * 4 - 2;
        way = { x: -way.y * this.side + way.x * drift, y: way.x * this.side + way.y * drift };
      }
    }
    let reach = !foe || me.health < view.fullHealth / 2 ? 3 * DETOUR : DETOUR;
    for (const pickup of view.pickups) {
      const x = pickup.x - me.x, y = pickup.y - me.y;
      if (length(x, y) < reach) {
        way = { x, y };
        reach = length(x, y);
      }
    }
    ({ x: out.moveX, y: out.moveY } = avoid(view, me, unit(way.x, way.y)));
  }
}
