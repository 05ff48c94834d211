// The pieces that pages show only in a cluster.

import { choice, cluster } from "../cluster";
import { get } from "../request";
import { h, type Child } from "../view";
import { name, notice, select } from "./basics";
import type { Column } from "./table";

/** A server that stands alone is asked only once for each sign-in. */
let alone = false;

export function forgetCluster(): void {
  [alone, cluster.node, cluster.nodes] = [false, "", []];
}

export async function loadCluster(): Promise<void> {
  if (alone) return;
  const overview = await get<{ cluster?: typeof cluster }>("overview", { node: "" });
  [alone, cluster.node, cluster.nodes] = [!overview.cluster, overview.cluster?.node ?? "", overview.cluster?.nodes ?? []];
}

/** Chooses whose view a page shows. A node that has gone stays on offer until another is chosen. */
export function nodePicker(choose: (node: string) => void): Child {
  const chosen = choice.node || cluster.node;
  const options = [...new Set([...cluster.nodes, chosen])].map((node): [string, string] => [node, node]);
  return cluster.nodes.length > 0 && h("label.picker", {}, h("span.hint", {}, "Node"), select("node", options, chosen, choose));
}

export function nodeColumn<Row extends { node?: string }>(): Column<Row>[] {
  return cluster.nodes.length > 0 ? [{ title: "Node", cell: (row) => name(row.node ?? "") }] : [];
}

/** Says whose rows a list lacks. */
export function silence(silent: string[] = []): Child {
  return silent.length > 0 && notice("warn", h("strong", {}, "This list is not whole."), " No answer came from ", name(silent.join(", ")), ".");
}
