// The way to the client's room: one carrier or, in a cluster, one after another as the room moves and nodes die.

import type { Bytes } from "./bytes.js";
import { Carrier, socketURL } from "./carrier.js";
import { Clock } from "./clock.js";
import { CloseCode, ClosedError, textOf } from "./errors.js";
import { type Frame, Kind, parseFrame, readTexts, type SignIn, startFrame } from "./frames.js";
import { Parked } from "./parked.js";

/** How long the client looks for its room, as long as a server waits for a lost link. */
const PATIENCE_MS = 30_000;
/** How long a node has to answer before the next is tried. */
const ATTEMPT_MS = 3000;
/** The mean wait after a node has said no. */
const RETRY_MS = 250;
/** How many redirects in a row count as a loop. */
const MAX_HOPS = 16;
const MAX_NODES = 8;
const SENT_ON = 39;
const NODE_ALIVE = 40;
const SAME_NODE = 41;
const FINAL: readonly number[] = [CloseCode.protocol, CloseCode.outdated, CloseCode.denied, CloseCode.replaced, CloseCode.abusive];

export interface Identity {
  readonly room: string;
  /** Adds who the client is to a request, unless that has a pass as its token. */
  signIn(binding: Bytes, request: SignIn): Promise<Bytes>;
  readonly refresh: (() => Promise<void>) | undefined;
}

export interface RouteEvents {
  /** Runs a step once all that came before it has been dealt with. */
  inTurn(step: () => void): void;
  frame(frame: Frame): void;
  link(up: boolean): void;
  /** The last node will say no more. Returns the calls to send again, given the tags of those that never reached it. */
  broken(unsent: ReadonlySet<number>): Bytes[];
  /** The frames that follow are another node's. */
  arrived(): void;
  end(error: ClosedError): void;
}

type Timer = ReturnType<typeof setTimeout>;

/** The time between leaving a node, or losing it, and the next welcome. */
interface Journey {
  /** The node that it began at, which that node's list leaves out. */
  readonly from: string;
  readonly request: SignIn;
  readonly giveUpAt: number;
  hops: number;
  tries: number;
  /** Starts the next attempt, or ends one that has no answer. */
  timer?: Timer;
  /** A sign-in at another node. No plugin knows of it until the client accepts the types, so it costs the present carrier nothing. */
  attempt?: { readonly carrier: Carrier; readonly frames: Frame[] } | undefined;
  /** What the client ends with if it gives up. */
  cause?: ClosedError;
  /** The present carrier has had a redirect, or else is the new one and awaits its welcome. */
  stage?: "sentOn" | "arrived" | undefined;
  /** Whether messages may have been lost. */
  broken?: boolean;
  refreshed?: boolean;
}

export class Route {
  readonly clock = new Clock();
  carrier: Carrier;
  /** Is empty unless the server is a node of a cluster. */
  stay = "";
  /** What the game was last told. */
  linked = true;
  private state: "up" | "lost" | "over" = "up";
  /** The room of the last welcome. */
  private room = "";
  private nodes: string[] = [];
  private journey: Journey | undefined;
  private parked: Parked | undefined;

  constructor(
    url: URL,
    private readonly identity: Identity,
    private readonly events: RouteEvents,
  ) {
    this.carrier = this.dial(url, { room: identity.room });
  }

  get outbox() {
    return this.parked?.outbox ?? this.carrier.outbox;
  }

  send(frame: Bytes, stream?: string): void {
    if (this.parked) this.parked.outbox.add(frame, stream);
    else this.carrier.send(frame, stream);
  }

  /** Answers types or a welcome. A new node is told how far the inputs had got. */
  accept(lastInput: number, confirmed: number): void {
    const input = this.parked && Math.max(confirmed, this.parked.settledInput(lastInput));
    if (this.journey?.stage !== "sentOn") this.carrier.send(startFrame({ kind: Kind.types, input: input ?? 0 }).done());
  }

  /** Whether the client has followed a redirect to this node, and lost nothing on the way. */
  get followed(): boolean {
    return this.journey?.stage === "arrived" && !this.journey.broken;
  }

  welcomed(room: string, stay: string): void {
    [this.room, this.stay] = [room, stay];
    if (this.journey?.stage !== "arrived") return;
    const { parked } = this;
    this.endJourney();
    this.parked = undefined;
    for (const { frame, stream } of parked!.withdraw()) this.carrier.send(frame, stream);
  }

  tellLink(up: boolean): void {
    if (this.linked !== up && this.room) this.events.link((this.linked = up));
  }

  close(error: ClosedError): Promise<void> {
    this.endJourney();
    return this.carrier.close(error);
  }

  private dial(url: URL, request: SignIn): Carrier {
    const on = (present: () => void, attempted: (journey: Journey) => void) =>
      this.events.inTurn(() => (carrier === this.carrier ? present() : carrier === this.journey?.attempt?.carrier && attempted(this.journey)));
    const carrier: Carrier = new Carrier(url, this.clock, {
      open: (binding) => {
        if (carrier === this.journey?.attempt?.carrier) clearTimeout(this.journey.timer);
        this.identity.signIn(binding, request).then(
          (frame) => carrier.send(frame),
          (thrown) => this.giveUp(new ClosedError(CloseCode.unauthorized, `the guest's key cannot sign: ${textOf(thrown)}`)),
        );
      },
      frame: (bytes) => on(() => this.take(parseFrame(bytes)), (journey) => this.takeAttempted(journey, parseFrame(bytes))),
      link: (up) => on(() => this.noteLink(up), (journey) => this.setback(journey, silence())),
      end: (error) => on(() => this.outlive(error), (journey) => this.setback(journey, error)),
    });
    return carrier;
  }

  private take(frame: Frame): void {
    if (frame.kind === Kind.nodes) this.nodes = readTexts(frame.body).slice(0, MAX_NODES);
    else if (frame.kind === Kind.returned) this.parked?.takeBack(frame.body);
    else if (frame.kind !== Kind.redirect) this.events.frame(frame);
    else {
      const journey = this.begin("sent");
      if (!journey.broken) journey.request.why = "sent";
      journey.stage = "sentOn";
      this.park();
      this.carrier.send(startFrame({ kind: Kind.redirect }).done());
      this.follow(journey, frame);
    }
  }

  private takeAttempted(journey: Journey, frame: Frame): void {
    const { frames } = journey.attempt!;
    if (frame.kind === Kind.redirect && frames.length === 0) return this.follow(journey, frame);
    frames.push(frame);
    this.arriveIfReady(journey);
  }

  private begin(why: string): Journey {
    const request = { room: this.room || this.identity.room, stay: this.stay, why };
    return (this.journey ??= { request, from: this.carrier.url.href, giveUpAt: performance.now() + PATIENCE_MS, hops: 0, tries: 0 });
  }

  private endJourney(): void {
    if (this.journey) dropAttempt(this.journey);
    this.journey = undefined;
  }

  private park(): Parked {
    return (this.parked ??= new Parked(this.carrier.outbox));
  }

  private giveUp(error: ClosedError): void {
    void this.close(new ClosedError(CloseCode.normal, ""));
    this.events.inTurn(() => this.events.end(error));
  }

  private noteLink(up: boolean): void {
    const { journey } = this;
    this.state = up ? "up" : "lost";
    if (journey?.stage === "arrived") {
      // Before its welcome it has nothing to resume.
      void this.carrier.close(silence());
      return this.outlive(silence());
    }
    if (up && journey?.stage !== "sentOn") this.endJourney();
    else if (!up && journey) this.arriveIfReady(journey);
    else if (!up && this.nodes.length > 0) this.retry(this.begin("lost"));
    if (this.journey?.stage !== "arrived") this.tellLink(up);
  }

  /** Decides whether the client carries on, now that its connection has ended. */
  private outlive(error: ClosedError): void {
    let { journey } = this;
    this.state = "over";
    if (journey?.stage === "arrived") {
      journey.stage = undefined;
      return this.setback(journey, error);
    }
    if (journey?.stage !== "sentOn" || error.code !== SENT_ON) {
      const why = error.code === CloseCode.shutdown ? "stopped" : "lost";
      const survivable = why === "stopped" || error.code === CloseCode.timeout || error.code === CloseCode.unknown;
      if (!survivable || (!journey && this.nodes.length === 0)) return this.giveUp(error);
      if (!journey) this.attempt((journey = this.begin(why)));
      if (journey.stage !== "sentOn") journey.request.why = why;
      journey.cause = error;
      this.breakOff(journey);
    }
    this.arriveIfReady(journey);
  }

  private breakOff(journey: Journey): void {
    const parked = this.park();
    journey.broken = true;
    parked.resend(this.events.broken(parked.callTags()));
    this.tellLink(false);
  }

  private follow(journey: Journey, redirect: Frame): void {
    const [address, room, token] = readTexts(redirect.body, 3);
    Object.assign(journey.request, { room, token });
    if (++journey.hops <= MAX_HOPS) return this.attempt(journey, address);
    this.giveUp(new ClosedError(CloseCode.shutdown, "the nodes keep sending the client on: the operator should check cluster.advertise_web"));
  }

  private retry(journey: Journey): void {
    journey.timer = setTimeout(() => this.attempt(journey), RETRY_MS * (0.5 + Math.random()));
  }

  private attempt(journey: Journey, address?: string): void {
    dropAttempt(journey);
    if (this.state === "over" && performance.now() > journey.giveUpAt) return this.giveUp(journey.cause ?? silence());
    // Chance spreads the clients of one node over the others. Those that it has been on come last, since they may be running or have started again.
    if (journey.tries === 0) this.nodes.push(...this.nodes.splice(0, Math.floor(Math.random() * this.nodes.length)));
    const known = [...new Set([...this.nodes, journey.from, this.carrier.url.href])];
    address ??= known[journey.tries++ % known.length]!;
    try {
      journey.attempt = { carrier: this.dial(socketURL(address), journey.request), frames: [] };
      journey.timer = setTimeout(() => this.setback(journey, silence()), ATTEMPT_MS);
    } catch (thrown) {
      this.setback(journey, new ClosedError(CloseCode.timeout, textOf(thrown)));
    }
  }

  /** Decides what follows a sign-in that has failed. */
  private setback(journey: Journey, error: ClosedError): void {
    const [{ code }, { request }, over] = [error, journey, this.state === "over"];
    dropAttempt(journey);
    journey.hops = 0;
    // If the very node is alive that has ended the connection, the client was kicked or replaced while it could not hear.
    if (code === SAME_NODE && over) return this.giveUp(journey.cause ?? error);
    if (code === SAME_NODE || code === NODE_ALIVE) return this.retry(journey);
    if (FINAL.includes(code) || (code === CloseCode.full && !this.room)) return this.giveUp(error);
    if (code === CloseCode.full && request.room !== this.room) {
      // On one node the move would have failed, and left the player where it was.
      Object.assign(request, { room: this.room, token: "" });
      return this.attempt(journey);
    }
    journey.cause = error;
    if (code !== CloseCode.unauthorized || request.token) {
      // A pass may have expired before the token.
      if (code === CloseCode.unauthorized) request.token = "";
      this.retry(journey);
    } else if (this.identity.refresh && !journey.refreshed) {
      const goOn = (refreshed: boolean) => this.journey === journey && !journey.attempt && this.retry(Object.assign(journey, { refreshed }));
      this.identity.refresh().then(() => goOn(true), () => goOn(false));
    } else {
      return this.giveUp(error);
    }
    if (over) this.tellLink(false);
  }

  /** Makes the attempt the client's connection, once it has an answer and the old one has nothing more to say. */
  private arriveIfReady(journey: Journey): void {
    const { attempt } = journey;
    if (!attempt?.frames.length || this.state === "up") return;
    if (this.state === "lost") this.breakOff(journey);
    if (this.journey !== journey) return;
    void this.carrier.close(new ClosedError(CloseCode.normal, ""));
    clearTimeout(journey.timer);
    [this.carrier, this.state, journey.attempt, journey.stage] = [attempt.carrier, "up", undefined, "arrived"];
    this.events.arrived();
    for (const frame of attempt.frames) this.events.inTurn(() => this.take(frame));
  }
}

function silence(): ClosedError {
  return new ClosedError(CloseCode.timeout, "the node fell silent");
}

function dropAttempt(journey: Journey): void {
  clearTimeout(journey.timer);
  void journey.attempt?.carrier.close(new ClosedError(CloseCode.normal, ""));
  journey.attempt = undefined;
}
