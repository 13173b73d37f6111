// Opens an SSH connection as the official `command` provider does, with its errors.
import { setTimeout as sleep } from "node:timers/promises";
import {
  type AuthenticationType,
  Client,
  type ClientChannel,
  type ConnectConfig,
  type ServerHostKeyAlgorithm,
  utils,
} from "ssh2";

interface Endpoint {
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
}

export interface Connection extends Endpoint {
  proxy?: Endpoint;
}

/** A key that cannot be opened fails before any dial. */
function checkKey({ privateKey, privateKeyPassword }: Endpoint) {
  if (privateKey === undefined) return;
  const plain = utils.parseKey(privateKey);
  if (!(plain instanceof Error)) {
    if (privateKeyPassword !== undefined) throw new Error("ssh: key is not password protected");
  } else if (!/encrypted/i.test(plain.message)) {
    throw new Error("ssh: no key found");
  } else if (privateKeyPassword === undefined) {
    throw new Error("ssh: this private key is passphrase protected");
  } else if (utils.parseKey(privateKey, privateKeyPassword) instanceof Error) {
    throw new Error("x509: decryption password incorrect");
  }
}

function credentials({
  user = "root",
  password,
  privateKey,
  privateKeyPassword,
  agentSocketPath,
}: Endpoint): ConnectConfig {
  const agent = agentSocketPath ?? process.env.SSH_AUTH_SOCK;
  const methods: AuthenticationType[] = ["none"];
  if (privateKey !== undefined) methods.push("publickey");
  if (password !== undefined) methods.push("password", "keyboard-interactive");
  // Go's client tries each method once, and to it a key and an agent are the same one.
  if (agent && privateKey === undefined) methods.push("agent");
  return {
    username: user,
    password,
    privateKey,
    passphrase: privateKeyPassword,
    agent,
    tryKeyboard: true,
    authHandler: methods,
  };
}

function dial(endpoint: Endpoint, tunnel?: ClientChannel): Promise<Client> {
  const [keyType, keyData = ""] = endpoint.hostKey?.trim().split(/\s+/) ?? [];
  let mismatch = false;
  return new Promise((resolve, reject) => {
    const client = new Client();
    client.on("ready", () => resolve(client));
    client.on("error", (error) => {
      if (error.level === "client-socket") reject(new Error(`dial tcp: ${error.message}`));
      else {
        const refused = error.level === "client-authentication";
        const reason = refused ? "unable to authenticate, no supported methods remain" : error.message;
        reject(new Error(`ssh: handshake failed: ssh: ${mismatch ? "host key mismatch" : reason}`));
      }
    });
    client.on("keyboard-interactive", (_name, _instructions, _language, questions, answer) => {
      answer(questions.map(() => endpoint.password ?? ""));
    });
    client.connect({
      host: endpoint.host,
      port: endpoint.port ?? 22,
      sock: tunnel,
      ...credentials(endpoint),
      readyTimeout: (endpoint.perDialTimeout ?? 15) * 1000,
      // The official provider offers only the algorithm that has the key's name. For RSA that is SHA-1.
      algorithms: keyType ? { serverHostKey: [keyType as ServerHostKeyAlgorithm] } : undefined,
      hostVerifier(key: Buffer) {
        mismatch = keyType !== undefined && !key.equals(Buffer.from(keyData, "base64"));
        return !mismatch;
      },
    });
  });
}

async function withRetries<T>(
  { dialErrorLimit = 10 }: Endpoint,
  attempt: (failures: number) => Promise<T>,
): Promise<T> {
  for (let failures = 0; ; failures++) {
    try {
      return await attempt(failures);
    } catch (error) {
      if (failures === dialErrorLimit) {
        throw new Error(`after ${failures} failed attempts: ${(error as Error).message}`, { cause: error });
      }
      await sleep(Math.min(100 * 1.5 ** failures, 5000));
    }
  }
}

function openTunnel(bastion: Client, { host, port = 22 }: Endpoint): Promise<ClientChannel> {
  return new Promise((resolve, reject) => {
    bastion.forwardOut("0.0.0.0", 0, host, port, (error, tunnel) => {
      if (error) reject(new Error(`ssh: rejected: ${error.message}`));
      else resolve(tunnel);
    });
  });
}

async function dialThrough(proxy: Endpoint, target: Endpoint): Promise<Client> {
  checkKey(proxy);
  const bastion = await withRetries(proxy, () => dial(proxy));
  try {
    const tunnel = await withRetries(target, () => openTunnel(bastion, target));
    // The official provider repeats a failed handshake in the tunnel that the failure closed, which hides the reason.
    const client = await withRetries(target, (failures) =>
      failures === 0 ? dial(target, tunnel) : Promise.reject(new Error("ssh: handshake failed: EOF")),
    );
    return client.on("close", () => bastion.end());
  } catch (error) {
    bastion.end();
    throw error;
  }
}

export async function connect({ proxy, ...target }: Connection): Promise<Client> {
  checkKey(target);
  if (!proxy) return withRetries(target, () => dial(target));
  return dialThrough(proxy, target).catch((error: unknown) => {
    throw new Error(`proxy: ${(error as Error).message}`, { cause: error });
  });
}
