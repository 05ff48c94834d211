import { clock } from "./format";
import { address, type Page, type View, type Visit } from "./page";
import { notice } from "./parts/basics";
import { loadCluster } from "./parts/nodes";
import { reason, Unreachable } from "./request";
import { h, type Child } from "./view";

/** The pause between one load's end and the next one's start. */
const refreshMs = 1000;

export type Status = "Loading" | "Live" | "Held" | "Failing" | "Offline";

function textIsSelected(): boolean {
  const selection = getSelection();
  // Some browsers report what is selected in a field too, and a refresh leaves that alone.
  return selection !== null && !selection.isCollapsed && selection.toString() !== "";
}

/** Keeps one page loaded and drawn until the operator leaves it. */
export class Live implements Visit {
  private readonly leaving = new AbortController();
  readonly signal = this.leaving.signal;
  private readonly load: () => Promise<View>;
  private loaded: View | undefined;
  private loadedAt = 0;
  private failure: unknown;
  /** The page as last described. It is kept while text is selected. */
  private shown: Child;
  private held = false;
  /** Counts loads, so that a slow answer cannot replace a newer one. */
  private turn = 0;
  private timer = 0;

  constructor(
    readonly page: Page,
    private readonly params: URLSearchParams,
    private readonly paint: () => void,
  ) {
    this.load = page.open(this);
    document.addEventListener("visibilitychange", () => this.poll(), { signal: this.signal });
    addEventListener("resize", () => this.update(), { signal: this.signal });
    this.poll();
  }

  leave(): void {
    this.leaving.abort();
    clearTimeout(this.timer);
  }

  param(name: string): string {
    return this.params.get(name) ?? "";
  }

  /** The page's address with some parameters changed. */
  address(changes: Record<string, string>): string {
    return address(this.page.path, { ...Object.fromEntries(this.params), ...changes });
  }

  set(changes: Record<string, string>): void {
    for (const [name, value] of Object.entries({ from: "", ...changes })) {
      if (value) this.params.set(name, value);
      else this.params.delete(name);
    }
    history.replaceState(null, "", address(this.page.path, this.params));
    this.redraw();
    this.refresh();
  }

  redraw(): void {
    if (this.signal.aborted) return;
    this.held = false;
    this.shown = this.loaded?.();
    this.paint();
  }

  update(): void {
    if (!this.shown || !textIsSelected()) return this.redraw();
    this.held = true;
    this.paint();
  }

  refresh(): void {
    void this.reload(() => this.redraw());
  }

  private poll(): void {
    // A tab that nobody is looking at costs the server nothing.
    if (!document.hidden) void this.reload(() => this.update());
  }

  private async reload(show: () => void): Promise<void> {
    if (this.signal.aborted) return;
    clearTimeout(this.timer);
    const turn = ++this.turn;
    const [outcome] = await Promise.allSettled([this.load(), loadCluster()]);
    if (turn !== this.turn || this.signal.aborted) return;
    if (outcome.status === "fulfilled") [this.loaded, this.loadedAt, this.failure] = [outcome.value, Date.now(), undefined];
    else this.failure = outcome.reason;
    this.timer = setTimeout(() => this.poll(), refreshMs);
    show();
  }

  status(): Status {
    if (this.failure) return this.failure instanceof Unreachable ? "Offline" : "Failing";
    if (!this.loaded) return "Loading";
    return this.held ? "Held" : "Live";
  }

  view(): Child {
    const age = this.loaded ? ` What you see is from ${clock(this.loadedAt)}.` : "";
    return [
      this.failure !== undefined && notice("bad", h("strong", {}, reason(this.failure)), ` Trying again.${age}`),
      this.status() === "Loading" && h("p.empty", {}, "Loading…"),
      h("div.page", { key: this.page.path, class: this.failure ? "outdated" : undefined }, this.shown),
    ];
  }
}
