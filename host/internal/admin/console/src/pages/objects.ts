import { count, counted, json } from "../format";
import type { Page, Visit } from "../page";
import { empty, field, form, link, name, select, verbatim } from "../parts/basics";
import { turner } from "../parts/table";
import { find } from "../request";
import { h, type Child } from "../view";

interface Thing {
  class: string;
  id: number | bigint;
  owner?: string;
  data: Record<string, unknown>;
}

interface Objects {
  classes: { name: string; count: number }[];
  total: number;
  next?: string;
  objects: Thing[];
}

/** Each object takes several lines, so a page has fewer than a table's. */
const pageObjects = 20;
/** A value longer than this takes a line of its own, and one longer than foldedLength is folded away. */
const cellLength = 36;
const foldedLength = 300;

function member([label, value]: [string, unknown]): Child {
  const text = json(value);
  const folded = text.length > foldedLength && h("details", {}, h("summary", {}, `${text.slice(0, cellLength)}…`), h("pre", {}, json(value, "")));
  const size = text.length > cellLength ? "long" : Array.isArray(value) ? "list" : undefined;
  return h("div", { key: label, class: size }, h("dt", {}, label), h("dd", {}, folded || text));
}

function thing({ class: kind, id, owner, data }: Thing): Child {
  return h(
    "article.card.thing",
    { key: `${kind} ${id}` },
    h("header", {}, h("h2", {}, kind, h("span.hint", {}, ` #${id}`)), owner && h("span.hint", {}, "Owner ", link("objects", { account: owner }, name(owner)))),
    h("dl", {}, Object.entries(data).map(member)),
  );
}

function chooser(visit: Visit, choose: (changes: Record<string, string>) => void): Child {
  const account = visit.param("account");
  return form(
    "tools",
    (values) => choose({ room: "", account: "", class: "", [values("holder")]: values("name") }),
    field("Objects of", select("holder", [["room", "A room"], ["account", "An account"]], account ? "account" : "room")),
    field("Name", h("input", { ...verbatim, name: "name", required: true, value: account || visit.param("room") || "main" })),
    h("button", {}, "Look"),
  );
}

export const objects: Page = {
  path: "objects",
  title: "Objects",
  place: 70,
  icon: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  open(visit) {
    /** Where each page up to this one starts. */
    let trail: string[] = [];
    const turn = (to: string[]) => {
      trail = to;
      visit.refresh();
    };
    const choose = (changes: Record<string, string>) => {
      trail = [];
      visit.set(changes);
    };
    const chip = (label: string, value: string, n: number) =>
      h(
        "button.chip",
        { key: value, "aria-pressed": String(value === visit.param("class")), on: { click: () => choose({ class: value }) } },
        label,
        " ",
        h("span", {}, count(n)),
      );

    return async () => {
      const [here, room] = [trail, visit.param("room")];
      const query = { room, account: visit.param("account"), class: visit.param("class"), after: here.at(-1), limit: pageObjects };
      const found = await find<Objects>("objects", query);
      const listing = ({ classes, total, next, objects }: Objects) => [
        h("div.chips", {}, chip("All", "", classes.reduce((sum, each) => sum + each.count, 0)), classes.map((each) => chip(each.name, each.name, each.count))),
        objects.length > 0 ? objects.map(thing) : empty("There are no such objects here."),
        (here.length > 0 || next !== undefined) &&
          turner(
            `Page ${here.length + 1} · ${counted(total, "object")}`,
            here.length > 0 && (() => turn(here.slice(0, -1))),
            next !== undefined && (() => turn([...here, next])),
          ),
      ];
      return () => [chooser(visit, choose), found ? listing(found) : empty("No room named ", name(room), " is open.")];
    };
  },
};
