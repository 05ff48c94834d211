import { bytes, count, counted, date, milliseconds, percent, span } from "../format";
import type { Page } from "../page";
import { badge, empty, link, name, notice, state } from "../parts/basics";
import { figure, Table } from "../parts/table";
import { get } from "../request";
import { h, type Child } from "../view";

interface Report {
  generation: number;
  nats: boolean;
  queued_bytes: number;
  tick_p99_ms: number;
  busy: number;
  problem?: string;
}

interface Node {
  name: string;
  number: number;
  self: boolean;
  version: string;
  started: string;
  state: string;
  url: string;
  web: string;
  admin: string;
  players: number;
  rooms: number;
  report?: Report;
}

function reported(show: (report: Report) => Child): (node: Node) => Child {
  return ({ report }) => (report ? show(report) : "–");
}

function lead(node: Node): Child {
  // The key is the same for all, and long.
  const addresses = { Clients: node.url.replace(/.*@/, ""), Browsers: node.web, Admin: node.admin };
  return [
    h("span.badges", {}, link("overview", { node: node.name }, name(node.name)), node.self && badge("plain", "this one")),
    Object.entries(addresses).map(([label, address]) => address !== "" && h("p.aside", {}, `${label} `, name(address))),
    node.report?.problem && h("p.aside.problem", {}, node.report.problem),
  ];
}

function health(nodes: Node[]): Child {
  const silent = nodes.filter((node) => !node.report && node.state !== "starting").map((node) => node.name);
  const reports = nodes.flatMap((node) => node.report ?? []);
  const troubles = [
    reports.some((report) => !report.nats) && " This node cannot reach NATS.",
    silent.length > 0 && [" No answer came from ", name(silent.join(", ")), "."],
    reports.some((report) => report.problem) && " A node has a problem.",
    new Set(reports.map((report) => report.generation)).size > 1 && " The nodes run different generations of plugins.",
  ];
  if (troubles.some(Boolean)) return notice("warn", h("strong", {}, "Look at this."), troubles);
  return notice("good", h("strong", {}, "Healthy."), ` ${counted(reports.length, "node")} answered, with the same plugins.`);
}

export const nodes: Page = {
  path: "nodes",
  title: "Nodes",
  place: 15,
  icon: "M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01",
  clusterOnly: true,
  open(visit) {
    const table = new Table<Node>(visit, (node) => String(node.number), [
      { title: "Node", kind: "lead", order: (node) => node.name, cell: lead },
      {
        title: "State",
        cell: (node) => h("span.badges", {}, node.report || node.state === "starting" ? state(node.state) : badge("bad", node.state === "serving" ? "no answer" : node.state)),
      },
      {
        title: "Version",
        kind: "double",
        cell: (node) => [name(node.version), h("p.aside", { title: `Since ${date(node.started)}` }, `Up ${span((Date.now() - Date.parse(node.started)) / 1000)}`)],
      },
      figure("Players", (node) => node.players),
      figure("Rooms", (node) => node.rooms),
      { title: "Tick p99", kind: "number", cell: reported((report) => milliseconds(report.tick_p99_ms)) },
      { title: "Busy", kind: "number", cell: reported((report) => percent(report.busy)) },
      { title: "Generation", kind: "number", cell: reported((report) => count(report.generation)) },
      {
        title: "NATS",
        cell: reported(({ nats, queued_bytes }) => [
          badge(nats ? "good" : "bad", nats ? "connected" : "down"),
          queued_bytes > 0 && h("p.aside", {}, `${bytes(queued_bytes)} waiting`),
        ]),
      },
    ]);
    return async () => {
      const all = await get<Node[]>("nodes");
      return () => (all.length > 0 ? [health(all), h("section.card", {}, table.view(all, ""))] : empty("This server stands alone."));
    };
  },
};
