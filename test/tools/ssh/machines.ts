// A workstation and SSH servers on loopback. Each runs OpenSSH in namespaces of its own, where /etc/passwd has one
// account. So no test needs root, or reads the SSH files of whoever runs it.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdirSync, readFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { type AddressInfo, createServer } from "node:net";
import os from "node:os";
import { quote } from "shlex";
import { onTestFinished, vi } from "vitest";
import { findProgram, waitUntil } from "../../lab/process";
import { Sandbox } from "../../unit/support/files";

const system = { ssh: findProgram("ssh")!, sshd: findProgram("sshd")! };

function asAccount(box: Sandbox, machine: string, name: string, home: string, hash = "*") {
  const passwd = box.write(`${machine}.passwd`, `${name}:x:1000:1000::${home}:/bin/sh\n`);
  const shadow = box.write(`${machine}.shadow`, `${name}:${hash}:::::::\n`);
  const mounts = [`--bind ${passwd} /etc/passwd`, `--bind ${shadow} /etc/shadow`, "-t tmpfs none /etc/ssh"];
  const enter = `${mounts.map((mount) => `mount ${mount} && `).join("")}exec "$@"`;
  return ["unshare", "--map-user=1000", "--map-group=1000", "--keep-caps", "--mount", "sh", "-c", enter, "sh"];
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

interface ServerOptions {
  type?: string;
  /** The key of an authority, which signs the host's key for this name. */
  certificate?: { authority: string; name: string };
  password?: string;
  config?: string;
}

/** The machine of the user `me`, who has no SSH files yet. */
export class Workstation {
  readonly box = new Sandbox();
  /** The account's folder, which is $HOME too until a test sets another. */
  readonly home = this.box.path("me");
  /** Every server lets this key in. ssh does not find it by itself. */
  readonly key = this.newKey("key");

  constructor() {
    mkdirSync(`${this.home}/.ssh`, { recursive: true });
    this.box.program(
      "ssh",
      `exec ${[...asAccount(this.box, "workstation", "me", this.home), system.ssh].map(quote).join(" ")} "$@"`,
    );
    vi.stubEnv("PATH", `${this.box.path("bin")}:${process.env.PATH}`);
    vi.stubEnv("HOME", this.home);
    vi.stubEnv("SSH_AUTH_SOCK", undefined);
    const account = vi.spyOn(os, "userInfo").mockReturnValue({ username: "me", homedir: this.home } as any);
    syncBuiltinESMExports();
    onTestFinished(() => {
      account.mockRestore();
      syncBuiltinESMExports();
    });
  }

  newKey(name: string, type = "ed25519", passphrase = "") {
    const size = type === "rsa" ? ["-b", "2048"] : [];
    execFileSync("ssh-keygen", ["-q", "-t", type, ...size, "-N", passphrase, "-C", "", "-f", this.box.path(name)]);
    return this.box.path(name);
  }

  sign(key: string, authority: string, ...flags: string[]) {
    execFileSync("ssh-keygen", ["-q", "-s", authority, "-I", "test", ...flags, `${key}.pub`]);
  }

  configure(...lines: string[]) {
    this.box.write("me/.ssh/config", `${lines.join("\n")}\n`, 0o600);
  }

  trust(...lines: string[]) {
    appendFileSync(`${this.home}/.ssh/known_hosts`, `${lines.join("\n")}\n`);
  }

  /** Starts an sshd with the account `ops`. Its commands find the server's name in $SERVER. */
  async server(name: string, { type, certificate, password, config = "" }: ServerOptions = {}) {
    const [port, key] = [await freePort(), this.newKey(`host-${name}`, type)];
    if (certificate) this.sign(key, certificate.authority, "-h", "-n", certificate.name);
    const lines = [
      config,
      `ListenAddress 127.0.0.1:${port}\nHostKey ${key}\nSetEnv SERVER=${name}`,
      `AuthorizedKeysFile ${this.key}.pub\nStrictModes no\nPidFile none\nLogLevel VERBOSE`,
      certificate ? `HostCertificate ${key}-cert.pub` : "",
    ];
    const hash = password && execFileSync("openssl", ["passwd", "-6", "-stdin"], { input: password }).toString().trim();
    const file = this.box.write(`sshd-${name}`, `${lines.join("\n")}\n`);
    const [program, ...args] = [...asAccount(this.box, name, "ops", "/", hash), system.sshd, "-D", "-e", "-f", file];
    const daemon = spawn(program, args, { stdio: ["ignore", "ignore", "pipe"] });
    onTestFinished(() => void daemon.kill());
    let log = "";
    daemon.stderr.on("data", (text: Buffer) => (log += text.toString()));
    await waitUntil("sshd", () => Promise.resolve(log.includes("Server listening") || daemon.exitCode !== null));
    if (daemon.exitCode !== null) throw new Error(`sshd did not start:\n${log}`);
    return {
      port,
      hostKey: publicOf(key),
      /** The server's line for known_hosts. */
      known: `[127.0.0.1]:${port} ${publicOf(key)}`,
      /** Its lines for ~/.ssh/config. */
      alias: `Host ${name}\nHostName 127.0.0.1\nPort ${port}\nUser ops`,
      log: () => log,
    };
  }
}

export const publicOf = (key: string) => readFileSync(`${key}.pub`, "utf8").trim();
