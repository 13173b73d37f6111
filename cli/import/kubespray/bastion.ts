// The jump host in ssh's arguments. The arguments are only split into words, never run.
import { basename } from "node:path";
import { split } from "shlex";

interface Jump {
  readonly address: string;
  readonly user?: string | undefined;
  readonly port?: number | undefined;
  readonly privateKey?: string | undefined;
}

interface Call {
  /** Keyed by letter, or for `-o` by lower-case name. The first occurrence wins, as in ssh. */
  readonly options: ReadonlyMap<string, string>;
  readonly operands: readonly string[];
}

const optionWithValue = /^-[46AaCfGgKkMNnqsTtVvXxYy]*([BbcDEeFIiJLlmOoPpQRSWw])(.*)$/s;

function parseCall(words: string[]): Call {
  const options = new Map<string, string>();
  const operands: string[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const [, letter, attached] = optionWithValue.exec(word) ?? [];
    if (!word.startsWith("-")) operands.push(word);
    if (!letter) continue;
    const given = attached === "" ? (words.shift() ?? "") : (attached ?? "");
    const [, name = letter, value = given] = (letter === "o" ? /^\s*(\w+)[\s=]+(.*)$/s.exec(given) : null) ?? [];
    const key = letter === "o" ? name.toLowerCase() : letter;
    if (!options.has(key)) options.set(key, value);
  }
  return { options, operands };
}

function destination(text: string): Jump | undefined {
  const [, user, address, port] = /^(?:ssh:\/\/)?(?:([\w.@-]+)@)?(\[[\da-f:]+\]|[\w.-]+)(?::(\d+))?$/i.exec(text) ?? [];
  return address ? { address, user, port: port ? Number(port) : undefined } : undefined;
}

function fromCommand(command: string): Jump | undefined {
  const [program = "", ...words] = split(command);
  const { options, operands } = parseCall(words);
  const [target = "", remote] = operands;
  const forwards = options.has("W") || /^(nc|ncat|netcat)\b/.test(remote ?? "");
  const goesFurther = ["J", "proxyjump", "proxycommand"].some((key) => options.has(key));
  const jump = basename(program) === "ssh" && forwards && !goesFurther ? destination(target) : undefined;
  const port = options.get("p") ?? options.get("port");
  return (
    jump && {
      address: jump.address,
      user: options.get("l") ?? options.get("user") ?? jump.user,
      port: port ? Number(port) : jump.port,
      privateKey: options.get("i") ?? options.get("identityfile"),
    }
  );
}

/** `unclear` for several hops, another program, or a config file that may name one. */
export function jumpIn(sshArguments: string): Jump | "none" | "unclear" | undefined {
  try {
    const { options } = parseCall(split(sshArguments));
    const [jump, command] = [options.get("J") ?? options.get("proxyjump"), options.get("proxycommand")];
    if (jump === "none" || command === "none") return "none";
    if (jump !== undefined) return destination(jump) ?? "unclear";
    if (command !== undefined) return fromCommand(command) ?? "unclear";
    return (options.get("F") ?? "/dev/null") === "/dev/null" ? undefined : "unclear";
  } catch {
    // A quote is not closed.
    return "unclear";
  }
}
