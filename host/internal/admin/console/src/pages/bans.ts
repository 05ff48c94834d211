import { date } from "../format";
import type { Page, Visit } from "../page";
import { button, empty, filter, name } from "../parts/basics";
import { ban, unban } from "../parts/moderation";
import { grid, loadPage, type Column } from "../parts/table";
import { h } from "../view";

interface Ban {
  account: string;
  until: string;
  reason?: string;
}

function columns(visit: Visit): Column<Ban>[] {
  return [
    { title: "Account", kind: "lead", cell: (ban) => name(ban.account) },
    { title: "Reason", kind: "wide", cell: (ban) => name(ban.reason || "–") },
    { title: "Until", kind: "double", cell: (ban) => date(ban.until) },
    { title: "Actions", kind: "buttons", cell: (ban) => h("div.actions", {}, button("Unban", () => unban(visit, ban.account))) },
  ];
}

export const bans: Page = {
  path: "bans",
  title: "Bans",
  place: 60,
  icon: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM5.7 5.7l12.6 12.6",
  open: (visit) => async () => {
    const q = visit.param("q");
    const [{ bans }, pager] = await loadPage<{ total: number; bans: Ban[] }>(visit, "bans", { q });
    const none = q ? "No ban matches." : "Nobody is banned.";
    return () => [
      h("div.tools", {}, filter(visit, "q", "Account", "Part of a name"), h("div.actions", {}, button("Ban an account", () => ban(visit), "danger"))),
      h("section.card", {}, bans.length > 0 ? grid(columns(visit), bans, (ban) => ban.account) : empty(none), pager),
    ];
  },
};
