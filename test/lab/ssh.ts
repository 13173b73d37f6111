import { appendFileSync, copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { inNamespace } from "./network";
import { home } from "./paths";
import { run } from "./process";
import { gateway, type LabNode } from "./topology";

export const identityFile = join(home, ".ssh/id_ed25519");
export const knownHostsFile = join(home, ".ssh/known_hosts");

async function generateKey(file: string, type: string) {
  mkdirSync(dirname(file), { recursive: true });
  await run(["ssh-keygen", "-q", "-t", type, "-N", "", "-C", "", "-f", file]);
  return readFileSync(`${file}.pub`, "utf8").trim();
}

export async function createIdentity() {
  await generateKey(identityFile, "ed25519");
  // Without this file Weft would read the config in the account's own folder.
  writeFileSync(join(home, ".ssh/config"), "");
}

/** Gives a node host keys of its own, trusts them, and lets the lab's key in. */
export async function setUpSsh(node: LabNode, root: string) {
  for (const type of ["ed25519", "ecdsa"]) {
    const key = await generateKey(join(root, `etc/ssh/ssh_host_${type}_key`), type);
    appendFileSync(knownHostsFile, `${node.name},${node.address} ${key}\n`);
  }
  copyFileSync(`${identityFile}.pub`, join(root, "etc/ssh/authorized_keys"));
}

export function sshCommand(node: LabNode, command: string[]): string[] {
  const options = [`UserKnownHostsFile=${knownHostsFile}`, "IdentitiesOnly=yes", "BatchMode=yes", "ConnectTimeout=15"];
  const flags = ["-F", "none", "-i", identityFile, ...options.flatMap((option) => ["-o", option])];
  return inNamespace(gateway, ["ssh", ...flags, `root@${node.address}`, ...command]);
}
