// An SSH server inside the program, on loopback, that hands each command to OpenSSH. With it a host that only OpenSSH can
// reach has the same remote Command as any other, so the state does not depend on the way to a host.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { buffer } from "node:stream/consumers";
import type { AuthContext, Connection, ParsedKey, ServerChannel } from "ssh2";
import { serveKey, ssh2 } from "./key-agent";
import type { Hop } from "./logins";
import { openKey } from "./private-key";
import { runWithOpenSsh } from "./ssh-command";
import type { SshHop } from "./trial-login";

/** The host that each of the relay's users stands for. */
const hosts = new Map<string, Hop>();

/** Every user of this machine can connect to the port. Only the program's own can have its agent sign. */
function isSigned(login: AuthContext, key: ParsedKey): boolean {
  if (login.method !== "publickey" || !login.key.data.equals(key.getPublicSSH())) return false;
  // A client first asks, with no signature, whether the key would do. `verify` may return an Error.
  return !login.signature || Object.is(key.verify(login.blob ?? "", login.signature, login.hashAlgo), true);
}

async function pass(hop: Hop, command: string, channel: ServerChannel, signal: AbortSignal): Promise<void> {
  const stdin = await buffer(channel.iterator({ destroyOnReturn: false }));
  const { status, errors } = await runWithOpenSsh(hop, { command, stdin, stdout: channel, signal });
  // The library holds back only one stream while the client's window is full.
  await new Promise((resolve) => channel.write("", resolve));
  await new Promise((resolve) => channel.stderr.end(errors.replaceAll("\r\n", "\n"), () => resolve(undefined)));
  channel.exit(status);
  channel.end();
}

function serve(client: Connection, key: ParsedKey): void {
  const gone = new AbortController();
  let hop: Hop | undefined;
  client.on("error", () => gone.abort()).on("close", () => gone.abort());
  client.on("authentication", (login) => {
    hop = hosts.get(login.username);
    if (hop && isSigned(login, key)) login.accept();
    else login.reject(["publickey"]);
  });
  client.on("session", (open) => {
    const session = open();
    // The provider never closes its connection.
    session.on("close", () => client.end());
    session.on("exec", (accept, _reject, { command }) => {
      if (hop) pass(hop, command, accept(), gone.signal).catch(() => client.end());
    });
  });
}

async function start(): Promise<Omit<SshHop, "user">> {
  const { Server, utils } = ssh2();
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const pem = privateKey.export({ type: "sec1", format: "pem" }).toString();
  const key = utils.parseKey(pem) as ParsedKey;
  const relay = new Server({ hostKeys: [pem] }, (client) => serve(client, key));
  const host = "127.0.0.1";
  const listener = createServer((socket) => relay.injectSocket(socket.unref()));
  await once(listener.listen(0, host), "listening");
  return {
    host,
    port: (listener.unref().address() as AddressInfo).port,
    hostKey: `${key.type} ${key.getPublicSSH().toString("base64")}`,
    password: undefined,
    agentSocketPath: serveKey(openKey(pem, undefined)),
  };
}

let started: ReturnType<typeof start> | undefined;

/** The connection on which the provider reaches this host through OpenSSH. It is good until the program ends. */
export async function relayTo(hop: Hop): Promise<SshHop> {
  const user = `${hop.user}@${hop.host}/${randomUUID()}`;
  hosts.set(user, hop);
  return { ...(await (started ??= start())), user };
}
