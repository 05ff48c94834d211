// Never run: the compiler checks that mistakes with generated types do not compile.

import type { Client, Int64, Vec2 } from "../src/index.js";
import * as awkward from "./gen/awk-ward.js";
import * as zoo from "./gen/zoo.js";

export async function typing(client: Client): Promise<unknown[]> {
  client.send(zoo.Echo, { meals: [{ diet: "grass" }], counts: { a: 1 }, big: 1n });
  // @ts-expect-error no such field
  client.send(zoo.Say, { m: 1 });
  // @ts-expect-error no such value
  client.send(zoo.Echo, { meals: [{ diet: "hay" }] });
  // @ts-expect-error a vector needs each part
  client.send(zoo.Lead, { at: { x: 1 } });
  // @ts-expect-error a class is no message
  client.send(zoo.Animal);
  // @ts-expect-error it has no reply
  await client.call(zoo.Say);
  // @ts-expect-error a message is no class
  client.mirror.all(zoo.Say);

  const animal = client.mirror.all(zoo.Animal)[0]!;
  // @ts-expect-error clients do not learn it
  animal.fields.keeperNotes;
  // @ts-expect-error a string cannot be sampled
  animal.sample("name", 0);
  // @ts-expect-error the mirror is the server's to change
  animal.fields.name = "";
  const at: Vec2 = animal.sample("at", 0);
  const { big, small } = await client.call(zoo.Echo);
  // @ts-expect-error it may be a bigint
  const unsafe: number = big;
  const numbers: [Int64, number] = [big, small];
  const reply: awkward.default = await client.call(awkward.delete, { this: { of: [{ new: { null: new Uint8Array(1) } }] } });
  return [at, unsafe, numbers, reply];
}
