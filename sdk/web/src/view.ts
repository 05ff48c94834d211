// A view is a server's type under the names that generated code knows. The
// bounds and the bytes stay the server's.

import { CloseCode, ClosedError } from "./errors.js";
import type { Field, Named, Shape, Type } from "./shape.js";

/** Throws a ClosedError if the holders of the two versions cannot talk. */
export function viewOf(server: Type, own: Type): Type {
  if (server.isClass !== own.isClass) throw conflict(own.name, "it is a message on one side and a class on the other");
  if (server.reply !== own.reply) throw conflict(own.name, `its reply is ${own.reply ?? "none"} here and ${server.reply ?? "none"} on the server`);
  const viewer = new Viewer();
  // What is public of a class can lose fields as well as gain them, so positions mean nothing there.
  const body = viewer.struct(own.name, server.body, own.body, (field, i) =>
    server.isClass ? own.body.fields.find((f) => f.names[0] === field.names[0]) : own.body.fields[i],
  );
  return { ...server, name: own.name, names: [...new Set([...server.names, ...own.names])], body };
}

function conflict(path: string, what: string): ClosedError {
  return new ClosedError(CloseCode.outdated, `${path}: ${what}; generate the client's types again from the server's schema`);
}

function checkSame(path: string, server: Named, own: Named): void {
  if (!own.names.some((name) => server.names.includes(name))) throw conflict(`${path}.${own.name}`, `the server has ${server.name} in its place`);
}

class Viewer {
  /** Spares a struct or an enum from being compared at each use. */
  private readonly seen = new Map<Shape, { own: Shape; view: Shape }>();

  struct(path: string, server: Shape, own: Shape, match: (field: Field, index: number) => Field | undefined): Shape {
    const absent = new Set(own.fields.filter((field) => !field.retired));
    const fields = server.fields.map((field, i) => {
      const mine = match(field, i);
      if (!mine) return field;
      checkSame(path, field, mine);
      const shape = this.shape(`${path}.${mine.name}`, field.shape, mine.shape);
      if (!field.retired) absent.delete(mine);
      return { ...field, name: mine.name, shape };
    });
    return server.with({ fields, absent: [...absent] });
  }

  private shape(path: string, server: Shape, own: Shape): Shape {
    const seen = this.seen.get(server);
    if (seen?.own === own) return seen.view;
    if (server.type !== own.type) throw conflict(path, `its type is ${own.type} here and ${server.type} on the server`);
    let view = server;
    if (server.kind === "struct") {
      view = this.struct(path, server, own, (_, i) => own.fields[i]);
    } else if (server.kind === "enum") {
      const values = server.values.map((value, i) => {
        const mine = own.values[i] ?? value;
        checkSame(path, value, mine);
        return { name: mine.name, names: value.names };
      });
      view = server.with({ values });
    } else if (server.element && own.element) {
      view = server.with({ key: server.key && own.key && this.shape(path, server.key, own.key), element: this.shape(path, server.element, own.element) });
    }
    this.seen.set(server, { own, view });
    return view;
  }
}
