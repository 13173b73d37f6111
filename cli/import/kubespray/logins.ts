// How Ansible logs in to the hosts, as `weft:ssh`: first the jump host in ssh's arguments, then the inventory's variables.
import { basename } from "node:path";
import { quote, split } from "shlex";
import { listOf } from "../../../cluster/wording";
import { settingPath } from "../../../components/core/config/diagnostics";
import { type Found, grouped } from "../draft";
import { sourceOf } from "../files/entry";
import { keyPath } from "../host-settings";
import type { Machine, InventoryReader } from "./reader";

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

/** Ansible's variables for each connection setting, in order of precedence. */
export const connection = {
  address: ["ansible_ssh_host", "ansible_host"],
  user: ["ansible_ssh_user", "ansible_user"],
  port: ["ansible_ssh_port", "ansible_port"],
  privateKey: ["ansible_ssh_private_key_file", "ansible_private_key_file"],
  arguments: ["ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"],
};

const loginSecrets = {
  password: ["ansible_ssh_password", "ansible_ssh_pass", "ansible_password"],
  privateKey: ["ansible_ssh_private_key", "ansible_private_key"],
  passphrase: ["ansible_ssh_private_key_passphrase", "ansible_private_key_passphrase"],
};
const secrets = {
  ...loginSecrets,
  sudoPassword: ["ansible_sudo_pass", "ansible_become_pass", "ansible_become_password"],
};

/** @param pathFor Where the secret belongs, for one host or for all. */
function noteSecrets(
  { draft }: InventoryReader,
  machines: readonly Machine[],
  table: Readonly<Record<string, readonly string[]>>,
  pathFor: (host: string | undefined) => string[],
): void {
  for (const [key, names] of Object.entries(table)) {
    const holders = machines.flatMap(({ name, scope }) => {
      const entry = names.map((each) => scope.entry(each)).find(Boolean);
      return entry ? { name, entry } : [];
    });
    const [first, ...others] = holders;
    if (!first) continue;
    // Two encrypted values cannot be compared.
    const alike = grouped(holders, ({ entry }) =>
      typeof entry.value === "symbol" ? entry.where : String(entry.value),
    );
    const isShared = holders.length === machines.length && alike.size === 1;
    const path = quote(settingPath(...pathFor(isShared ? undefined : first.name), key));
    const more = isShared || others.length === 0 ? "" : ` (and likewise for ${listOf(others.map(({ name }) => name))})`;
    const text = `Secrets are not copied. Run${more}: pulumi config set --secret --path ${path}`;
    draft.note("warning", sourceOf(first.entry), text);
  }
}

function withoutUndefined(fields: object): object {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

/** Kubespray reaches every other host through the one that is called `bastion`. */
function namedBastion(reader: InventoryReader): Found | undefined {
  const host =
    reader.all.find(({ name }) => name === "bastion") ?? reader.all.find(({ groups }) => groups.has("bastion"));
  if (!host) return undefined;
  noteSecrets(reader, [host], loginSecrets, () => ["ssh", "bastion"]);
  const value = withoutUndefined({
    address: reader.of(host, connection.address)?.value ?? host.name,
    user: reader.of(host, connection.user)?.value,
    port: reader.of(host, connection.port)?.value,
    privateKey: keyPath(reader.draft, reader.of(host, connection.privateKey))?.value,
  });
  return { value, source: `${host.where} (${host.name})` };
}

function bastionOf(machine: Machine, named: Found | undefined, reader: InventoryReader): Found | undefined {
  for (const name of connection.arguments) {
    const given = reader.of(machine, [name]);
    if (given && String(given.value).includes("\u00a0")) {
      const text = "Not read: ssh does not split arguments at a no-break space (U+00A0). Replace it with a space.";
      reader.draft.note("lost", given.source, text);
      continue;
    }
    const jump = given && jumpIn(String(given.value));
    if (jump === "none") return undefined;
    if (given && typeof jump === "object") return { ...given, value: withoutUndefined(jump) };
    if (jump) {
      const text =
        "Weft cannot tell one jump host from this. Set weft:ssh.bastion, or put the route into ~/.ssh/config.";
      reader.draft.note("lost", given.source, text);
    }
  }
  return named?.source === `${machine.where} (${machine.name})` ? undefined : named;
}

export function draftLogins(reader: InventoryReader): void {
  const { draft, machines } = reader;
  const claim = (key: string, read: (machine: Machine) => Found | undefined): void =>
    draft.claimForHosts(["ssh", key], new Map(machines.map((machine) => [machine.name, read(machine)])));
  const named = namedBastion(reader);
  claim("user", (machine) => reader.of(machine, connection.user));
  claim("port", (machine) => reader.of(machine, connection.port));
  claim("privateKey", (machine) => keyPath(draft, reader.of(machine, connection.privateKey)));
  claim("bastion", (machine) => bastionOf(machine, named, reader));
  noteSecrets(reader, machines, secrets, (host) => (host ? ["hosts", host, "ssh"] : ["ssh"]));

  if (machines.some(({ scope }) => !connection.user.some((name) => scope.entry(name)))) {
    const text =
      "Where the inventory names no SSH user, Weft takes the one in ~/.ssh/config, or root. Set weft:ssh.user for another.";
    draft.note("info", undefined, text);
  }
  for (const { scope } of machines) {
    const [transport, become] = [scope.entry("ansible_connection"), scope.entry("ansible_become_method")];
    if (transport && !/(ssh|smart)$|paramiko/.test(String(transport.value))) {
      draft.note("warning", sourceOf(transport), "Weft reaches a host only over SSH.");
    }
    if (become && !String(become.value).endsWith("sudo")) {
      draft.note("warning", sourceOf(become), "Weft becomes root only with sudo.");
    }
  }
}
