// How accounts are shown.

/** As BotPrefix in page.go. */
const botPrefix = "bot:";

export const gold = "#ffd23f";
const palette = ["#ff6481", "#56c8ff", "#4be39a", "#b18cff", "#ff9a52", "#ff7ce0", "#3fe0dc", "#b4e657", "#7f9dff"];

/** Colours go by first sight, so that a small room never has two alike. */
const colours = new Map<string, string>();

export const isBot = (account: string): boolean => account.startsWith(botPrefix);

export const nameOf = (account: string): string => (isBot(account) ? account.slice(botPrefix.length) : account || "The arena");

export function colourOf(account: string, me: string): string {
  if (account === me) return gold;
  const colour = colours.get(account) ?? palette[colours.size % palette.length] ?? gold;
  colours.set(account, colour);
  return colour;
}

export function suggestName(): string {
  const pick = (words: string[]) => words[Math.floor(Math.random() * words.length)] ?? "";
  return `${pick(["Bold", "Swift", "Sly", "Lucky", "Jolly", "Wild"])} ${pick(["Otter", "Lynx", "Newt", "Wren", "Yak", "Moth", "Fox"])}`;
}
