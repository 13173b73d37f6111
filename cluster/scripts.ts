import { readFileSync } from "node:fs";
import { basename } from "node:path";

/** A container command that runs a script. Every `$` is escaped, since the kubelet expands `$(NAME)` and `$$`. */
export function inlineScript(name: string, source: string, args: readonly string[]): string[] {
  return [source.startsWith("#!/bin/bash") ? "bash" : "sh", "-c", withoutComments(source), name, ...args].map(literal);
}

export function scriptCommand(file: string, args: readonly string[]): string[] {
  return inlineScript(basename(file), readFileSync(file, "utf8"), args);
}

/** Escapes a container's argument against the kubelet's variable expansion. */
export function literal(text: string): string {
  return text.replaceAll("$", () => "$$");
}

/** The inverse of `literal`, for a command that no kubelet expands. */
export function expanded(text: string): string {
  return text.replaceAll("$$", () => "$");
}

/** A pod template that holds a script must not change, and so restart its pods, when a comment is reworded. */
export function withoutComments(source: string): string {
  return source.replace(/^[ \t]*#(?: .*)?\n/gm, "");
}
