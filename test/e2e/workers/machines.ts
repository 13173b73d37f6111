// Machines as people have them, and the stack that joins them.
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { on } from "../../lab/machine";
import { run } from "../../lab/process";
import { identityFile, knownHostsFile } from "../../lab/ssh";
import { controlPlane, gateway, type LabNode, worker } from "../../lab/topology";
import { devSettings, encrypted, scratch, scratchFile } from "../harness";

export const [w1, w2, w3, w4] = [worker(1), worker(2), worker(3), worker(4)];

export const secrets = {
  passphrase: "key's $passphrase",
  sudoPassword: `sudo "pass" \\word`,
  password: "login; password",
  token: "mine01.0123456789abcdef",
};

const encryptedSecrets: Record<string, object> = {};

export const files = { lockedKey: "", knownHosts: "" };

export const theirPod = "/etc/kubernetes/manifests/theirs.yaml";

/** Reached only through cp1, by a key with a passphrase, as a user whose sudo asks for a password. */
async function prepareW1() {
  files.lockedKey = join(scratch(), "id");
  copyFileSync(identityFile, files.lockedKey);
  await run(["ssh-keygen", "-p", "-q", "-P", "", "-N", secrets.passphrase, "-f", files.lockedKey]);
  await on(w1, "chpasswd", { input: `ops:${secrets.sudoPassword}\n` });
  await on(
    w1,
    `echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops
     echo 'DenyUsers ops@${gateway.address}' >/etc/ssh/sshd_config.d/bastion.conf && systemctl reload ssh`,
  );
}

/** A host as Kubespray leaves it, with a static pod; reached by password, on another port. */
async function prepareW2() {
  const spec = {
    hostNetwork: true,
    terminationGracePeriodSeconds: 0,
    containers: [{ name: "theirs", image: "docker.io/library/busybox:1.37.0", command: ["sleep", "9999"] }],
  };
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "theirs" }, spec };
  await on(w2, `mkdir -p /etc/kubernetes/manifests && cat >${theirPod}`, { input: JSON.stringify(pod) });
  await on(w2, "useradd admin && chpasswd", { input: `admin:${secrets.password}\n` });
  await on(
    w2,
    `echo 'admin ALL=(ALL) ALL' >/etc/sudoers.d/admin && mkdir /opt/bin && mv /usr/bin/kubeadm /opt/bin
     printf 'Port 22\\nPort 2222\\nMatch User admin\\nPubkeyAuthentication no\\n' >/etc/ssh/sshd_config.d/port.conf && systemctl reload ssh`,
  );
}

export async function prepareMachines() {
  const known = readFileSync(knownHostsFile, "utf8").replaceAll(`w2,${w2.address}`, `[${w2.address}]:2222`);
  files.knownHosts = scratchFile(known);
  await Promise.all([
    ...Object.entries(secrets).map(async ([name, text]) => (encryptedSecrets[name] = await encrypted(text))),
    prepareW1(),
    prepareW2(),
    run(["ssh-keygen", "-q", "-H", "-f", files.knownHosts]),
    on(controlPlane, `kubeadm token create ${secrets.token}`),
  ]);
}

/** The stack of w1 and w2. Each of `changes` is laid over that host's settings, or adds a host. */
export function workers(changes: Record<string, object | undefined> = {}) {
  const { passphrase, sudoPassword, password, token } = encryptedSecrets;
  const hosts: Record<string, object> = {
    cp1: devSettings.hosts.cp1,
    w1: {
      address: w1.address,
      ssh: { bastion: controlPlane.address, privateKey: files.lockedKey, passphrase, sudoPassword },
    },
    w2: {
      address: w2.address,
      nodeIp: w2.address,
      labels: { "node-role.kubernetes.io/storage": "", pool: "a" },
      taints: ["storage=yes:PreferNoSchedule"],
      ssh: { user: "admin", port: 2222, password },
      join: {
        token,
        binDir: "/opt/bin",
        certDir: "/etc/kubernetes/ssl",
        criSocket: "/run/containerd/containerd.sock",
        kubeletArgs: { "max-pods": 42 },
        linkKubeconfig: true,
      },
    },
  };
  for (const [name, change] of Object.entries(changes)) {
    if (change) hosts[name] = { address: worker(Number(name.slice(1))).address, ...hosts[name], ...change };
    else Reflect.deleteProperty(hosts, name);
  }
  return { hosts, ssh: { ...devSettings.ssh, knownHosts: files.knownHosts } };
}

/** Logins as anyone but root, as whom the tests log in. */
export async function loginsOn(node: LabNode) {
  return (await on(node, "journalctl --unit ssh --output cat"))
    .split("\n")
    .filter((line) => /^Accepted \S+ for (?!root)/.test(line));
}
