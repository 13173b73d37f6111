// Redacts a server's answer or a command's output, so that a failure message can quote it.
import { unescape } from "node:querystring";
import { stripVTControlCharacters } from "node:util";
import { withoutSecrets, withoutUrlLogins } from "../redaction";
import type { CommandCheck, PrometheusCheck, UrlCheck, UserCheck } from "./check";
import { authorizationOf } from "./http";

const longestLine = 300;

function httpSecrets(check: UrlCheck | PrometheusCheck): string[] {
  const { username, password, searchParams, search } = new URL(check.url);
  const headers = [...Object.values(check.headers ?? {}), authorizationOf(check) ?? ""];
  return [
    // A user without a password is an API key.
    check.password ?? check.user ?? "",
    unescape(password || username),
    search.slice(1),
    ...searchParams.values(),
    // A server may repeat a credential without its scheme, or one cookie of several.
    ...headers.flatMap((value) => [value, ...value.split(";").map((part) => part.trim().replace(/^[^ =]+[ =]/, ""))]),
  ];
}

/** A shell's errors repeat the command. Its plain words stay, since without them "not found" would say nothing. */
function commandSecrets({ command, env = {} }: CommandCheck): string[] {
  const words = command.split(/[\s"'`=:@;&|<>(),?]+/);
  const labelled =
    /(?:(?:pass|token|secret|key)\w*["']?[=: ]|bearer |basic |\s-[up] ?)\s*("[^"]*"|'[^']*'|[^\s"';&|]+)/gi;
  return [
    ...command.split("\n").filter((line) => /\S\s+\S/.test(line)),
    ...words.filter((word) => word.length >= 20 || (word.length >= 6 && /\d|[a-z][A-Z]/.test(word))),
    ...[...command.matchAll(labelled)].flatMap(([, value = ""]) => value.split(/["':]/)),
    ...Object.values(env),
  ];
}

/** A command inherits these, and Pulumi's own passphrase and access token are among them. */
function inheritedSecrets(): string[] {
  return Object.entries(process.env).flatMap(([name, value = ""]) =>
    /PASSW|PASSPHRASE|TOKEN|SECRET|_KEY$|^PULUMI_CONFIG$/i.test(name) ? value : [],
  );
}

/** Output is shown by lines, so each line of a multi-line secret is redacted too. */
function spellingsOf(secret: string): string[] {
  const encoded = [
    JSON.stringify(secret).slice(1, -1),
    encodeURIComponent(Buffer.from(secret).toString()),
    Buffer.from(secret).toString("base64"),
  ];
  return [...secret.split(/\p{Cc}/u), ...encoded].map((each) => each.trim());
}

/** Knows the secrets of all checks, since one may print another's. */
export function quoterFor(checks: readonly UserCheck[]): (text: string) => string {
  const given = checks.flatMap((check) => (check.kind === "command" ? commandSecrets(check) : httpSecrets(check)));
  const secrets = [...new Set([...given, ...inheritedSecrets()].flatMap(spellingsOf))];
  return (text) => {
    const plain = stripVTControlCharacters(text).replace(/(?!\n)\p{Cc}/gu, " ");
    // Lines are cut last: half a secret would no longer be found.
    return withoutUrlLogins(withoutSecrets(plain, secrets))
      .split("\n")
      .map((line) => (line.length > longestLine ? `${line.slice(0, longestLine)}…` : line.trimEnd()))
      .join("\n");
  };
}
