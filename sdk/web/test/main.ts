import * as cluster from "./cluster.js";
import * as links from "./links.js";
import * as play from "./play.js";
import * as vectors from "./vectors.js";

export { bench } from "./bench.js";

const { clients, join: _, ...games } = play;
const tests: Record<string, () => Promise<void>> = { ...vectors, ...links, ...games, ...cluster };

export const names = Object.keys(tests);

/** Less than the Go side's patience, so that a test that hangs fails alone. */
const PATIENCE_MS = 80_000;

/** Returns why a test failed, or nothing. */
export async function run(name: string): Promise<string> {
  try {
    await Promise.race([tests[name]!(), new Promise((_, reject) => setTimeout(reject, PATIENCE_MS, "it hangs"))]);
    return "";
  } catch (thrown) {
    return thrown instanceof Error ? (thrown.stack ?? thrown.message) : String(thrown);
  } finally {
    await Promise.all(clients.splice(0).map((client) => client.close()));
  }
}
