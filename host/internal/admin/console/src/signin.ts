import { brand, field, form, notice } from "./parts/basics";
import * as session from "./session";
import { h, type Child } from "./view";

export function signInForm(): Child {
  return h(
    "main.signin",
    { key: "signin" },
    form(
      "card",
      (values) => session.signIn(values("token").trim()),
      brand(),
      h("h1", {}, "Sign in to the console"),
      session.complaint !== "" && notice("bad", session.complaint),
      field("Token", h("input", { name: "token", type: "password", required: true, autocomplete: "off" })),
      h("button.primary", {}, "Sign in"),
      h(
        "p.hint",
        {},
        "It is the ",
        h("code", {}, "token"),
        " in ",
        h("code", {}, "server.json"),
        ", in the server’s data folder. This tab keeps it until you sign out or close the tab.",
      ),
    ),
  );
}
