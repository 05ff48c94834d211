// What the console knows of the cluster, if the server is a node of one.

/** The node that the operator is signed in to, and the names of all. Empty for a server that stands alone. */
export const cluster = { node: "", nodes: [] as string[] };

/** The node that the operator has chosen to look at, and whether the open page shows one node's view. */
export const choice = { node: "", applies: false };

/** The node to ask a route of, if it is one with an answer for each node. */
export function nodeFor(path: string): string | undefined {
  return choice.applies && /^(overview|history|plugins|types|trace)\b/.test(path) ? choice.node : undefined;
}
