// Changes to a real Calico on the Kubernetes datastore, under traffic.
import { join } from "node:path";
import { expect, test } from "vitest";
import { on } from "../../lab/machine";
import { versions } from "../../lab/versions";
import { manifestsFolder } from "../../upstream/manifests";
import {
  expectNoChanges,
  failed,
  get,
  impatient,
  inLab,
  kubectl,
  leftovers,
  names,
  podIdentities,
  preview,
  pulumiCommand,
  startWebPod,
  succeeded,
  up,
} from "../harness";
import { interrupt } from "../interrupt";
import { lossesDuring, startClients, stopClients } from "../rollout/clients";
import { cp1, deniedRequests, expectPolicyEnforced, imagesOf, inSystem, w1, w2 } from "./cluster";

let network: object = { plugin: "calico", version: versions.olderCalico };
const rollout = { ...impatient, waves: "100%", maxUnavailable: 3 };

const changed = (change: object) => ({ network: { ...network, ...change }, rollout });

async function keep(change: object, more: object = {}) {
  network = { ...network, ...change };
  return succeeded(await up({ network, rollout, ...more }));
}

const poolOf = async (name: string) => (await get(`ippools.crd.projectcalico.org ${name}`)).spec;
const sessionsOfW1 = async () =>
  (await on(w1, "ss --no-header --tcp --numeric state established '( sport 179 or dport 179 )'")).match(
    /[\d.]+(?=:\d+\s*$)/gm,
  );

export function changes() {
  test("Typha comes with no lost connection", async () => {
    await startClients();
    expect(await lossesDuring("Typha", () => keep({ typha: { replicas: 2 } }))).toBe(0);
    expect(await on(w1, "ss --no-header --tcp --processes state established dport 5473")).toContain("calico-node");
    expect(await deniedRequests()).toEqual([]);
  });

  test("an upgrade across a minor version rolls node by node with no lost connection", async () => {
    const upgrade = () => keep({ version: versions.calico }, { rollout: undefined });
    expect(await lossesDuring(`Calico ${versions.olderCalico} → ${versions.calico}`, upgrade)).toBe(0);
    const images = await Promise.all(["calico-node", "calico-typha", "calico-kube-controllers"].map(imagesOf));
    expect(images.flat().map((image) => image.split(":")[1])).toEqual(Array(6).fill(versions.calico));
    expect([await deniedRequests(), await leftovers()]).toEqual([[], []]);
    await stopClients();
    await expectPolicyEnforced();
    await expectNoChanges({ network });
  });

  test("a bad setting of Felix is rolled back from the first node", async () => {
    const others = async () => (await podIdentities()).filter((pod) => pod.startsWith("calico-node"));
    const before = await others();
    const output = failed(await up({ ...changed({ felix: { vxlanEnabled: false } }), rollout: impatient }));
    expect(output).toMatch(/w1:\s+a new pod cannot reach[^]*Restored the earlier calico.* on w1: traffic flows/);
    expect((await others()).filter((pod) => before.includes(pod))).toHaveLength(2);
    expect(await leftovers()).toEqual([]);
  });

  test("a pool's change is labelled, is probed, and leaves the fields of others", async () => {
    await kubectl(
      'patch ippools.crd.projectcalico.org default-ipv4-ippool --type merge --patch {"spec":{"natOutgoing":false}}',
    );
    const change = { encapsulation: "vxlan-cross-subnet" };
    expect(succeeded(await preview(changed(change)))).toMatch(
      /on the whole cluster at once: IPPool default-ipv4-ippool: vxlanMode Always → CrossSubnet/,
    );
    expect(await keep(change)).toContain("traffic is no worse on cp1, w1, w2");
    expect(await poolOf("default-ipv4-ippool")).toMatchObject({ vxlanMode: "CrossSubnet", natOutgoing: false });
    expect(await on(w1, "ip route show root 10.244.0.0/16")).toMatch(/via 10\.99\.0\.22 dev eth0/);
  });

  test("plain BGP takes over, and Typha goes", async () => {
    await keep({ encapsulation: "none", typha: { replicas: 0 }, bgp: { asNumber: 65000 } });
    expect(await on(w1, "ip route show proto bird")).toMatch(/via 10\.99\.0\.22/);
    expect((await sessionsOfW1())?.sort()).toEqual(["10.99.0.11", "10.99.0.22"]);
    expect(await names(`deployments,services ${inSystem} --selector k8s-app=calico-typha`)).toEqual([]);
    await expectNoChanges({ network, rollout });
  });

  test("a cluster-wide change that stops traffic is rolled back", async () => {
    const output = failed(await up(changed({ bgp: { asNumber: 65000, mesh: false } })));
    expect(output).toMatch(
      /cluster-wide change to calico failed[^]*It was rolled back, and traffic flows as it did before/,
    );
    await expectNoChanges({ network, rollout });
  });

  test("so is one whose run is killed, by the next run", async () => {
    const hasMesh = async () =>
      (await get("bgpconfigurations.crd.projectcalico.org default")).spec.nodeToNodeMeshEnabled ?? true;
    await interrupt(changed({ bgp: { asNumber: 65000, mesh: false } }), "SIGKILL", async () => !(await hasMesh()));
    expect(await hasMesh()).toBe(false);
    expect(await keep({})).toContain("rolling back the change that an earlier run left unfinished");
    expect([await hasMesh(), await leftovers()]).toEqual([true, []]);
  });

  test("a route reflector takes the mesh's place", async () => {
    await keep({ bgp: { asNumber: 65000, routeReflectors: ["cp1"] } });
    expect([await sessionsOfW1(), await deniedRequests()]).toEqual([["10.99.0.11"], []]);
    await expectNoChanges({ network, rollout });
  });

  test("listed peers take the reflector's place", async () => {
    const peers = Object.fromEntries([cp1, w1, w2].map(({ name, address }) => [name, { address, asNumber: 65000 }]));
    await keep({ bgp: { asNumber: 65000, mesh: false, peers } });
    expect((await sessionsOfW1())?.sort()).toEqual([cp1.address, w2.address]);
    expect(await names("bgppeers.crd.projectcalico.org")).toEqual(["cp1", "w1", "w2"]);
  });

  test("new pods move to another pool, with its own block size", async () => {
    const pools = { old: { cidr: "10.244.0.0/16", disabled: true }, next: { cidr: "10.245.0.0/16", blockSize: 28 } };
    await keep({ pools });
    expect(await startWebPod("w1")).toEqual([expect.stringMatching(/^10\.245\./)]);
    expect(await on(w2, "ip route show root 10.245.0.0/16")).toContain(`/28 via ${w1.address}`);
    expect(await names("ippools.crd.projectcalico.org")).toEqual(["default-ipv4-ippool", "next"]);
  });

  test.skipIf(!manifestsFolder)("upstream's CRDs bring their schemas, which stay without the line", async () => {
    const poolSchema = async () => (await get("crd ippools.crd.projectcalico.org")).spec.versions[0].schema;
    succeeded(await up(changed({ crds: join(manifestsFolder!, versions.calico, "crds.yaml") })));
    const schema = await poolSchema();
    expect(schema.openAPIV3Schema.properties.spec.required).toContain("cidr");
    await keep({ natOutgoing: true });
    expect([await poolSchema(), await deniedRequests()]).toEqual([schema, []]);
  });

  test("destroy leaves the CRDs, the pool and the pods", async () => {
    const state = async () => [await names("crds"), await poolOf("default-ipv4-ippool"), await podIdentities()];
    const before = await state();
    succeeded(await inLab(pulumiCommand("destroy --yes --skip-preview", { network })));
    expect(await state()).toEqual(before);
  });
}
