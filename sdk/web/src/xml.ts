// Workers and Node.js have no DOMParser. The server writes only tags and
// double-quoted attributes, so this reads no more than that.

export interface Element {
  readonly tag: string;
  readonly attributes: ReadonlyMap<string, string>;
  readonly children: Element[];
}

const ENTITIES: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">" };

function unescape(text: string): string {
  return text.replace(/&(?:#(\d+)|(amp|lt|gt));/g, (_, code: string | undefined, name: string) =>
    code === undefined ? ENTITIES[name]! : String.fromCodePoint(Number(code)),
  );
}

export function parseXML(text: string): Element {
  const token = /\s*(?:<(\w+)|([\w-]+)="([^"]*)"|>|(\/>|<\/\w+>))/y;
  const open: Element[] = [];
  let attributes = new Map<string, string>();
  for (let match; (match = token.exec(text)); ) {
    const [, tag, name, value, end] = match;
    if (tag !== undefined) {
      const element = { tag, attributes: (attributes = new Map<string, string>()), children: [] };
      open.at(-1)?.children.push(element);
      open.push(element);
    } else if (name !== undefined) {
      attributes.set(name, unescape(value!));
    } else if (end !== undefined) {
      const closed = open.pop();
      if (closed && open.length === 0) return closed;
    }
  }
  throw new Error("a schema is not in the form that a server writes");
}
