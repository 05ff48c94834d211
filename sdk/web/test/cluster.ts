// Games against two real nodes, with the room "one" on the first and "two" on the second.

import { type Client, CloseCode, connect, type ConnectOptions } from "../src/index.js";
import { ask, fails, same, sleep, until } from "./check.js";
import * as zoo from "./gen/zoo.js";
import { clients } from "./play.js";

/** The one outlasts a brief token, and the other the time in which a node tells its clients of another that it knows. */
const [EXPIRY_MS, ROSTER_MS] = [3000, 1500];

interface Player {
  client: Client;
  /** Checks all that the handlers have been told since it was last called. */
  wasTold(...want: string[]): Promise<void>;
}

async function join(address: string, options: ConnectOptions): Promise<Player> {
  const [client, news] = [await connect(address, { schemas: [zoo], ...options }), [] as string[]];
  clients.push(client);
  client.onLink((up) => news.push(`link ${up}`));
  client.onMove((room) => news.push(`move ${room}`));
  client.onReload(() => news.push("reload"));
  client.watch(zoo.Animal, { add: ({ fields }) => news.push(`add ${fields.name}`), remove: ({ fields }) => news.push(`remove ${fields.name}`) });
  return {
    client,
    async wasTold(...want) {
      await until(() => news.length >= want.length);
      await client.sync();
      same(news.splice(0), want);
    },
  };
}

async function start(options: ConnectOptions = {}, token = "token") {
  const first = await ask("add");
  // A slow machine may outlast a brief token.
  const signIn = async (): Promise<Player> =>
    join(first, { token: await ask(token, "ann"), room: "one", ...options }).catch((error) => {
      if (token === "briefToken" && error?.code === CloseCode.unauthorized) return signIn();
      throw error;
    });
  const ann = await signIn();
  const expired = token === "token" ? undefined : sleep(EXPIRY_MS);
  const second = await ask("add");
  const bob = await join(second, { token: await ask("token", "bob"), room: "two" });
  await ann.client.call(zoo.Adopt, { name: "ant" });
  await bob.client.call(zoo.Adopt, { name: "bee" });
  await Promise.all([ann.wasTold("add ant"), bob.wasTold("add bee"), expired]);
  same([await nodeOf(ann), await nodeOf(bob)], ["n1", "n2"]);
  return { first, second, ann, bob };
}

async function nodeOf({ client }: Player): Promise<string> {
  return (await client.call(zoo.Echo)).text;
}

/** Sends numbered inputs, calls and syncs from before meanwhile until after it, and checks that each came back once and in order. */
async function stream({ client }: Player, meanwhile: () => Promise<unknown>): Promise<void> {
  const said: number[] = [];
  let [sent, stop] = [0, false];
  client.on(zoo.Said, ({ n }) => said.push(n));
  const repeat = async (step: (n: number) => unknown) => {
    for (let n = 0; !stop; await sleep(1)) await step(n++);
  };
  const running = Promise.all([
    repeat(() => Array.from({ length: 10 }, () => client.sendInput(zoo.Say, { n: ++sent }))),
    repeat(async (big) => same((await client.call(zoo.Echo, { big })).big, big)),
    repeat(() => client.sync()),
  ]);
  try {
    await until(() => sent > 200);
    await Promise.race([running, meanwhile()]);
    const after = sent;
    await until(() => sent > after + 200);
  } finally {
    stop = true;
    await running;
  }
  await client.sync();
  same(said, Array.from({ length: sent }, (_, i) => i + 1));
  await until(() => client.mirror.input === sent);
}

export async function inAClusterAnyNodeLeadsToTheRoom(): Promise<void> {
  const { first, ann } = await start({}, "briefToken");
  for (const options of [{ token: await ask("token", "cy") }, { guest: true }]) {
    const player = await join(first, { room: "two", ...options });
    await player.wasTold("add bee");
    same(await nodeOf(player), "n2");
  }
  await stream(ann, async () => {
    for (let trip = 0; trip < 3; trip++) {
      ann.client.send(zoo.Go, { room: "two" });
      await ann.wasTold("remove ant", "move two", "add bee");
      same(await nodeOf(ann), "n2");
      ann.client.send(zoo.Go, { room: "one" });
      await ann.wasTold("remove bee", "move one", "add ant");
    }
  });
}

export async function inAClusterACloseLosesNothingThatWasSent(): Promise<void> {
  const { ann, bob } = await start();
  ann.client.send(zoo.Go, { room: "two" });
  // More than the old room reads in one turn.
  for (let n = 0; n < 600; n++) ann.client.send(zoo.Say, { n });
  ann.client.send(zoo.Adopt, { name: "last" });
  await ann.client.close();
  await bob.wasTold("add last");
}

export async function inAClusterADrainIsNextToNothing(): Promise<void> {
  const { ann } = await start();
  await ann.client.call(zoo.Adopt, { name: "mayfly" });
  const [ant] = ann.client.mirror.all(zoo.Animal);
  await stream(ann, () => ask("drain"));
  await ann.wasTold("add mayfly", "remove mayfly");
  same([await nodeOf(ann), await ask("comings"), ann.client.mirror.all(zoo.Animal).map((animal) => animal === ant)], ["n2", "2 joins, 0 leaves", [true]]);
}

export async function inAClusterClientsOutliveTheirNode(): Promise<void> {
  const { first, second, ann } = await start({ refreshToken: () => ask("token", "ann") }, "briefToken");
  await ask("reach", "down");
  await sleep(1000);
  await ask("reach", "up");
  await ann.wasTold("link false", "link true");
  same([await nodeOf(ann), await ask("comings")], ["n1", "2 joins, 0 leaves"]);

  const replaced = await join(first, { token: await ask("token", "cy"), room: "one" });
  await join(second, { token: await ask("token", "cy"), room: "two" });
  await until(() => replaced.client.closed?.code === CloseCode.replaced);

  // The page does not yield until the calls have been sent to a node that is gone.
  const request = new XMLHttpRequest();
  request.open("POST", "/do/vanish", false);
  request.send();
  const [keyed, plain] = [ann.client.call(zoo.Echo, {}, { key: "k" }), ann.client.call(zoo.Echo)];
  await Promise.all([fails(() => plain, "may have run"), fails(() => ann.client.sync(), "may have run")]);
  same((await keyed).text, "n2");
  await ann.wasTold("link false", "remove ant", "move one", "link true");
}

export async function inAClusterANodeThatStopsLosesNoClient(): Promise<void> {
  const { ann } = await start();
  await sleep(ROSTER_MS);
  await ask("stop");
  await ann.wasTold("link false", "remove ant", "move one", "link true");
  same(await nodeOf(ann), "n2");
}

export async function inAClusterAClientWhoseNewNodeDiesBeforeItsWelcomeTurnsBack(): Promise<void> {
  const { ann } = await start();
  await ask("doomSecond");
  ann.client.send(zoo.Go, { room: "two" });
  await until(() => ann.client.room === "two" || ann.client.closed !== undefined);
  same(await nodeOf(ann), "n1");
}
