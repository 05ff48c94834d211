import type { Visit } from "../page";
import { post } from "../request";
import { h, type Child } from "../view";
import { field, name, select, verbatim } from "./basics";
import { ask } from "./dialog";

const hour = 3600;
const day = 24 * hour;

const banLengths: [seconds: string, label: string][] = [
  [String(hour), "An hour"],
  [String(day), "A day"],
  [String(7 * day), "A week"],
  [String(30 * day), "30 days"],
  ["", "For good"],
];

function reasonField(): Child {
  return field("Reason, shown to the player", h("input", { name: "reason", autocomplete: "off", placeholder: "Optional" }));
}

export function kick(visit: Visit, account: string): void {
  ask(visit, {
    title: ["Kick ", name(account), "?"],
    body: [h("p", {}, "The player is disconnected, and may join again at once."), reasonField()],
    verb: "Kick",
    dangerous: true,
    async act(values) {
      await post("kick", { account, reason: values("reason") });
      return ["Kicked ", name(account), "."];
    },
  });
}

/** Bans an account, asking which if none is given. */
export function ban(visit: Visit, given?: string): void {
  ask(visit, {
    title: given ? ["Ban ", name(given), "?"] : "Ban an account",
    body: [
      h("p", {}, "The player is disconnected, and cannot join until the ban ends."),
      !given && field("Account", h("input", { ...verbatim, name: "account", required: true })),
      reasonField(),
      field("Length", select("seconds", banLengths, String(day))),
    ],
    verb: "Ban",
    dangerous: true,
    async act(values) {
      const account = given ?? values("account");
      await post("ban", { account, reason: values("reason"), seconds: Number(values("seconds")) || undefined });
      return ["Banned ", name(account), "."];
    },
  });
}

export function unban(visit: Visit, account: string): void {
  ask(visit, {
    title: ["Unban ", name(account), "?"],
    body: h("p", {}, "The player may join again at once."),
    verb: "Unban",
    async act() {
      await post("unban", { account });
      return ["Unbanned ", name(account), "."];
    },
  });
}
