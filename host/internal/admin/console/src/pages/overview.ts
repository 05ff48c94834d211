import type { Plugin } from "../api";
import { bytes, count, counted, date, milliseconds, percent, rate, span } from "../format";
import { address, type Page } from "../page";
import { card, facts, link, notice } from "../parts/basics";
import { Chart, type Plot } from "../parts/chart";
import { get } from "../request";
import { h, type Child } from "../view";

interface Overview {
  version: string;
  started: string;
  uptime_ms: number;
  url: string;
  ready: boolean;
  problem?: string;
  workers: number;
  tick_rate: number;
  plugins: number;
  rooms: number;
  players: number;
  cluster?: { nodes: string[]; rooms: number; players: number };
}

interface Sample {
  number: number;
  time: string;
  tick_p50_ms: number;
  tick_p99_ms: number;
  busy: number;
  messages: number;
  faults: number;
  bytes_in: number;
  bytes_out: number;
  players: number;
  rooms: number;
}

/** Ten minutes, as the server keeps. */
const keptSamples = 600;

function plots(budgetMs: number): Plot<Sample>[] {
  return [
    {
      title: "Tick time",
      note: `The budget is ${milliseconds(budgetMs)}`,
      format: milliseconds,
      floor: 0.1,
      lines: [
        { label: "99th percentile", value: (s) => s.tick_p99_ms },
        { label: "Median", value: (s) => s.tick_p50_ms },
      ],
    },
    {
      title: "Traffic",
      format: (n) => `${bytes(n)}/s`,
      floor: 1000,
      lines: [
        { label: "Out", value: (s) => s.bytes_out },
        { label: "In", value: (s) => s.bytes_in },
      ],
    },
    {
      title: "Messages",
      format: rate,
      floor: 10,
      lines: [
        { label: "Dispatched", value: (s) => s.messages },
        { label: "Faults", value: (s) => s.faults },
      ],
    },
    {
      title: "Population",
      format: count,
      floor: 2,
      lines: [
        { label: "Players", value: (s) => s.players },
        { label: "Rooms", value: (s) => s.rooms },
      ],
    },
  ];
}

function trouble(plugin: Plugin): string | false {
  if (plugin.state === "unused") return false;
  if (plugin.state !== "running") return `is ${plugin.state}`;
  if (plugin.paused) return "is paused";
  return plugin.faults > 0 && `has had ${counted(plugin.faults, "fault")}`;
}

/** More troubled plugins than this are only counted. */
const namedTroubles = 4;

function health(server: Overview, plugins: Plugin[]): Child {
  const troubled = plugins.filter(trouble);
  const named = troubled
    .slice(0, namedTroubles)
    .map((plugin) => [" ", link("plugins", { file: plugin.file }, plugin.name || plugin.file), ` ${trouble(plugin)}.`]);
  const others = troubled.length > namedTroubles && [" ", link("plugins", {}, `And ${troubled.length - namedTroubles} more.`)];
  if (!server.ready) return notice("bad", h("strong", {}, "Not ready."), ` ${server.problem}`, named, others);
  if (troubled.length > 0) return notice("warn", h("strong", {}, "Serving, but look at this."), named, others);
  return notice("good", h("strong", {}, "Healthy."), " The server is ready, and no plugin is in trouble.");
}

function tile(label: string, value: string, path?: string): Child {
  return h(path ? "a.card.tile" : "div.card.tile", { href: path && address(path) }, h("span", {}, label), h("strong", {}, value));
}

export const overview: Page = {
  path: "overview",
  title: "Overview",
  place: 10,
  perNode: true,
  icon: "M3 12h4l3-8 4 16 3-8h4",
  open(visit) {
    const charts: Chart<Sample>[] = [];
    let kept: Sample[] = [];
    return async () => {
      const earlier = kept;
      const [server, plugins, history] = await Promise.all([
        get<Overview>("overview"),
        get<Plugin[]>("plugins"),
        get<{ tick_budget_ms: number; samples: Sample[] }>("history", { after: earlier.at(-1)?.number }),
      ]);
      const samples = (kept = [...earlier, ...history.samples].slice(-keptSamples));
      const latest = samples.at(-1);
      const everywhere = server.cluster ? ` on ${counted(server.cluster.nodes.length, "node")}` : "";
      return () => [
        health(server, plugins),
        h(
          "div.tiles",
          {},
          tile(`Players${everywhere}`, count((server.cluster ?? server).players), "players"),
          tile(`Rooms${everywhere}`, count((server.cluster ?? server).rooms), "rooms"),
          tile("Plugins", count(server.plugins), "plugins"),
          tile("Busiest worker", latest ? percent(latest.busy) : "–"),
        ),
        h(
          "div.columns",
          {},
          plots(history.tick_budget_ms).map((plot, i) => (charts[i] ??= new Chart(() => visit.redraw())).view(plot, samples)),
        ),
        card(
          "Server",
          facts(
            ["Version", server.version],
            ["Up for", h("span", { title: `Since ${date(server.started)}` }, span(server.uptime_ms / 1000))],
            ["Workers", count(server.workers)],
            ["Tick rate", rate(server.tick_rate)],
          ),
          Boolean(server.url) && h("p.hint", {}, "Clients connect to ", h("code", {}, server.url)),
        ),
      ];
    };
  },
};
