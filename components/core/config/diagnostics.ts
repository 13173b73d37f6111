import { isDeepStrictEqual } from "node:util";
import { withoutLogin, withoutUrlLogins } from "../../../cluster/redaction";
import { count, indent } from "../../../cluster/wording";
import { withoutStandIns } from "./credentials";
import type { Action, Notice } from "./notices";

/** A reason to refuse a run. */
export interface Problem {
  /** The setting at fault, as the stack file spells it. */
  readonly path: string;
  /** The setting's value, where it is safe to show. */
  readonly value?: unknown;
  readonly reason: string;
  readonly remedy: string;
  /** Set if the problem is a credential that this machine lacks, and not a fault of the stack. */
  readonly lacking?: "SSH key" | "host key";
}

function noticeOf(level: Notice["level"], words: string, given: Action | undefined): Notice {
  const safe = (value: string | null): string | null => value && withoutUrlLogins(value);
  const settings = given?.settings?.map(({ name, from, to }) => ({ name, from: safe(from), to: safe(to) }));
  return {
    level,
    text: withoutStandIns(withoutUrlLogins(words)),
    ...(given && { action: { ...given, ...(settings && { settings }) } }),
  };
}

/** Collects what the checks find, so that the user hears all of it at once. */
export class Diagnostics {
  readonly problems: Problem[] = [];
  readonly notices: Notice[] = [];

  refuse(problem: Problem): void {
    // Each agent checks the settings that all share.
    if (!this.problems.some((known) => isDeepStrictEqual(known, problem))) this.problems.push(problem);
  }

  /** Says what the run does. */
  announce(text: string, action?: Action): void {
    this.notices.push(noticeOf("info", text, action));
  }

  warn(text: string, action?: Action): void {
    this.addOnce(noticeOf("warning", text, action));
  }

  skip(check: string, reason: string): void {
    this.addOnce({ ...noticeOf("warning", `Not checked: ${check}, because ${reason}.`, undefined), isUnchecked: true });
  }

  private addOnce(notice: Notice): void {
    if (!this.notices.some(({ text }) => text === notice.text)) this.notices.push(notice);
  }
}

/** Spells a path as `pulumi config set --path` takes it. */
export function settingPath(...[section, ...rest]: readonly PropertyKey[]): string {
  const step = (key: PropertyKey): string =>
    typeof key === "number"
      ? `[${key}]`
      : /^[\w-]+$/.test(String(key))
        ? `.${String(key)}`
        : `[${JSON.stringify(key)}]`;
  return `weft${section === undefined ? "" : `:${String(section)}`}${rest.map(step).join("")}`;
}

const valueLength = 80;

/** Any setting may have been given a URL with a login in it. */
function showValue(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) => (typeof item === "string" ? withoutLogin(item) : item));
}

export function describeProblem({ path, value, reason, remedy }: Problem): string {
  const json = value === undefined ? "" : ` = ${showValue(value)}`;
  const shown = json.length > valueLength ? `${json.slice(0, valueLength)}…` : json;
  return `${withoutUrlLogins(path)}${shown}\n${indent(withoutUrlLogins(`${reason}\n${remedy}`))}`;
}

export function describeProblems(problems: readonly Problem[]): string {
  const heading = `Weft found ${count(problems.length, "problem")} and has changed nothing.`;
  return [heading, ...problems.map(describeProblem)].join("\n\n");
}
