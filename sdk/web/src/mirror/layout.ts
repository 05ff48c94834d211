import type { Field, Type } from "../shape.js";
import { type Coding, codingOf } from "./coding.js";

export interface FieldLayout {
  field: Field;
  /** A field without one is a blob. */
  coding: Coding | undefined;
  /** The index of its first code, or of its blob, in a replica. */
  readonly at: number;
  /** The index of its first part in a row of its group's history. */
  readonly column: number;
}

export interface GroupLayout {
  readonly fields: FieldLayout[];
  /** The floats and vectors among them, which have a history. */
  readonly floats: FieldLayout[];
  /** The numbers in a row of that: a time, and then each part. */
  columns: number;
}

/** How one version of a class travels. */
export class Layout {
  readonly groups: GroupLayout[] = [];
  readonly fields: FieldLayout[];
  codes = 0;
  blobs = 0;
  /** The class under the names that the game knows. */
  view: Type;

  constructor(readonly server: Type) {
    this.view = server;
    this.fields = server.body.fields.map((field) => {
      const group = (this.groups[field.group] ??= { fields: [], floats: [], columns: 1 });
      const coding = codingOf(field.shape);
      const layout = { field, coding, at: coding ? this.codes : this.blobs++, column: group.columns };
      group.fields.push(layout);
      this.codes += coding?.parts ?? 0;
      if (coding?.isFloat) {
        group.floats.push(layout);
        group.columns += coding.parts;
      }
      return layout;
    });
  }

  /** Takes another view of the same class, and reports whether it differs. */
  show(view: Type): boolean {
    if (view === this.view) return false;
    this.view = view;
    this.fields.forEach((layout, i) => {
      layout.field = view.body.fields[i]!;
      layout.coding = codingOf(layout.field.shape);
    });
    return true;
  }

  find(name: string): FieldLayout | undefined {
    const index = this.view.body.positions.get(name);
    return index === undefined ? undefined : this.fields[index];
  }
}
