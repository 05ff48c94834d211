// Games against a real server.

import { type Client, CloseCode, connect, type ConnectOptions, type Entity, Extension, type GeneratedModule, newGuestKey } from "../src/index.js";
import { ask, fails, near, same, sleep, until } from "./check.js";
import * as zoo from "./gen/zoo.js";

export const clients: Client[] = [];

/** Connects through a proxy that the test can cut. */
export async function join(account: string, options: ConnectOptions = {}): Promise<Client> {
  const client = await connect(await ask("address"), { token: account && (await ask("token", account)), schemas: [zoo], ...options });
  clients.push(client);
  return client;
}

function watchAnimals(client: Client): string[] {
  const events: string[] = [];
  client.watch(zoo.Animal, {
    add: ({ fields }) => events.push(`add ${fields.name}`),
    change: ({ fields }, names) => events.push(`change ${fields.name}: ${names.join()}`),
    remove: ({ fields }) => events.push(`remove ${fields.name}`),
  });
  return events;
}

export async function valuesSurviveTheTrip(): Promise<void> {
  const ada = await join("ada");
  same([ada.account, ada.room, ada.linked, ada.closed], ["ada", "main", true, undefined]);
  const meal = { diet: "meat", note: `a "<b>&'` };
  const defaults = { big: 0, huge: 0, small: 5, at: { x: 1, y: Math.fround(0.1) }, text: "", data: Uint8Array.of(1, 2), meals: [], counts: new Map(), constructor: "none", free: null };
  same(await ada.call(zoo.Echo), defaults);
  const free = new Map<unknown, unknown>([[7, new Extension(-3, Uint8Array.of(9))], ["__proto__", [1.5, -(2n ** 63n), true]]]);
  const full = { big: -(2n ** 53n), huge: 2n ** 64n - 1n, text: "\ufeff😀\0", counts: new Map([["__proto__", 1]]), constructor: "mine", free };
  same(await ada.call(zoo.Echo, { ...full, meals: [{}, { diet: "grass" }] }), { ...defaults, ...full, meals: [meal, { ...meal, diet: "grass" }] });
  const plain = JSON.parse(`{"__proto__":2}`) as Record<string, number>;
  const counts = new Map([["__proto__", 2]]);
  same(await ada.call("zoo.Echo", { big: 7n, huge: 2 ** 53 - 1, counts: plain, free: plain }), { ...defaults, big: 7, huge: 2 ** 53 - 1, counts, free: counts });
  const large = { text: "é".repeat(250_000), data: new Uint8Array(500_000).fill(7) };
  for (const reply of await Promise.all([1, 2, 3].map(() => ada.call("zoo.Echo", large)))) {
    same([reply.text === large.text, (reply.data as Uint8Array).length], [true, 500_000]);
  }
}

export async function mistakesAreNamed(): Promise<void> {
  const ada = await join("ada");
  const mistakes: [Record<string, unknown>, string][] = [
    [{ meals: [{}, { note: "ééééé" }] }, "zoo.Echo: meals[1].note: it has 10 bytes and the limit is 8"],
    [{ meals: [{ diet: "hay" }] }, 'meals[0].diet: it must be one of grass, meat, not "hay"'],
    [{ meals: [{}, {}, {}, {}, {}] }, "meals: it has 5 entries and the limit is 4"],
    [{ big: 2 ** 53 }, "big: 9007199254740992 is too large for a number to be exact; pass a bigint"],
    [{ big: 2n ** 63n }, "big: 9223372036854775808 is above the maximum of 9223372036854775807"],
    [{ small: 4 }, "small: 4 is below the minimum of 5"],
    [{ small: 5.5 }, "small: it must be an integer, not 5.5"],
    [{ at: { x: NaN, y: 0 } }, "at.x: it must be a finite number, not NaN"],
    [{ at: [1, 2] }, "at: it must be { x, y }, not an array"],
    [{ counts: { a: 256 } }, 'counts["a"]: 256 is above the maximum of 255'],
    [{ text: null }, "text: it must be a string, not null"],
    [{ txet: "" }, 'it has no field "txet"; its fields are big, huge'],
    [{ free: { when: new Date() } }, 'free["when"]: it must be plain data'],
    [{ free: JSON.parse("[".repeat(32) + "]".repeat(32)) }, "it nests more than 32 deep"],
    [{ text: "a".repeat(600_000), data: new Uint8Array(600_000) }, "bytes and the limit is 1048576"],
  ];
  for (const [fields, text] of mistakes) await fails(() => ada.call("zoo.Echo", fields), text);
  await ada.call("zoo.Echo", { free: JSON.parse("[".repeat(31) + "]".repeat(31)) });
  await fails(() => ada.send("zoo.Nope"), 'the server has no message "zoo.Nope"');
  await fails(() => ada.send("zoo.Animal"), "is a class");
  await fails(() => ada.send(zoo.Said), "clients may not send zoo.Said");
  await fails(() => ada.send(zoo.Say, {}, { key: "a\nb" }), "an idempotency key is");

  const refused = await fails(() => ada.call(zoo.Adopt, { name: "" }), "RefusedError");
  same([refused.type, refused.reason, refused.text], ["zoo.Adopt", "rejected", "an animal needs a name"]);
  same((await fails(() => ada.call("zoo.Say"))).reason, "failed");
  const giveUp = new AbortController();
  const abandoned = fails(() => ada.call(zoo.Echo, {}, { signal: giveUp.signal }), "AbortError");
  giveUp.abort();
  await abandoned;
  await ada.sync();
}

export async function keysRunOnce(): Promise<void> {
  const ada = await join("ada");
  const adopt = async (key: string) => (await ada.call(zoo.Adopt, { name: "Rex" }, { key })).count;
  same([await adopt("a"), await adopt("a"), await adopt("b")], [1, 1, 2]);
}

export async function mirrorShowsWhatMayBeSeen(): Promise<void> {
  const [ada, bob] = [await join("ada"), await join("bob")];
  const events = watchAnimals(bob);
  bob.onAction(zoo.Cry, (animal, { sound }) => events.push(`${String(animal.fields.name)} says ${sound}`));
  const { animal: rexID } = await ada.call(zoo.Adopt, { name: "Rex", secret: "bone" });
  const mine = ada.mirror.get(zoo.Animal, rexID)!;
  same([mine.type, mine.fields.secret, mine.visible("secret")], ["zoo.Animal", "bone", true]);
  await bob.sync();
  const rex = bob.mirror.get(zoo.Animal, rexID)!;
  same(rex.fields, { name: "Rex", diet: "grass", friend: 0, at: { x: 0, y: 0 }, speed: { x: 0, y: 0 }, secret: "hidden" });
  same([rex.visible("secret"), rex.visible("name"), bob.mirror.get("zoo.Other", rexID)], [false, true, undefined]);

  const tom = bob.mirror.find((await bob.call(zoo.Adopt, { name: "Tom", friend: rexID })).animal) as Entity<unknown> as Entity<zoo.Animal>;
  same(bob.mirror.get(zoo.Animal, tom.fields.friend) === rex, true);
  same(watchAnimals(bob), ["add Rex", "add Tom"], "what a late watcher sees");

  const first = bob.sendInput(zoo.Lead, { name: "Rex" });
  const input = bob.sendInput(zoo.Lead, { name: "Rex", at: { x: 10, y: 0 }, speed: { x: 2, y: 0 } });
  await bob.sync();
  same([first, input, rex.input("at"), bob.mirror.input], [1, 2, 2, 2]);
  same([rex.sample("at", bob.serverTime() + 60_000), rex.sample("at", 0)], [{ x: 12, y: 0 }, { x: 0, y: 0 }]);
  await until(() => bob.roundTripMs > 0);
  near(bob.serverTime(), Date.now(), 5000, "the server's clock");

  await bob.call(zoo.Adopt, { name: "Rex", secret: "ball" });
  await ada.sync();
  same([mine.fields.secret, mine.visible("secret"), rex.fields.secret], ["hidden", false, "ball"]);
  ada.send(zoo.Poke, { animal: rexID });
  await until(() => events.length === 5);
  bob.send(zoo.Free, { name: "Rex" });
  await bob.sync();
  same([rex.removed, events], [true, ["add Rex", "add Tom", "change Rex: at,speed", "change Rex: secret", "Rex says woof", "remove Rex"]]);
  same(bob.mirror.all(zoo.Animal).map(({ id }) => id), [tom.id]);
}

export async function handlersCannotBreakTheClient(): Promise<void> {
  const ada = await join("ada");
  const seen: string[] = [];
  ada.onError((thrown) => seen.push(String(thrown)));
  ada.on(zoo.Said, () => JSON.parse("") as unknown);
  const once: () => void = ada.on(zoo.Said, () => (once(), Promise.reject("rejected")));
  ada.on("zoo.Said", ({ n }) => seen.push(`said ${String(n)}`));
  let late: string[] = [];
  ada.watch(zoo.Animal, {
    add() {
      if (late.length === 0) late = watchAnimals(ada);
      throw "in add";
    },
  });
  ada.send(zoo.Say, { n: 1 });
  await ada.sync();
  same(seen.splice(0).map((line) => line.slice(0, 8)), ["SyntaxEr", "said 1", "rejected"]);
  await Promise.all(["Rex", "Tom"].map((name) => ada.call(zoo.Adopt, { name })));
  same([seen.splice(0), late.sort()], [["in add", "in add"], ["add Rex", "add Tom"]]);

  ada.onAny(() => ada.close());
  ada.onClose(({ code }) => seen.push(`closed ${code}`));
  ada.send(zoo.Say, { n: 2 });
  ada.send(zoo.Say, { n: 3 });
  await fails(() => ada.sync(), "the client left");
  same(seen.slice(1), ["said 2", "closed 0"]);
  await fails(() => ada.send(zoo.Say), "ClosedError");
}

export async function nothingIsMissedAtTheStart(): Promise<void> {
  const greeted = await connect(await ask("address"), { token: await ask("token", "greeted") });
  const said: unknown[] = [];
  greeted.on(zoo.Said, (message) => said.push(message));
  clients.push(greeted);
  await greeted.sync();
  same(said, [{ n: -1, by: "greeted" }]);
}

export async function aMoveStartsAfresh(): Promise<void> {
  const [ada, bob] = [await join("ada"), await join("bob", { room: "barn" })];
  await Promise.all([ada.call(zoo.Adopt, { name: "Rex" }), bob.call(zoo.Adopt, { name: "Cow" })]);
  const events = watchAnimals(ada);
  ada.onMove((room) => events.push(`move ${room}`));
  ada.sendInput(zoo.Go, { room: "barn" });
  await until(() => events.length === 4);
  await ada.call(zoo.Adopt, { name: "Hen" });
  same([ada.room, events], ["barn", ["add Rex", "remove Rex", "move barn", "add Cow", "add Hen"]]);
  same(ada.sendInput(zoo.Lead, { name: "Hen" }), 2);
}

export async function aBrowserMeetsAUDPClient(): Promise<void> {
  const ada = await join("ada");
  await ada.call(zoo.Adopt, { name: "Rex", secret: "bone" });
  same(await ask("udp"), `{"name":"Rex","diet":"grass","friend":0,"at":[0,0],"speed":[0,0]}`);
  await ada.sync();
  same(ada.mirror.all(zoo.Animal).map(({ fields }) => `${fields.name} ${fields.secret}`), ["Rex bone", "Udo hidden"]);
}

export async function guestsKeepTheirAccounts(): Promise<void> {
  const first = await join("", { guest: true });
  const again = await join("", { guest: true });
  same([/^guest:[a-z2-7]{24}$/.test(first.account), again.account], [true, first.account]);
  await until(() => first.closed);
  same(first.closed?.code, CloseCode.replaced);
  same(await new Promise((resolve) => first.onClose(({ code }) => resolve(code))), CloseCode.replaced);
  const others = [await join("", { guest: "second" }), await join("", { guest: await newGuestKey() })];
  same(new Set([again, ...others].map(({ account }) => account)).size, 3);
}

export async function refusalsSayWhy(): Promise<void> {
  same((await fails(() => join("", { token: "nonsense" }))).code, CloseCode.unauthorized);
  const banned = await fails(() => join("mallory"));
  same([banned.code, String(banned.text).includes("no foxes")], [CloseCode.denied, true]);
  await fails(() => join(""), "either { token } or { guest: true }");
  await fails(() => connect("localhost:8080", { guest: true }), "is not a server's web address");
  await fails(() => connect("/", { guest: true }), "no server accepted a WebSocket at ws://127.0.0.1");
  await fails(() => connect(`wss://${location.host}`, { guest: true }), "that the browser trusts its certificate");
  await ask("link", "silent");
  await fails(() => join("ada", { timeoutMs: 50 }), "did not let the client in within 50 ms");
  await fails(() => join("ada", { signal: AbortSignal.timeout(50) }), "TimeoutError");
  await ask("link", "up");
  const ada = await join("ada", { timeoutMs: Infinity });
  await ask("stop");
  await until(() => ada.closed);
  same(ada.closed?.code, CloseCode.shutdown);
}

/** Returns the module that another version of the zoo's schema would give. */
function zooWith(...changes: [string, string][]): GeneratedModule {
  const xml = changes.reduce((text, [from, to]) => {
    if (!text.includes(from)) throw new Error(`the schema lacks ${from}`);
    return text.replaceAll(from, to);
  }, zoo.$schema.xml);
  return { $schema: { xml } };
}

export async function otherVersionsTalkOrSayWhyNot(): Promise<void> {
  const ada = await join("ada");
  await ada.call(zoo.Adopt, { name: "Rex" });
  const clashes: [string, string, string][] = [
    [`name="n" type="int32"`, `name="n" type="string"`, "zoo.Say.n: its type is string here and int32 on the server"],
    [`name="sound"`, `name="noise"`, "zoo.Cry.noise: the server has sound in its place"],
    [`<value name="grass"/>`, `<value name="hay"/>`, "zoo.Echo.meals.diet.hay: the server has grass in its place"],
    [` reply="Echoed"`, ``, "zoo.Echo: its reply is none here"],
    [`name="secret" type="string" default="hidden"`, `name="secret" type="bool"`, "zoo.Animal.secret: its type is bool"],
  ];
  for (const [from, to, text] of clashes) same((await fails(() => join("ada", { schemas: [zooWith([from, to])] }), text)).code, CloseCode.outdated);
  await ada.sync();

  // This one is newer than the server, and is first used once objects are in view.
  const { $schema: schema } = zooWith(
    [`<value name="grass"/>`, `<value name="hay" was="grass"/>`],
    [`<message name="Say" from="client">`, `<message name="Tell" was="Say" from="client">`],
    [`<message name="Said">`, `<message name="Told" was="Said">`],
    [`<field name="by" type="account"/>`, `<field name="who" was="by" type="account"/><field name="loud" type="uint8" default="3"/>`],
    [`<class name="Animal"`, `<class name="Pet" was="Animal"`],
    [`<field name="friend" type="ref" related="Animal"/>`, `<field name="legs" type="uint8" default="4"/>`],
  );
  const bob = await join("bob", { schemas: [] });
  await bob.sync();
  const [pet] = bob.mirror.all<Record<string, unknown>>({ schema, name: "zoo.Pet", kind: "class" });
  same([pet?.type, pet?.fields.diet, pet?.fields.legs, pet?.visible("legs"), pet?.fields.friend], ["zoo.Pet", "hay", 4, false, 0]);
  const told: unknown[] = [];
  bob.on({ schema, name: "zoo.Told", kind: "message" }, (message) => told.push(message));
  bob.send("zoo.Tell", { n: 5 });
  await bob.sync();
  same(told, [{ n: 5, who: "bob", loud: 3 }]);
  await fails(() => bob.on({ schema: zooWith([`name="sound"`, `name="noise"`]).$schema, name: "zoo.Cry", kind: "message" }, () => {}), "noise");
  same(bob.closed?.code, CloseCode.outdated);
}

export async function reloadsTeachNewTypes(): Promise<void> {
  const first = `<schema name="news"><message name="Item" from="client"><field name="text" type="string" length="4"/></message></schema>`;
  const second = `<schema name="news"><message name="Story" was="Item" from="client"><field name="words" was="text" type="string" length="9"/><field name="page" type="uint8" default="2"/></message></schema>`;
  const ada = await join("ada", { schemas: [{ $schema: { xml: first } }] });
  const wrong = await join("bob", { schemas: [{ $schema: { xml: first.replace("string", "binary") } }] });
  const [items, install] = [[] as unknown[], async (xml: string) => (await ask("install", xml), ada.sync())];
  ada.on("news.Item", (item) => items.push(item));
  ada.onReload(() => items.push("reload"));
  await install(first);
  await fails(() => ada.send("news.Item", { text: "longer" }), "the limit is 4");
  await until(() => wrong.closed);
  same(wrong.closed?.code, CloseCode.outdated);

  await install(second);
  ada.send("news.Item", { text: "longer" });
  await ada.sync();
  await install("");
  await until(() => items.length === 3);
  await fails(() => ada.send("news.Item"), "the server has no message");
  same(items, ["reload", "reload", "reload"]);

  await ask("probe");
  await ada.sync();
  ada.send("probe.Put", { key: 1, x: 2n ** 62n, secret: "mine" });
  same(await ada.call("probe.Earn"), { total: 1 });
  await ada.sync();
  same(ada.mirror.all("probe.Thing").map(({ fields }) => fields), [{ key: 1, x: 2n ** 62n, secret: "mine" }]);
}

export async function aCutLinkLosesNothing(): Promise<void> {
  const ada = await join("ada");
  const [said, links, total] = [[] as number[], [] as boolean[], 600];
  ada.on(zoo.Said, ({ n }) => said.push(n));
  ada.onLink((up) => links.push(up));
  const cuts: Promise<unknown>[] = [];
  for (let n = 0; n < total; n++) {
    ada.send(zoo.Say, { n, text: "x".repeat(n % 100 === 0 ? 400_000 : 100) });
    if (n % 100 === 1) cuts.push(ask("link", "cut"));
    if (n % 5 === 0) await sleep(1);
  }
  await Promise.all(cuts);
  await ada.sync();
  same(said.splice(0), Array.from({ length: total }, (_, n) => n));
  same([links.length >= 2, links.every((up, i) => up === (i % 2 === 1))], [true, true]);

  await ask("link", "down");
  await until(() => !ada.linked);
  for (let n = 1; n <= 100; n++) ada.send(zoo.Point, { hand: n % 2, n });
  const adopted = ada.call(zoo.Adopt, { name: "Rex" });
  await sleep(200);
  await ask("link", "up");
  same(ada.mirror.get(zoo.Animal, (await adopted).animal)?.fields.name, "Rex");
  await ada.sync();
  same([said, links.at(-1), await ask("joins")], [[99, 100], true, "1"]);
}

export async function aResumeLearnsOfTheCloseThatItMissed(): Promise<void> {
  const ada = await join("ada");
  await ask("link", "down");
  await until(() => !ada.linked);
  await ask("replace", "ada");
  await ask("link", "up");
  await until(() => ada.closed);
  same(ada.closed?.code, CloseCode.replaced);
}

export async function aResumeAfterTheEndIsRefused(): Promise<void> {
  const ada = await join("ada");
  await ask("link", "down");
  await until(() => !ada.linked);
  const waiting = fails(() => ada.sync(), "ClosedError");
  await ask("stop");
  await ask("start");
  await ask("link", "up");
  same((await waiting).code, CloseCode.unknown);
}

export async function closingLetsMessagesGoFirst(): Promise<void> {
  const [ada, bob] = [await join("ada"), await join("bob")];
  const said: number[] = [];
  bob.on(zoo.Said, ({ n }) => said.push(n));
  for (let n = 0; n < 5; n++) ada.send(zoo.Say, { n, text: "x".repeat(500_000) });
  await ada.close();
  await until(() => said.length === 5);
}

export async function theBundleRunsInAWorker(): Promise<void> {
  const source = `import { connect } from "${location.origin}/thwonk.js";
    const client = await connect("${await ask("address")}", { guest: true });
    postMessage((await client.call("zoo.Echo", { text: "hello" })).text);
    client.close();`;
  const worker = new Worker(URL.createObjectURL(new Blob([source], { type: "text/javascript" })), { type: "module" });
  same(await new Promise((resolve) => (worker.onmessage = ({ data }) => resolve(data))), "hello");
  worker.terminate();
}
