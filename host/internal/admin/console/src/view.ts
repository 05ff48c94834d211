// Describes a page as plain values, and changes the document only where two
// descriptions differ. What stays the same is never touched, so focus, scroll
// and typed text outlast a refresh. A string only ever becomes a text node.

type Handlers = { [Name in keyof HTMLElementEventMap]?: (event: HTMLElementEventMap[Name]) => void };

export interface Props {
  /** Says which element of the last description this is, in a list that changes. */
  key?: string;
  on?: Handlers;
  [attribute: string]: string | number | boolean | Handlers | undefined;
}

export interface Tag {
  name: string;
  props: Props;
  children: Child[];
}

export type Child = Tag | string | false | undefined | Child[];

/** Describes an element. The name may carry classes, as in "td.number". */
export function h(selector: string, props: Props = {}, ...children: Child[]): Tag {
  const [name = "div", ...classes] = selector.split(".");
  if (typeof props["class"] === "string") classes.push(props["class"]);
  return { name, props: { ...props, class: classes.join(" ") || undefined }, children };
}

const svgNamespace = "http://www.w3.org/2000/svg";

interface Drawn {
  props: Props;
  heard: Set<string>;
  children: Map<string, ChildNode>;
}

const drawn = new WeakMap<Element, Drawn>();

function stateOf(element: Element): Drawn {
  const state = drawn.get(element) ?? { props: {}, heard: new Set(), children: new Map() };
  drawn.set(element, state);
  return state;
}

/** Names each child by its key, or else by its place. One that is left out still holds its place. */
function identify(child: Child, place: string, into: Map<string, Tag | string>): void {
  if (Array.isArray(child)) {
    child.forEach((each, index) => identify(each, `${place}.${index}`, into));
  } else if (typeof child === "string") {
    if (child !== "") into.set(place, child);
  } else if (child) {
    const keyed = child.props.key !== undefined && `${child.name} ${child.props.key}`;
    // The second of two with one key falls back on its place, rather than go missing.
    into.set(keyed && !into.has(keyed) ? keyed : `${place} ${child.name}`, child);
  }
}

function setProps(element: Element, props: Props): void {
  const state = stateOf(element);
  for (const name of Object.keys({ ...state.props, ...props })) {
    const value = props[name];
    if (name === "key" || name === "on" || value === state.props[name]) continue;
    if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  state.props = props;
  for (const name of Object.keys(props.on ?? {})) {
    if (state.heard.has(name)) continue;
    state.heard.add(name);
    element.addEventListener(name, (event) => {
      const handlers = state.props.on as Record<string, (event: Event) => void> | undefined;
      handlers?.[name]?.(event);
    });
  }
}

function update(parent: Element, node: ChildNode | undefined, wanted: Tag | string): ChildNode {
  if (typeof wanted === "string") {
    if (node && node.nodeValue !== wanted) node.nodeValue = wanted;
    return node ?? document.createTextNode(wanted);
  }
  const inPicture = wanted.name === "svg" || parent.namespaceURI === svgNamespace;
  const element =
    (node as Element | undefined) ??
    (inPicture ? document.createElementNS(svgNamespace, wanted.name) : document.createElement(wanted.name));
  setProps(element, wanted.props);
  draw(element, wanted.children);
  return element;
}

/** Makes parent's children match the description. */
export function draw(parent: Element, description: Child): void {
  const state = stateOf(parent);
  const wanted = new Map<string, Tag | string>();
  identify(description, "", wanted);
  for (const [id, node] of state.children) if (!wanted.has(id)) node.remove();
  state.children = new Map([...wanted].map(([id, child]) => [id, update(parent, state.children.get(id), child)]));

  let next = parent.firstChild;
  for (const node of state.children.values()) {
    // Moving a node would take the focus from it, so those in its way move instead.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** What has been typed or chosen in the control that an event is from. */
export function valueOf(event: Event): string {
  return (event.target as HTMLInputElement).value;
}
