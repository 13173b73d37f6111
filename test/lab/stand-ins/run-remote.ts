import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, type ClientChannel, type ServerHostKeyAlgorithm } from "ssh2";
import type { CommandInputs, Transcript } from "./transcript";

interface Connection {
  host: string;
  port?: number;
  user?: string;
  password?: string;
  privateKey?: string;
  privateKeyPassword?: string;
  agentSocketPath?: string;
  hostKey?: string;
  dialErrorLimit?: number;
  perDialTimeout?: number;
  proxy?: unknown;
}

export interface RemoteInputs extends CommandInputs {
  connection: Connection;
}

function dial(connection: Connection): Promise<Client> {
  const [keyType, keyData = ""] = connection.hostKey?.trim().split(/\s+/) ?? [];
  let mismatch = false;
  return new Promise((resolve, reject) => {
    const client = new Client();
    client.on("ready", () => resolve(client));
    client.on("error", (error) => {
      if (error.level === "client-socket") reject(new Error(`dial tcp: ${error.message}`));
      else reject(new Error(`ssh: handshake failed: ssh: ${mismatch ? "host key mismatch" : error.message}`));
    });
    client.connect({
      host: connection.host,
      port: connection.port ?? 22,
      username: connection.user ?? "root",
      password: connection.password,
      privateKey: connection.privateKey,
      passphrase: connection.privateKeyPassword,
      agent: connection.agentSocketPath ?? process.env.SSH_AUTH_SOCK,
      readyTimeout: (connection.perDialTimeout ?? 15) * 1000,
      // The official provider offers only the algorithm that has the key's name. For RSA that is SHA-1.
      algorithms: keyType ? { serverHostKey: [keyType as ServerHostKeyAlgorithm] } : undefined,
      hostVerifier(key: Buffer) {
        mismatch = keyType !== undefined && !key.equals(Buffer.from(keyData, "base64"));
        return !mismatch;
      },
    });
  });
}

async function dialWithRetries(connection: Connection): Promise<Client> {
  const limit = connection.dialErrorLimit ?? 10;
  for (let failures = 0; ; failures++) {
    try {
      return await dial(connection);
    } catch (error) {
      if (failures === limit) {
        throw new Error(`after ${failures} failed attempts: ${(error as Error).message}`, { cause: error });
      }
      await sleep(Math.min(100 * 1.5 ** failures, 5000));
    }
  }
}

export async function runRemote(script: string, inputs: RemoteInputs, transcript: Transcript) {
  if (inputs.connection.proxy || inputs.environment) {
    throw new Error("The stand-in provider has no `proxy` and no remote `environment`.");
  }
  const client = await dialWithRetries(inputs.connection);
  try {
    const channel = await new Promise<ClientChannel>((resolve, reject) => {
      client.exec(script, (error, opened) => (error ? reject(error) : resolve(opened)));
    });
    transcript.follow("stdout", channel);
    transcript.follow("stderr", channel.stderr);
    channel.end(inputs.stdin ?? "");
    const [[code]] = (await Promise.all([once(channel, "close"), once(channel.stderr, "end")])) as [[unknown], unknown];
    if (typeof code !== "number") throw transcript.failure("wait: remote command exited without exit status", script);
    if (code !== 0) throw transcript.failure(`Process exited with status ${code}`, script);
  } finally {
    client.end();
  }
}
