const namesShown = 8;

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** Rounds up, so that a size above a limit never reads as equal to it. */
export function kibibytes(bytes: number): string {
  return `${Math.ceil(bytes / 1024)} KiB`;
}

/** Lists names, but never so many that the rest of the message is lost. */
export function listOf(names: readonly string[], separator = ", "): string {
  const shown = names.slice(0, namesShown).join(separator);
  return names.length > namesShown ? `${shown} and ${names.length - namesShown} more` : shown;
}

/** What follows the first line of a node's failure may quote a log. */
export function firstLine(text: string): string {
  return text.split("\n", 1).join("");
}

export function indent(text: string, by = "  "): string {
  return text.replace(/^(?=.)/gm, by);
}
