// Keeps the operator's token, for this tab only.

const storageKey = "thwonk.token";

/** Tells of each sign-in and sign-out, as the event "change". */
export const changes = new EventTarget();

/** Why the last token was dropped, if the operator did not ask for that. */
export let complaint = "";

export function token(): string | null {
  return sessionStorage.getItem(storageKey);
}

export function signIn(token: string): void {
  // Anything else could not be sent in a header.
  if (!/^[!-~]+$/.test(token)) return signOut("That is not a token: a token is one word of plain letters, digits and signs.");
  sessionStorage.setItem(storageKey, token);
  changes.dispatchEvent(new Event("change"));
}

export function signOut(why = ""): void {
  complaint = why;
  sessionStorage.removeItem(storageKey);
  changes.dispatchEvent(new Event("change"));
}

/** Takes a token out of the address, where onlookers and bookmarks would get it. */
export function takeFromAddress(): string | null {
  const found = new URLSearchParams(location.hash.slice(1)).get("token");
  if (found !== null) history.replaceState(null, "", location.pathname);
  return found;
}
