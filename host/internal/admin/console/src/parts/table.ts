import { count } from "../format";
import type { Visit } from "../page";
import { get, type Query } from "../request";
import { h, type Child, type Tag } from "../view";
import { empty } from "./basics";

export interface Column<Row> {
  title: string;
  cell(row: Row): Child;
  /** lead names the row, wide may hold long text, double needs two places on a phone, and buttons has no visible heading. */
  kind?: "lead" | "number" | "wide" | "double" | "buttons";
  /** Makes the column sortable: text from A, numbers from the largest. */
  order?(row: Row): string | number;
}

/** Few enough to redraw each second on a phone. */
export const pageRows = 50;

const collator = new Intl.Collator("en", { numeric: true });

/** A sortable column of figures. */
export function figure<Row>(title: string, value: (row: Row) => number, format: (n: number) => Child = count): Column<Row> {
  return { title, kind: "number", order: value, cell: (row) => format(value(row)) };
}

/** Rows under their headings. On a phone, each row is a block of labelled values. */
export function grid<Row>(columns: Column<Row>[], rows: Row[], key: (row: Row) => string, heading = plainHeading<Row>): Tag {
  const cells = (row: Row) => columns.map((column) => h("td", { class: column.kind, "data-label": column.title }, column.cell(row)));
  return h(
    "div.scroller",
    {},
    h("table", {}, h("thead", {}, h("tr", {}, columns.map(heading))), h("tbody", {}, rows.map((row) => h("tr", { key: key(row) }, cells(row))))),
  );
}

function plainHeading<Row>(column: Column<Row>): Tag {
  return h("th", { class: column.kind }, column.kind === "buttons" ? h("span.unseen", {}, column.title) : column.title);
}

type Turn = false | (() => void);

/** The buttons that turn a page. */
export function turner(where: string, back: Turn, forward: Turn): Tag {
  // A disabled button would drop the focus on reaching the last page.
  const turn = (label: string, go: Turn) => h("button", { type: "button", "aria-disabled": !go && "true", on: { click: go || undefined } }, label);
  return h("div.pager", {}, h("span", {}, where), turn("Previous", back), turn("Next", forward));
}

/** Says which rows of a long list these are, and turns the page. */
export function pager(first: number, total: number, go: (first: number) => void): Child {
  const end = Math.min(total, first + pageRows);
  const back = () => go(Math.max(0, first - pageRows));
  return total > pageRows && turner(`${count(first + 1)}–${count(end)} of ${count(total)}`, first > 0 && back, end < total && (() => go(end)));
}

/** Where a page starts, once a list has shrunk to total. */
export function within(first: number, total: number): number {
  return Math.max(0, Math.min(first, Math.floor((total - 1) / pageRows) * pageRows));
}

/** Loads the page of a list that the address asks for, or the last one if the list has shrunk. */
export async function loadPage<List extends { total: number }>(visit: Visit, path: string, query: Query): Promise<[List, Child]> {
  const from = (offset: number) => get<List>(path, { ...query, offset, limit: pageRows });
  const asked = firstRow(visit);
  let list = await from(asked);
  const first = within(asked, list.total);
  if (first !== asked) list = await from(first);
  return [list, pager(first, list.total, (first) => visit.set({ from: String(first) }))];
}

/** The row that the address says to start at. */
export function firstRow(visit: Visit): number {
  return Math.max(0, Number.parseInt(visit.param("from")) || 0);
}

/** A grid that sorts and pages a whole list. */
export class Table<Row> {
  private sortedBy: Column<Row> | undefined;
  private reversed = false;
  private first = 0;

  constructor(
    private readonly visit: Visit,
    private readonly key: (row: Row) => string,
    private readonly columns: Column<Row>[],
  ) {
    this.sortedBy = columns.find((column) => column.order);
  }

  view(rows: Row[], ifEmpty: Child): Child {
    this.first = within(this.first, rows.length);
    if (rows.length === 0) return empty(ifEmpty);
    const shown = this.sorted(rows).slice(this.first, this.first + pageRows);
    const go = (first: number) => {
      this.first = first;
      this.visit.redraw();
    };
    return [grid(this.columns, shown, this.key, (column) => this.heading(column)), pager(this.first, rows.length, go)];
  }

  private sorted(rows: Row[]): Row[] {
    const order = this.sortedBy?.order;
    if (!order) return rows;
    return [...rows].sort((a, b) => {
      const [x, y] = [order(a), order(b)];
      const natural = typeof x === "number" && typeof y === "number" ? y - x : collator.compare(String(x), String(y));
      return this.reversed ? -natural : natural;
    });
  }

  private heading(column: Column<Row>): Tag {
    if (!column.order) return plainHeading(column);
    const chosen = column === this.sortedBy;
    const click = () => {
      [this.sortedBy, this.reversed, this.first] = [column, chosen && !this.reversed, 0];
      this.visit.redraw();
    };
    const direction = (column.kind === "number") === this.reversed ? "ascending" : "descending";
    return h("th", { class: column.kind, "aria-sort": chosen && direction }, h("button", { type: "button", on: { click } }, column.title));
  }
}
