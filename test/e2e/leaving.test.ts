import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { imageNames } from "../lab/build/images";
import { on } from "../lab/machine";
import { checkout } from "../lab/paths";
import { waitUntil } from "../lab/process";
import { versions } from "../lab/versions";
import { hasCalico } from "./calico/images";
import {
  anotherCheckout,
  clusterFingerprint,
  createStack,
  expectNoChanges,
  failed,
  fetchFrom,
  get,
  inLab,
  kubectl,
  names,
  outputs,
  podIdentities,
  preview,
  pulumiCommand,
  scratch,
  startFrom,
  succeeded,
  thorough,
  up,
  useLab,
} from "./harness";
import { interrupt, printed } from "./interrupt";
import { cp1, nodes, uids, w1, w2 } from "./rollout/agents";

const removed = { network: { plugin: "flannel", state: "removed" }, rollout: { nodeTimeout: "60s" } };

/** Starts a pod that has a host port and exits on SIGTERM. */
async function startPod(node: string) {
  const script = `echo ${node} >/tmp/index.html; httpd -h /tmp; trap exit TERM; sleep 9999 & wait`;
  const ports = [{ containerPort: 80, hostPort: 8080 }];
  await kubectl("create --filename -", {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: `web-${node}` },
    spec: {
      nodeName: node,
      containers: [{ name: "web", image: imageNames.busybox, command: ["sh", "-c", script], ports }],
    },
  });
  await kubectl(`wait pod/web-${node} --for condition=Ready --timeout 90s`);
}

async function expectTraffic() {
  const flows = async () => (await fetchFrom("w2", (await get("pod web-w1")).status.podIP).catch(String)) === "w1";
  await waitUntil("traffic between the pods", flows);
}

/** Each line that shows something of Flannel or Calico, or of a pod on it. */
function artifactsOn(node: typeof w1) {
  const everything = [
    "find /etc/cni /opt/cni /run/flannel /var/lib/cni /var/lib/weft /var/lib/calico /run/calico 2>/dev/null",
    "ip -o link; ip route; iptables-legacy-save; iptables-nft-save; nft list tables; ipset list -name; ps -e -o comm",
  ].join("; ");
  return on(
    node,
    `{ ${everything}; } 2>/dev/null | grep -v KUBE- | grep -iE 'flannel|cali|cni0|cbr0|veth|CNI-DN|10\\.244\\.|httpd|coredns' || true`,
  );
}

async function artifactsInApi() {
  const kinds = "namespaces,daemonsets,deployments,pods,configmaps,serviceaccounts,clusterroles,clusterrolebindings";
  const objects = (await names(`${kinds} --all-namespaces`)).filter((name) =>
    /flannel|calico|weft-uninstall/.test(name),
  );
  const annotations = (await get("nodes")).items.flatMap(({ metadata }: any) => Object.keys(metadata.annotations));
  return [...objects, ...annotations.filter((key: string) => /flannel|probed-calico|uncleaned/.test(key))];
}

/** Runs the manual's own commands under a heading. */
async function followManual(heading: string) {
  const page = readFileSync(join(checkout, "docs/reference/adoption.md"), "utf8");
  const [, commands] = /```sh\n(.*?)```/s.exec(page.slice(page.indexOf(`### ${heading}\n`)))!;
  return succeeded(await inLab(["bash", "-euo", "pipefail", "-c", commands!], { cwd: scratch() }));
}

describe("leaving", thorough, () => {
  useLab();
  beforeAll(async () => {
    await startFrom();
    await Promise.all([startPod("w1"), startPod("w2")]);
  });

  test("after a destroy the network runs on, and a new stack adopts it with no restart", async () => {
    const before = await podIdentities();
    succeeded(await inLab(pulumiCommand("destroy --yes --skip-preview")));
    await expectTraffic();

    const cwd = anotherCheckout();
    await createStack("next", cwd);
    const next = async (verb: string) => succeeded(await inLab(pulumiCommand(verb, {}, "next"), { cwd }));
    await next("up --yes --skip-preview");
    await next("preview --expect-no-changes --diff");
    await next("destroy --yes --skip-preview");
    expect(await podIdentities()).toEqual(before);
    succeeded(await up());
  });

  test("the preview of a removal says what it costs, and another plugin's is refused", async () => {
    const before = await clusterFingerprint();
    expect(succeeded(await preview(removed))).toMatch(/Every pod loses its network.*This cannot be undone/);
    expect(failed(await up({ network: { plugin: "calico", state: "removed" } }))).toContain("The cluster runs flannel");
    expect(await clusterFingerprint()).toEqual(before);
    expect.soft(await artifactsOn(w1)).toMatch(/10-flannel.conflist.*flannel\.1.*CNI-DN.*httpd/s);
  });

  test("a removal that is killed goes on, and stays due for a node that is down", async () => {
    await on(w2, "systemctl stop kubelet");
    // Kubernetes would say the same in under a minute.
    const silent = JSON.stringify({ status: { conditions: [{ type: "Ready", status: "Unknown" }] } });
    await kubectl(`patch node w2 --subresource status --patch ${silent}`);
    await interrupt(removed, "SIGKILL", printed("deleting namespace kube-flannel"));
    expect(await names("daemonsets --all-namespaces")).toEqual(["kube-proxy"]);

    const output = succeeded(await up(removed));
    expect.soft(output).toMatch(/the removal goes on, with cp1, w1 to clean.*not cleaned off w2/s);
    expect.soft([await artifactsOn(w1), await artifactsOn(w2)]).toEqual(["", expect.stringContaining("flannel.1")]);
    expect.soft((await outputs()).rollouts.flannel).toMatchObject({ complete: false, skipped: ["w2"] });
    await expectNoChanges(removed);
  });

  test("once that node is back, nothing of Flannel is left, and kube-proxy is as it was", async () => {
    const proxies = await uids("kube-proxy");
    await on(w2, "systemctl start kubelet");
    await kubectl("wait node/w2 --for condition=Ready --timeout 60s");
    expect(succeeded(await up(removed))).toContain("w2: cleaned; pods stopped");
    expect.soft([await Promise.all(nodes.map(artifactsOn)), await artifactsInApi()]).toEqual([["", "", ""], []]);
    expect([await uids("kube-proxy"), await on(w1, "iptables-save")]).toEqual([
      proxies,
      expect.stringContaining("KUBE-SERVICES"),
    ]);
    expect.soft((await outputs()).rollouts.flannel).toMatchObject({ complete: true, updated: ["cp1", "w1", "w2"] });
    await expectNoChanges(removed);
  });

  test("the old pods get the network that is installed next", async () => {
    succeeded(await up({ network: { plugin: "flannel", vni: 7 } }));
    await expectTraffic();
  });

  test("after a destroy, the manual's commands hand the network to kubectl", async () => {
    succeeded(await inLab(pulumiCommand("destroy --yes --skip-preview")));
    const before = await podIdentities();
    await followManual("Removing Weft's labels and annotations");
    expect(await podIdentities()).toEqual(before);
    const kinds = "namespaces,daemonsets,configmaps,serviceaccounts,clusterroles,clusterrolebindings,nodes";
    const identifiers = (await get(`${kinds} --all-namespaces`)).items.flatMap(({ metadata }: any) => [
      metadata.name,
      ...Object.entries({ ...metadata.labels, ...metadata.annotations }).map(
        ([key, value]) => `${key}=${String(value)}`,
      ),
    ]);
    expect.soft(identifiers.filter((each: string) => /^(weft|pulumi)|=weft$/.test(each))).toEqual([]);

    const old = await uids("flannel");
    await followManual("Giving rollouts back to Kubernetes");
    for (const [node, uid] of Object.entries(await uids("flannel"))) expect(uid).not.toBe(old[node]);
    await kubectl('--namespace kube-flannel patch configmap kube-flannel-cfg --patch {"data":{"note":"edited"}}');
    await expectTraffic();
  });
});

describe("leaving, with a component alone", thorough, () => {
  useLab("--workers", "0");

  async function installAndRemove(component: string, args: object, sample: string) {
    const cwd = anotherCheckout();
    const run = async (state: string) => {
      const program = `new ${component}("network", ${JSON.stringify({ ...args, state })});`;
      writeFileSync(join(cwd, "index.ts"), `import { ${component} } from "./components";\n${program}`);
      succeeded(await up({}, { cwd }));
    };
    await run("present");
    expect(await artifactsOn(cp1)).toContain(sample);
    await run("removed");
    expect.soft([await artifactsOn(cp1), await artifactsInApi()]).toEqual(["", []]);
    await expectNoChanges({}, { cwd });
    // To the cluster, another component is another stack.
    succeeded(await inLab(pulumiCommand("destroy --yes --skip-preview"), { cwd }));
  }

  test("removes Flannel with host-gw", () => installAndRemove("Flannel", { backend: "host-gw" }, "cni0"));

  test("installs real Calico next, and removes all but its data", { skip: !hasCalico(versions.calico) }, async () => {
    await installAndRemove("Calico", { version: versions.calico }, "vxlan.calico");
    expect(await names("ippools.crd.projectcalico.org")).toHaveLength(1);
    await followManual("What an uninstall leaves");
    expect((await names("crds")).filter((name) => name.includes("calico"))).toEqual([]);
  });
});
