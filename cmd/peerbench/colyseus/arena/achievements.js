// The five achievements of arena_achievements.toml, written out by hand. Unlike
// Thwonk, it shows progress before that is stored, and stores it once a second.
import { DatabaseSync } from "node:sqlite";
import { Progress, RAIL } from "./state.js";

const SAVE_MS = 1000, DAY_SECONDS = 86_400;

const tiersOf = {
  centurion: [{ goal: 100, title: "Centurion", points: 50 }],
  railgunner: [{ goal: 5, title: "Marksman", points: 5 }, { goal: 25, title: "Sniper", points: 20 }],
  rampage: [{ goal: 5, title: "Rampage", points: 0 }],
  "first-blood": [{ goal: 1, title: "First blood", points: 0 }],
  legend: [{ goal: 3, title: "Legend", points: 0 }],
};
const partsOfLegend = ["centurion", "railgunner", "first-blood"];

const unsaved = new Set();
let load;

export function openStore(path) {
  const db = new DatabaseSync(path);
  db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS achievements (account TEXT PRIMARY KEY, saved TEXT) WITHOUT ROWID");
  load = db.prepare("SELECT saved FROM achievements WHERE account = ?");
  const save = db.prepare("INSERT OR REPLACE INTO achievements VALUES (?, ?)");
  setInterval(() => {
    db.exec("BEGIN");
    for (const { account, secrets: { points, unlocks, progress } } of unsaved) save.run(account, JSON.stringify({ points, unlocks, progress }));
    db.exec("COMMIT");
    unsaved.clear();
  }, SAVE_MS);
}

// Achievements is one account's.
export class Achievements {
  constructor(client, account, secrets) {
    Object.assign(this, { client, account, secrets });
    const { progress = {}, ...score } = JSON.parse(load.get(account)?.saved ?? "{}");
    secrets.assign(score);
    for (const id in progress) secrets.progress.set(id, new Progress(progress[id]));
  }

  killed(weapon, first, now) {
    this.count("centurion");
    if (weapon === RAIL) this.count("railgunner");
    if (first) this.count("first-blood");
    this.count("rampage", (Math.floor(now / 1000 / DAY_SECONDS) + 1) * DAY_SECONDS);
  }

  died() {
    const rampage = this.secrets.progress.get("rampage");
    if (rampage?.tier === 0 && rampage.value > 0) {
      rampage.value = 0;
      unsaved.add(this);
    }
  }

  count(id, ends = 0) {
    const { secrets } = this, tiers = tiersOf[id];
    let progress = secrets.progress.get(id);
    if (progress?.ends !== ends) secrets.progress.set(id, (progress = new Progress({ value: 0, goal: tiers[0].goal, tier: 0, tiers: tiers.length, ends })));
    if (progress.tier === tiers.length) return;
    unsaved.add(this);
    if (++progress.value < progress.goal) return;
    const { title, points } = tiers[progress.tier++];
    secrets.points += points;
    secrets.unlocks++;
    this.client.send("unlocked", { account: this.account, achievement: id, title, tier: progress.tier, tiers: tiers.length, points, total: secrets.points });
    if (progress.tier < tiers.length) progress.goal = tiers[progress.tier].goal;
    else if (partsOfLegend.includes(id)) this.count("legend");
  }
}
