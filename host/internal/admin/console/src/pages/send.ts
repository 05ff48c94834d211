import { operatorMaySend, type Type } from "../api";
import { clock, json } from "../format";
import type { Page } from "../page";
import { button, card, empty, field, form, link, name, notice, select, state, verbatim } from "../parts/basics";
import { get, parse, reason, request, Unreachable } from "../request";
import { h, valueOf, type Child } from "../view";

interface Result {
  ok: boolean;
  reason?: string;
  error?: string;
  reply?: { type: string; data: unknown };
}

interface Sent {
  number: number;
  time: number;
  type: string;
  target: string;
  result: Result;
}

const keptResults = 10;

/** Makes the line for POST /api/emit. The data goes as it was typed, so that no number is rounded. */
function line(envelope: object, data: string): string {
  // This also makes sure that the text is one value, with no line break inside a string.
  JSON.parse(data);
  return `${JSON.stringify(envelope).slice(0, -1)},"data":${data.replace(/[\r\n]/g, " ")}}\n`;
}

async function emit(body: string): Promise<Result> {
  try {
    return parse<Result>(await (await request("POST", "emit", { body })).text());
  } catch (error) {
    const doubt = error instanceof Unreachable ? " The message may or may not have arrived." : "";
    return { ok: false, reason: "no result", error: reason(error) + doubt };
  }
}

function outcome({ number, time, type, target, result }: Sent): Child {
  return h(
    "li",
    { key: String(number) },
    h("p.badges", {}, state(result.ok ? "ok" : (result.reason ?? "failed")), h("strong", {}, type), h("span.hint", {}, "to ", name(target), ` at ${clock(time)}`)),
    result.error && h("p", {}, name(result.error)),
    result.reply && h("pre", {}, `${result.reply.type} ${json(result.reply.data, "")}`),
  );
}

export const send: Page = {
  path: "send",
  title: "Send",
  place: 90,
  icon: "M21 3L3 10l8 3 3 8zM21 3L11 13",
  open(visit) {
    /** What has been typed for each type, so that a look at another loses nothing. */
    const drafts = new Map<string, string>();
    let results: Sent[] = [];
    let problem = "";
    let busy = false;
    let resets = 0;
    /** The type to start with. It is kept, so that loading a plugin does not change the form. */
    let first: string | undefined;

    const submit = async (type: string, values: (name: string) => string) => {
      if (busy) return;
      let body: string;
      try {
        body = line({ type, [values("holder")]: values("target") }, values("data"));
      } catch (error) {
        problem = `The data is not JSON: ${reason(error)}`;
        return visit.redraw();
      }
      [problem, busy] = ["", true];
      visit.redraw();
      const result = await emit(body);
      const number = (results[0]?.number ?? 0) + 1;
      results = [{ number, time: Date.now(), type, target: values("target"), result }, ...results].slice(0, keptResults);
      busy = false;
      visit.redraw();
    };

    const composer = (types: Type[], type: Type) => {
      const reset = () => {
        drafts.delete(type.name);
        [problem, resets] = ["", resets + 1];
        visit.redraw();
      };
      const input = (event: Event) => drafts.set(type.name, valueOf(event));
      return form(
        "card",
        (values) => void submit(type.name, values),
        h("h2", {}, "A message from the operator"),
        field("Type", select("type", types.map(({ name }) => [name, name]), type.name, (chosen) => visit.set({ type: chosen }))),
        (type.doc || type.reply) && h("p.hint", {}, type.doc, type.reply && ` Its reply is ${type.reply}.`),
        h(
          "div.tools",
          {},
          field("To", select("holder", [["room", "A room"], ["account", "An account"]], "room")),
          field("Name", h("input", { ...verbatim, name: "target", required: true, value: "main" })),
        ),
        field(
          "Data, as JSON",
          h("textarea", { ...verbatim, key: `${type.name} ${resets}`, name: "data", rows: 10, on: { input } }, drafts.get(type.name) ?? json(type.example ?? {}, "")),
        ),
        problem !== "" && notice("bad", problem),
        h("div.actions", {}, button("Reset", reset), h("button.primary", { "aria-disabled": busy && "true" }, busy ? "Sending…" : "Send")),
      );
    };

    return async () => {
      const types = (await get<Type[]>("types")).filter(operatorMaySend);
      return () => {
        const wanted = visit.param("type") || (first ??= types[0]?.name);
        if (!wanted) return empty("No plugin declares a message that you could send.");
        const type = types.find(({ name }) => name === wanted);
        if (!type) return empty("There is no message ", name(wanted), " that you could send. ", link("send", {}, "Pick another"));
        const log = results.length > 0 && h("ol.results", {}, results.map(outcome));
        return h("div.columns", {}, composer(types, type), card("Results", h("div", { "aria-live": "polite" }, log || empty("Nothing has been sent yet."))));
      };
    };
  },
};
