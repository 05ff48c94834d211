import type { Child } from "./view";

/** One stay on a page. */
export interface Visit {
  /** Ends when the operator leaves the page. */
  readonly signal: AbortSignal;
  /** A parameter of the address, or nothing. */
  param(name: string): string;
  /** Changes parameters, so that a reload or a link keeps them, and loads again. A paged list goes back to its start. */
  set(changes: Record<string, string>): void;
  /** Draws again with what was last loaded. */
  redraw(): void;
  /** The same, for news that the operator did not ask for: it waits while text is selected. */
  update(): void;
  /** Loads again at once. */
  refresh(): void;
}

export type View = () => Child;

export interface Page {
  path: string;
  title: string;
  /** Lower comes first in the navigation. */
  place: number;
  /** A stroked SVG path in a square of 24. */
  icon: string;
  /** In a cluster it shows one node's view, and the operator chooses whose. */
  perNode?: boolean;
  /** A server that stands alone does not offer it. */
  clusterOnly?: boolean;
  /** Returns what loads the page. That is called again and again while the page is open. */
  open(visit: Visit): () => Promise<View>;
}

/** The address of a page. */
export function address(path: string, params: Record<string, string> | URLSearchParams = {}): string {
  const query = new URLSearchParams(params).toString();
  return `#/${path}${query && "?"}${query}`;
}
