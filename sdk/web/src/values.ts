// The types that generated code and games are written in.

/** A 64-bit integer: always a number within ±(2^53 − 1), and always a bigint beyond. */
export type Int64 = number | bigint;

/** An object's ID, or 0 for none. */
export type Ref = Int64;

export interface Vec2 {
  x: number;
  y: number;
}

export interface Vec3 {
  x: number;
  y: number;
  z: number;
}

/** A msgpack extension, within a field of the type `any`. */
export class Extension {
  constructor(
    readonly type: number,
    readonly data: Uint8Array,
  ) {}
}

/** The fields of a type that is known only by its name. */
export type Fields = Record<string, unknown>;

/** What every object has under a name such as `constructor`. It counts as left out. */
type Inherited<P> = P extends keyof Object ? Object[P] : never;

type IsVector<T> = T extends Vec2 ? ([keyof T] extends [keyof Vec3] ? true : false) : false;

/** A value to send, in which any field of a struct may be left out. */
export type Init<T> = T extends Uint8Array
  ? T
  : T extends ReadonlyMap<infer K, infer V>
    ? ReadonlyMap<K, Init<V>> | (K extends string ? { readonly [P in K]?: Init<V> } : never)
    : T extends readonly (infer E)[]
      ? readonly Init<E>[]
      : T extends object
        ? [keyof T] extends [never]
          ? Record<string, never>
          : IsVector<T> extends true
            ? Readonly<T>
            : { readonly [P in keyof T]?: Init<T[P]> | Inherited<P> | undefined }
        : T;

/** The public form of the schema that a module was generated from. */
export interface GeneratedSchema {
  readonly xml: string;
}

/** A module that `thwonk gen --ts` wrote, as `import * as shop` gives it. */
export interface GeneratedModule {
  readonly $schema: GeneratedSchema;
}

export interface GeneratedType<T> {
  readonly schema: GeneratedSchema;
  /** The qualified name, such as `shop.Buy`. */
  readonly name: string;
  /** Never set. It tells the compiler what the values are. */
  readonly fields?: T;
}

export interface MessageType<T> extends GeneratedType<T> {
  readonly kind: "message" | "request";
}

export interface RequestType<T, Reply> extends MessageType<T> {
  readonly kind: "request";
  /** Never set, like `fields`. */
  readonly reply?: Reply;
}

export interface ClassType<T> extends GeneratedType<T> {
  readonly kind: "class";
}

const MAX_SAFE = BigInt(Number.MAX_SAFE_INTEGER);

/** Gives an integer the one form that an Int64 has. */
export function narrow(n: bigint): Int64 {
  return n >= -MAX_SAFE && n <= MAX_SAFE ? Number(n) : n;
}
