import type { Plugin } from "../api";
import { cluster } from "../cluster";
import { count, date, matches, memory, milliseconds } from "../format";
import type { Page, View, Visit } from "../page";
import { button, card, empty, facts, field, filter, link, name, notice, state } from "../parts/basics";
import { ask } from "../parts/dialog";
import { figure, Table } from "../parts/table";
import { find, get, request } from "../request";
import { h, type Child } from "../view";

interface Listener {
  name: string;
  type: string;
  phase: string;
  optional: boolean;
  state: string;
  calls: number;
  time_ms: number;
  faults: number;
}

interface Fault {
  time: string;
  version: string;
  listener: string;
  type: string;
  room?: string;
  account?: string;
  error: string;
  trace?: string;
}

interface Detail extends Plugin {
  listeners: Listener[];
  last_faults: Fault[];
}

const route = (file: string): string => `plugins/${encodeURIComponent(file)}`;
const title = (plugin: Plugin): string => plugin.name || plugin.file;
const faultCount = (n: number): Child => h("span", { class: n > 0 ? "alarming" : undefined }, count(n));

function states(plugin: Plugin): Child {
  const onlyPaused = plugin.paused && plugin.state === "running";
  return h("span.badges", {}, !onlyPaused && state(plugin.state), plugin.paused && state("paused"));
}

/** Uploads a file under its own name, or in place of the given one. */
function upload(visit: Visit, replaced?: string): void {
  let file: File | undefined;
  const change = (event: Event) => (file = (event.target as HTMLInputElement).files?.[0]);
  const effect = replaced ? `It replaces ${replaced}.` : "It replaces any file of the same name.";
  ask(visit, {
    title: replaced ? "Upload a new version" : "Upload a plugin",
    verb: "Upload",
    body: [
      h("p", {}, `${cluster.node ? "Every node" : "The server"} checks and starts it first, and changes nothing if it cannot run. ${effect} Players stay connected.`),
      field("A .wasm plugin or an .xml schema", h("input", { type: "file", accept: ".wasm,.xml", required: true, on: { change } })),
    ],
    async act() {
      if (!file) throw new Error("Choose a file.");
      const target = replaced ?? file.name;
      await request("PUT", route(target), { body: file });
      return `${target} is running.`;
    },
  });
}

const changes = {
  pause: {
    verb: "Pause",
    done: "is paused",
    effect: "Its listeners stop until you resume it, even after a restart. Its guards veto all that they guard unless they are optional, and messages for its handlers fail.",
  },
  resume: { verb: "Resume", done: "runs again", effect: "Its listeners run again, including any that faults have paused." },
  rollback: {
    verb: "Roll back",
    done: "is rolled back",
    effect: "Its files in the plugins folder are overwritten with the version that ran before them, and its settings. Objects stay as they are.",
    inCluster: "Every node goes back to the version that ran before, and its settings. Objects stay as they are.",
  },
  remove: { verb: "Remove", done: "is removed", effect: "Every node unloads it, and the cluster forgets its earlier version. Its objects wait for its return." },
};

function changeButton(visit: Visit, plugin: Plugin, change: keyof typeof changes): Child {
  const words: { verb: string; done: string; effect: string; inCluster?: string } = changes[change];
  const { verb, done } = words;
  const effect = (cluster.node && words.inCluster) || words.effect;
  const act = async () => {
    await (change === "remove" ? request("DELETE", route(plugin.file)) : request("POST", `${route(plugin.file)}/${change}`));
    return `${title(plugin)} ${done}.`;
  };
  return button(verb, () => ask(visit, { title: `${verb} ${title(plugin)}?`, body: h("p", {}, effect), verb, dangerous: change === "pause" || change === "remove", act }));
}

function list(visit: Visit): () => Promise<View> {
  const table = new Table<Plugin>(visit, (plugin) => plugin.file, [
    {
      title: "Plugin",
      kind: "lead",
      order: title,
      cell: (plugin) => [
        link("plugins", { file: plugin.file }, title(plugin)),
        plugin.problem && h("p.aside.problem", {}, plugin.problem),
        plugin.difference && h("p.aside", {}, plugin.difference),
      ],
    },
    { title: "State", cell: states },
    { title: "Version", cell: (plugin) => name(plugin.version || "–") },
    figure("Calls", (plugin) => plugin.calls),
    figure("Time", (plugin) => plugin.time_ms, milliseconds),
    figure("Memory", (plugin) => plugin.memory_bytes, memory),
    figure("Faults", (plugin) => plugin.faults, faultCount),
  ]);
  return async () => {
    const all = await get<Plugin[]>("plugins");
    const shown = all.filter((plugin) => matches(visit.param("q"), plugin.name, plugin.file, plugin.paused ? "paused" : plugin.state));
    return () => [
      h("div.tools", {}, filter(visit, "q", "Filter", "Name or state"), h("div.actions", {}, button("Upload a plugin", () => upload(visit), "primary"))),
      h("section.card", {}, table.view(shown, all.length > 0 ? "No plugin matches." : "There are no plugins. Upload one, or put it in the plugins folder.")),
    ];
  };
}

function fault(fault: Fault): Child {
  const where = [
    `${date(fault.time)} · ${fault.listener}`,
    !fault.listener.includes(fault.type) && ` on ${fault.type}`,
    fault.version && ` · version ${fault.version}`,
    fault.room && [" · in ", name(fault.room)],
    fault.account && [" · from ", name(fault.account)],
  ];
  return h(
    "details.fault",
    { key: `${fault.time} ${fault.listener} ${fault.room} ${fault.account}` },
    h("summary", {}, h("strong", {}, name(fault.error)), h("span.hint", {}, where)),
    h("pre", {}, fault.trace?.replace(/^\t/gm, "") || "This fault left no trace."),
  );
}

function summary(visit: Visit, plugin: Detail): Child {
  const loaded = plugin.state === "running" || plugin.state === "stale";
  const isFile = /\.(wasm|xml)$/.test(plugin.file);
  const faulted = plugin.listeners.some((listener) => listener.state === "faulted");
  return h(
    "section.card",
    {},
    h(
      "header",
      {},
      h("div.badges", {}, h("h2.title", {}, title(plugin)), states(plugin)),
      h(
        "div.actions",
        {},
        faulted && !plugin.paused && changeButton(visit, plugin, "resume"),
        loaded && !plugin.file.endsWith(".xml") && changeButton(visit, plugin, plugin.paused ? "resume" : "pause"),
        plugin.can_roll_back && changeButton(visit, plugin, "rollback"),
        isFile && loaded && cluster.node !== "" && changeButton(visit, plugin, "remove"),
        isFile && button("Upload a version", () => upload(visit, plugin.file), "primary"),
      ),
    ),
    plugin.problem && notice(plugin.state === "refused" ? "bad" : "warn", plugin.problem),
    plugin.difference && notice("plain", plugin.difference),
    facts(
      ["Version", name(plugin.version || "–")],
      ["Calls", count(plugin.calls)],
      ["Time", milliseconds(plugin.time_ms)],
      ["Memory", memory(plugin.memory_bytes)],
      ["Objects, timers", memory(plugin.state_bytes)],
      ["Faults", faultCount(plugin.faults)],
    ),
    h(
      "p.hint",
      {},
      "From ",
      h("code", {}, plugin.file),
      ". The counts are for this version.",
      plugin.name && [" ", link("wiring", { q: plugin.name }, "Wiring"), " · ", link("trace", { plugin: plugin.name }, "Trace")],
    ),
  );
}

function detail(visit: Visit, file: string): () => Promise<View> {
  const listeners = new Table<Listener>(visit, (listener) => `${listener.name} ${listener.type} ${listener.phase}`, [
    { title: "Type", kind: "lead", order: (listener) => listener.type, cell: (listener) => link("wiring", { type: listener.type }, listener.type) },
    { title: "Listener", cell: (listener) => name(listener.name) },
    { title: "Phase", cell: (listener) => listener.phase + (listener.optional ? ", optional" : "") },
    { title: "State", cell: (listener) => state(listener.state) },
    figure("Calls", (listener) => listener.calls),
    figure("Time", (listener) => listener.time_ms, milliseconds),
    figure("Faults", (listener) => listener.faults, faultCount),
  ]);
  return async () => {
    const plugin = await find<Detail>(route(file));
    return () => [
      h("p", {}, link("plugins", {}, "← All plugins")),
      plugin
        ? [
            summary(visit, plugin),
            card("Last faults", plugin.last_faults.length > 0 ? plugin.last_faults.map(fault) : h("p.hint", {}, "It has had no faults.")),
            card("Listeners", listeners.view(plugin.listeners, "It listens to nothing.")),
          ]
        : empty("There is no plugin ", name(file), "."),
    ];
  };
}

export const plugins: Page = {
  path: "plugins",
  title: "Plugins",
  place: 20,
  perNode: true,
  icon: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
  open: (visit) => (visit.param("file") ? detail(visit, visit.param("file")) : list(visit)),
};
