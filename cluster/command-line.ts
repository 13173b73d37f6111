import type { V1Container } from "@kubernetes/client-node";

export function commandLineOf({ command, args }: Pick<V1Container, "command" | "args">): string[] {
  return [...(command ?? []), ...(args ?? [])];
}

/** Also splits single arguments at spaces, such as the script of `sh -c`. Quotes are ignored. */
export function commandWordsOf(container: V1Container): string[] {
  return commandLineOf(container).flatMap((word) => word.split(/\s+/));
}

/** The value of `--name=value` or `--name value`. The last one counts, as it does for the program. */
export function flagValue(words: readonly string[], name: string): string | undefined {
  const index = words.findLastIndex((word) => word === `--${name}` || word.startsWith(`--${name}=`));
  const word = words[index];
  return word === `--${name}` ? words[index + 1] : word?.slice(`--${name}=`.length);
}
