// The provider waits for ever for a server that accepts a connection and then says nothing. So Weft tries it first.
import { once } from "node:events";
import { promisify } from "node:util";
import type { Client, ClientChannel, ServerHostKeyAlgorithm } from "ssh2";
import { ssh2 } from "./key-agent";

/** One SSH connection, with an agent in place of a key. */
export interface SshHop {
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly hostKey: string;
  readonly password: string | undefined;
  /** Unset for the user's own agent. */
  readonly agentSocketPath: string | undefined;
}

export type Outcome = "answers" | "fails" | "silent";

async function logIn(client: Client, hop: SshHop, tunnel?: ClientChannel): Promise<void> {
  const { host, port, user: username, hostKey, password, agentSocketPath: agent = process.env.SSH_AUTH_SOCK } = hop;
  const [type, data = ""] = hostKey.split(" ");
  client.on("keyboard-interactive", (_name, _instructions, _language, questions, answer) =>
    answer(questions.map(() => password ?? "")),
  );
  client.connect({
    ...{ host, port, username, password, agent, sock: tunnel },
    tryKeyboard: password !== undefined,
    readyTimeout: 0,
    algorithms: { serverHostKey: [type as ServerHostKeyAlgorithm] },
    hostVerifier: (key: Buffer) => key.equals(Buffer.from(data, "base64")),
  });
  await once(client, "ready");
}

async function runNothing(target: Client, bastion: Client, hop: SshHop, proxy: SshHop | undefined): Promise<void> {
  if (proxy) await logIn(bastion, proxy);
  await logIn(
    target,
    hop,
    proxy && (await promisify(bastion.forwardOut.bind(bastion))("0.0.0.0", 0, hop.host, hop.port)),
  );
  const channel = await promisify<string, ClientChannel>(target.exec.bind(target))("true");
  await once(channel.resume().end(), "close");
}

/** Logs in and runs nothing. Only silence counts against a host: the provider may succeed where this client fails. */
export async function tryLogin(hop: SshHop, proxy: SshHop | undefined, limitMs: number): Promise<Outcome> {
  const clients = [new (ssh2().Client)(), new (ssh2().Client)()] as const;
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise((resolve) => {
      timer = setTimeout(resolve, limitMs, "silent");
      for (const client of clients) client.on("error", () => resolve("fails")).on("close", () => resolve("fails"));
      runNothing(...clients, hop, proxy).then(
        () => resolve("answers"),
        () => resolve("fails"),
      );
    });
  } finally {
    clearTimeout(timer);
    for (const client of clients) client.end().destroy();
  }
}
