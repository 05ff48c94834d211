import type { Type } from "../api";
import { count, counted, fineClock, json, milliseconds } from "../format";
import type { Page, Visit } from "../page";
import { button, empty, form, name, notice, paramField, state } from "../parts/basics";
import { get, lines, reason, Refused, request } from "../request";
import { h, type Child } from "../view";

interface Call {
  plugin: string;
  listener: string;
  phase: string;
  outcome: string;
  error?: string;
  time_ms: number;
}

interface Message {
  time: string;
  type: string;
  room?: string;
  account?: string;
  origin: string;
  sender?: string;
  parent?: string;
  recipients?: number;
  data?: unknown;
  outcome: string;
  error?: string;
  calls?: Call[];
}

type Row = Message & { number: number };

/** Older rows are forgotten, so that a busy server cannot fill the browser. */
const keptRows = 200;
const drawEveryMs = 250;
/** More than this would not fit on a row anyway. */
const glimpseLength = 160;

const filters = ["type", "room", "account", "plugin"];

/** The stream from the server, and the last rows of it. */
class Feed {
  rows: Row[] = [];
  received = 0;
  dropped = 0;
  paused = false;
  following = false;
  problem = "";
  private stream: AbortController | undefined;

  constructor(private readonly visit: Visit) {
    visit.signal.addEventListener("abort", () => this.stop());
  }

  stop(): void {
    this.stream?.abort();
    [this.stream, this.following] = [undefined, false];
  }

  clear(): void {
    [this.rows, this.received, this.dropped] = [[], 0, 0];
  }

  /** Opens the stream, unless it is open or not wanted. */
  async follow(): Promise<void> {
    if (this.stream || this.paused || this.visit.signal.aborted) return;
    const { signal } = (this.stream = new AbortController());
    try {
      const query = Object.fromEntries(filters.map((filter) => [filter, this.visit.param(filter)]));
      const response = await request("GET", "trace", { query, signal });
      [this.following, this.problem] = [true, ""];
      for await (const line of lines<Message | { dropped: number }>(response)) {
        if (signal.aborted) return;
        if ("dropped" in line) this.dropped += line.dropped;
        else if (this.rows.push({ ...line, number: ++this.received }) > keptRows) this.rows.shift();
      }
    } catch (error) {
      // A stream that breaks is opened again by the next load, which also tells if the server has gone.
      if (error instanceof Refused) this.problem = reason(error);
    }
    if (!signal.aborted) this.stop();
  }
}

function call(call: Call): Child {
  const cost = h("span.hint", {}, !call.listener.startsWith(call.phase) && `${call.phase} · `, `${call.listener} · ${milliseconds(call.time_ms)}`);
  return h("li.badges", {}, state(call.outcome), h("strong", {}, call.plugin), cost, call.error && name(call.error));
}

/** Who sent it, and which account or clients it is for. */
function parties({ sender, origin, account, recipients }: Row): Child {
  const receiver = recipients !== undefined ? counted(recipients, "client") : account !== sender && account && name(account);
  return [name(sender ?? origin), receiver && [" → ", receiver]];
}

function story(row: Row): Child {
  return h(
    "div.story",
    {},
    h(
      "p.hint",
      {},
      `From the ${row.origin}`,
      row.sender && [" ", name(row.sender)],
      row.parent && `, because of ${row.parent}`,
      row.room && [", in ", name(row.room)],
      row.account && row.account !== row.sender && [", for ", name(row.account)],
      row.recipients !== undefined && `, for ${counted(row.recipients, "client")}`,
      ".",
    ),
    row.error && h("p", {}, name(row.error)),
    h("ol", {}, row.calls?.map(call)),
    h("pre", {}, row.data === undefined ? "The trace has no data for this message." : json(row.data, "")),
  );
}

function entry(row: Row, open: boolean, toggled: (open: boolean) => void): Child {
  return h(
    "details",
    { key: String(row.number), on: { toggle: (event) => toggled((event.target as HTMLDetailsElement).open) } },
    h(
      "summary",
      {},
      h("time", {}, fineClock(row.time)),
      h("strong", {}, row.type),
      h("span", {}, state(row.outcome)),
      h("span.parties", {}, parties(row)),
      h("code", {}, row.data !== undefined && json(row.data).slice(0, glimpseLength)),
    ),
    open && story(row),
  );
}

/** Whether new rows would push away what the operator is looking at. */
function reading(): boolean {
  const list = document.querySelector(".trace");
  return list !== null && (list.getBoundingClientRect().top < 0 || list.querySelector("[open], :focus-visible") !== null);
}

export const trace: Page = {
  path: "trace",
  title: "Trace",
  place: 80,
  perNode: true,
  icon: "M4 6h16M4 12h10M4 18h13",
  open(visit) {
    const feed = new Feed(visit);
    const opened = new Set<number>();
    let shown: Row[] = [];
    let types: Type[] | undefined;

    const timer = setInterval(() => document.hidden || visit.update(), drawEveryMs);
    visit.signal.addEventListener("abort", () => clearInterval(timer));

    const clear = () => {
      feed.clear();
      opened.clear();
      shown = [];
      visit.redraw();
    };
    const apply = (values: (name: string) => string) => {
      feed.stop();
      feed.paused = false;
      clear();
      visit.set(Object.fromEntries(filters.map((filter) => [filter, values(filter)])));
    };
    const togglePause = () => {
      feed.paused = !feed.paused;
      feed.stop();
      void feed.follow();
      visit.redraw();
    };
    const toggled = (row: Row) => (open: boolean) => {
      if (open) opened.add(row.number);
      else opened.delete(row.number);
      visit.redraw();
    };

    const view = () => {
      const held = shown.length > 0 && reading();
      if (!held) shown = [...feed.rows].reverse();
      const doing = feed.paused ? "Paused" : !feed.following ? "Connecting" : held ? "Held while you read" : "Following";
      const tally = [
        counted(feed.received, "message"),
        feed.received > keptRows && `, the last ${keptRows} kept`,
        feed.dropped > 0 && `, ${count(feed.dropped)} missed`,
      ];
      return [
        form(
          "tools",
          apply,
          paramField(visit, "type", "Types", { placeholder: "chat.Say, arena.*", list: "types" }),
          paramField(visit, "room", "Room", { placeholder: "Any" }),
          paramField(visit, "account", "Account", { placeholder: "Any" }),
          paramField(visit, "plugin", "Plugin", { placeholder: "Any" }),
          h("button", {}, "Apply"),
          h("datalist", { id: "types" }, types?.map((type) => h("option", { value: type.name }))),
        ),
        feed.problem !== "" && notice("bad", feed.problem),
        h(
          "section.card",
          {},
          h(
            "header",
            {},
            h("p.tally", {}, h("strong", {}, doing), h("span.hint", {}, tally)),
            h("div.actions", {}, button("Clear", clear), button(feed.paused ? "Resume" : "Pause", togglePause, "primary")),
          ),
          shown.length > 0
            ? h("div.trace", {}, shown.map((row) => entry(row, opened.has(row.number), toggled(row))))
            : empty(feed.paused ? "The trace is off." : "No message has matched yet. Ticks are left out unless you name thwonk.Tick."),
        ),
      ];
    };

    return async () => {
      types ??= await get<Type[]>("types");
      // A quiet stream looks like a dead one, so ask whether the server is there.
      await get("overview");
      void feed.follow();
      return view;
    };
  },
};
