import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { kubeconfigFile } from "../lab/control-plane";
import { on } from "../lab/machine";
import { checkout } from "../lab/paths";
import { attempt, run, waitUntil } from "../lab/process";
import { identityFile, knownHostsFile } from "../lab/ssh";
import { controlPlane, worker } from "../lab/topology";
import {
  anotherCheckout,
  clusterFingerprint,
  createStack,
  devSettings,
  everythingInPlain,
  expectNoChanges,
  failed,
  fetchFrom,
  get,
  impatient,
  inLab,
  kubectl,
  leftovers,
  names,
  outputs,
  podIdentities,
  preview,
  pulumiCommand,
  readOnlyCredentials,
  scratchFile,
  startFrom,
  startWebPod,
  succeeded,
  taintsOf,
  thorough,
  transcript,
  up,
  useLab,
} from "./harness";
import { weft } from "./looking/weft";
import { startSecondCluster, stopSecondCluster } from "./second-cluster";

useLab("--workers", "5");

const [w1, w2, w3, w4, w5] = [worker(1), worker(2), worker(3), worker(4), worker(5)];
const three = { ...devSettings.hosts, w3: { address: w3.address, nodeIp: w3.address } };
const four = { ...three, w4: { address: w4.address } };
const five = { ...four, w5: { address: w5.address } };

/** Logins as the stack's user. The tests themselves log in as root. */
async function logins() {
  const count = "journalctl --unit ssh --output cat | grep -c 'Accepted publickey for ops' || true";
  return Promise.all([w1, w2].map(async (node) => Number(await on(node, count))));
}

const everywhere = { complete: true, updated: ["cp1", "w1", "w2"], pending: [], skipped: [] };

const tokens = new Set<string>();

/** Reads the current token from the stack's decrypted state, to look for it elsewhere later. */
async function rememberToken() {
  const { stdout } = await inLab(["pulumi", "stack", "export", "--stack", "dev", "--show-secrets"]);
  transcript.pop();
  for (const [, secret] of stdout.matchAll(/weft[a-z0-9]{2}\.([a-z0-9]{16})/g)) tokens.add(secret!);
}

describe("on a bare control plane", () => {
  // The kubelet takes a while to show all its static pods, which would look like a change.
  beforeAll(() =>
    waitUntil(
      "the control plane's pods",
      async () => (await names("pods --all-namespaces --selector tier=control-plane")).length === 3,
    ),
  );

  test("preview says what will happen, and writes nothing", async () => {
    const before = await clusterFingerprint();
    const output = succeeded(await preview());
    expect(output).toContain("kube-proxy: adopted as it runs; nothing restarts");
    expect(output).toContain("join: w1, w2, over SSH as ops");
    expect(await clusterFingerprint()).toEqual(before);
    expect(await logins()).toEqual([0, 0]);
  });

  test("an overlapping range and another plugin are refused together, with nothing harmed", async () => {
    const labels = { app: "calico" };
    const spec = { nodeSelector: { nowhere: "true" }, containers: [{ name: "node", image: "lab.invalid/calico" }] };
    await kubectl("create --filename -", {
      apiVersion: "apps/v1",
      kind: "DaemonSet",
      metadata: { name: "calico-node" },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    });
    const before = await clusterFingerprint();
    const output = failed(await up({ cluster: { podCidr: "10.96.0.0/12" } }));
    expect(output).toContain("The cluster uses 10.244.0.0/16");
    expect(output).toContain("It overlaps the Service range, 10.96.0.0/16");
    expect(output).toContain("It holds the address of cp1 (10.99.0.11)");
    expect(output).toContain("Calico is already installed");
    expect(await clusterFingerprint()).toEqual(before);
    expect(await logins()).toEqual([0, 0]);
    await kubectl("delete daemonset calico-node");
  });

  test("a cluster that cannot be reached is refused", thorough, async () => {
    const kubeconfig = scratchFile(readFileSync(kubeconfigFile, "utf8").replace(":6443", ":6"));
    expect(failed(await preview({ cluster: { kubeconfig } }))).toContain("https://10.99.0.11:6 cannot be reached");
  });

  test("the demo leaves a working cluster, and restarts nothing", async () => {
    const gitStatus = () => run(["git", "status", "--porcelain"], { cwd: checkout });
    const [before, status] = [await podIdentities(), await gitStatus()];
    const demo = await attempt(["npm", "run", "demo"], { cwd: checkout });
    transcript.push(demo.output);
    expect(succeeded(demo)).toContain("traffic flows on cp1, w1, w2");
    await rememberToken();

    expect(await names("nodes")).toEqual(["cp1", "w1", "w2"]);
    expect(await podIdentities()).toEqual(expect.arrayContaining(before));
    expect((await get("daemonset kube-proxy --namespace kube-system")).spec.updateStrategy).toEqual({
      type: "OnDelete",
    });
    expect(await leftovers()).toEqual([]);
    expect(await gitStatus()).toBe(status);

    const [[onW1], [onW2]] = await Promise.all([startWebPod("w1"), startWebPod("w2")]);
    expect([await fetchFrom("w1", onW2!), await fetchFrom("w2", onW1!)]).toEqual(["w2", "w1"]);
    expect(await outputs()).toEqual({
      network: { plugin: "flannel", version: "v0.28.4" },
      kubeProxy: { managed: true, mode: "iptables", image: "registry.k8s.io/kube-proxy:v1.34.3" },
      ranges: { pods: ["10.244.0.0/16"], services: ["10.96.0.0/16"] },
      capacity: { nodes: 3, nodesLeft: 253, podAddressesPerNode: 253 },
      rollouts: { flannel: everywhere, "kube-proxy": everywhere },
    });
    await expectNoChanges();
  });
});

describe("an unchanged stack", () => {
  beforeAll(() => startFrom());

  test("previews no change, and `up` neither writes nor connects", async () => {
    const before = [await clusterFingerprint(), await logins()];
    // A trial login, and the join.
    expect(before[1]).toEqual([2, 2]);
    await expectNoChanges();
    succeeded(await up());
    expect([await clusterFingerprint(), await logins()]).toEqual(before);
  });

  test("previews no change from another checkout, with read-only credentials and no SSH key", async () => {
    const options = { cwd: anotherCheckout(), env: await readOnlyCredentials() };
    await expectNoChanges({ ssh: { user: "someone-else", knownHosts: "/nowhere" } }, options);
  });

  test("status finds the cluster healthy, with its adopted kube-proxy, and writes nothing", async () => {
    const before = await clusterFingerprint();
    const output = await weft("healthy", "status");
    expect(output).toMatch(/flannel: .*revision (\w+)\n.*\n +v[\d.]+ +vxlan +\1 +Ready +yes +cp1, w1, w2/);
    expect(output).toMatch(/adopted +Ready/);
    expect(await clusterFingerprint()).toEqual(before);
  });

  test("check passes every layer on every node, and leaves nothing", async () => {
    expect(await weft("healthy", "check")).toMatch(/^(ok +){6}cp1, w1, w2$/m);
    expect(await leftovers()).toEqual([]);
  });
});

describe("a deployed stack", () => {
  beforeAll(async () => {
    await startFrom();
    await rememberToken();
    if (!(await names("pods")).includes("web-w1")) await startWebPod("w1");
  });

  test("adds a third worker, as root through an agent, and keeps every pod", async () => {
    // w3's default route leads nowhere, so Flannel works there only if it goes by the Node's address.
    await on(
      w3,
      `ip link add wan type veth peer name wan-peer && ip link set wan-peer up && ip link set wan up
       ip address add 10.98.0.2/24 dev wan && ip route replace default via 10.98.0.1`,
    );
    const before = [await podIdentities(), await logins()] as const;
    const withAgent = ["ssh-agent", "sh", "-c", 'ssh-add -q "$0" && "$@"', identityFile];
    succeeded(await inLab([...withAgent, ...pulumiCommand("up --yes --skip-preview", { hosts: three, ssh: {} })]));
    await rememberToken();

    expect(await podIdentities()).toEqual(expect.arrayContaining(before[0]));
    expect(await logins()).toEqual(before[1]);
    const [onW3] = await startWebPod("w3");
    expect(await fetchFrom("w1", onW3!)).toBe("w3");
  });

  test("refuses a kubeconfig that leads to another cluster", thorough, async () => {
    const kubeconfig = await startSecondCluster();
    const contents = () =>
      kubectl(`--kubeconfig ${kubeconfig} get namespaces,daemonsets,secrets --all-namespaces --output name`);
    const before = [await contents(), await clusterFingerprint()];
    const options = { env: { KUBECONFIG: kubeconfig } };
    const output = failed(await inLab(pulumiCommand("up --yes", { hosts: three }), options));
    expect(output).toContain("leads to another cluster than this stack manages");
    failed(await up({ hosts: three }, options));
    expect([await contents(), await clusterFingerprint()]).toEqual(before);
    await stopSecondCluster();
  });

  test("refuses a change that would split the network", thorough, async () => {
    const output = failed(await preview({ hosts: three, network: { plugin: "flannel", backend: "host-gw" } }));
    expect(output).toContain("backend vxlan → host-gw. Made node by node it would split the network");
  });

  test("refuses a wrong host key, and the token that it made is short-lived", async () => {
    const knownHosts = scratchFile(
      readFileSync(knownHostsFile, "utf8").replaceAll(w4.address, "other").replaceAll(w1.address, w4.address),
    );
    const before = await podIdentities();
    expect(failed(await up({ hosts: four, ssh: { ...devSettings.ssh, knownHosts } }))).toContain("host key mismatch");
    await rememberToken();

    expect(
      await on(w4, "ls -A /etc/kubernetes 2>/dev/null; journalctl --unit ssh --output cat | grep 'for ops' || true"),
    ).toBe("");
    expect(await names("nodes")).not.toContain("w4");
    expect(await podIdentities()).toEqual(before);
    const [token] = (await get("secrets --namespace kube-system --selector weft/join-token")).items;
    transcript.pop();
    expect(Date.parse(atob(token.data.expiration)) - Date.now()).toBeLessThanOrEqual(10 * 60_000);

    succeeded(await up({ hosts: three }));
    expect(await leftovers()).toEqual([]);
  });

  test("names what a host lacks, and does not join it", async () => {
    await on(w4, "mv /opt/cni/bin/portmap /root");
    expect(failed(await up({ hosts: four }))).toMatch(/w4: not joined, because it lacks:\s+\/opt\/cni\/bin\/portmap/);
    await rememberToken();
    expect(await on(w4, "ls -A /etc/kubernetes && mv /root/portmap /opt/cni/bin")).toBe("");
  });

  test("fails while the tunnel port is blocked on a worker, which stays tainted; the other is admitted", async () => {
    await on(w4, "iptables --new-chain weft-test && iptables --insert INPUT --jump weft-test");
    await on(w4, "iptables --append weft-test --protocol udp --dport 8472 --jump DROP");
    const output = failed(await up({ hosts: five, rollout: impatient }));
    await rememberToken();
    expect(output).toMatch(/w4:[^]* a pod cannot reach a pod on cp1/);
    expect(output).not.toContain("a pod cannot reach a pod on w4");
    expect(output).toContain("UDP port 8472");
    expect([await taintsOf("w4"), await taintsOf("w5")]).toEqual([["weft/unverified"], []]);
    expect(await leftovers()).toEqual([]);
  });

  test("fails while that path loses only full-size packets", thorough, async () => {
    await on(
      w4,
      "iptables --replace weft-test 1 --protocol udp --dport 8472 --match length --length 1000: --jump DROP",
    );
    expect(failed(await up({ hosts: five, rollout: impatient }))).toMatch(
      /w4:[^]* a pod reaches a pod on cp1 \S+ with small packets, but not with 64 kB/,
    );
  });

  test("fails while that worker's MTU is smaller, which TCP hides", thorough, async () => {
    const setMtu = async (mtu: number) => {
      await on(w4, `ip link set eth0 mtu ${mtu} && ip link delete flannel.1`);
      await kubectl("delete pods --namespace kube-flannel --field-selector spec.nodeName=w4");
    };
    await on(w4, "iptables --flush weft-test");
    await setMtu(1400);
    const output = failed(await up({ hosts: five, rollout: impatient }).finally(() => setMtu(1500)));
    expect(output).toMatch(/w4:\s+a pod on \w+ has MTU 1450, .* to a pod on w4 \S+ which has MTU 1350/);
    expect(await taintsOf("w4")).toEqual(["weft/unverified"]);
  });

  test("admits that worker once the port is open, and leaves other taints alone", async () => {
    await kubectl("taint node w4 team=blue:NoSchedule");
    await on(w4, "iptables --flush weft-test");
    expect(succeeded(await up({ hosts: five }))).toContain("traffic flows on w4");
    expect(await taintsOf("w4")).toEqual(["team"]);
    await expectNoChanges({ hosts: five });
  });

  test("adopts kube-proxy again after kubeadm has rewritten it", thorough, async () => {
    await on(controlPlane, "kubeadm init phase addon kube-proxy --config /etc/kubeadm.yaml");
    const before = await podIdentities();
    expect(succeeded(await up({ hosts: five }))).toContain("kube-proxy: adopted");
    expect(await podIdentities()).toEqual(before);
    const { metadata, spec } = await get("daemonset kube-proxy --namespace kube-system --show-managed-fields");
    expect(spec.updateStrategy).toEqual({ type: "OnDelete" });
    expect(metadata.managedFields.map(({ manager }: any) => manager)).not.toContain("kubeadm");
  });

  test("has put no token in any log or in plain state", async () => {
    // One for each of five runs, and a second where w5 joined before w4 was tried again.
    expect(tokens.size).toBe(6);
    const everything = await everythingInPlain([controlPlane, w1, w2, w3, w4, w5]);
    const keyLine = readFileSync(identityFile, "utf8").split("\n")[3]!;
    expect([...tokens, keyLine].filter((secret) => everything.includes(secret))).toEqual([]);
  });

  test("keeps a second stack out until it is destroyed, which only forgets", async () => {
    const cwd = anotherCheckout();
    await createStack("rival", cwd);
    const rivalUp = () => inLab(pulumiCommand("up --yes --skip-preview", { hosts: five }, "rival"), { cwd });
    const before = await clusterFingerprint();
    expect(failed(await rivalUp())).toContain("Another stack, weft/dev, already manages");
    expect(await clusterFingerprint()).toEqual(before);

    succeeded(await inLab(pulumiCommand("destroy --yes --skip-preview")));
    const objects = before.objects.filter((object: string) => !object.includes("weft-owners"));
    expect(await clusterFingerprint()).toEqual({ ...before, objects });
    succeeded(await rivalUp());
    expect(await podIdentities()).toEqual(before.pods);
    expect(await logins()).toEqual([2, 2]);
  });
});
