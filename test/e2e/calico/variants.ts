// Every variant's objects, put to a real API server.
import { expect, test } from "vitest";
import { describeDifferences, differences } from "../../../cluster/drift/differences";
import { patched } from "../../../cluster/json";
import { newestReleases } from "../../../components/calico/versions";
import { identityFile, knownHostsFile } from "../../lab/ssh";
import { facts, node, plan } from "../../unit/support/facts";
import { inLab, kubectl, scratchFile } from "../harness";
import { cp1, endpoints } from "./cluster";

const encapsulations = ["vxlan", "vxlan-cross-subnet", "ipip", "ipip-cross-subnet", "none"];

const everything = {
  mtu: 1400,
  interface: { regex: "^eth" },
  cniBinDir: "/var/lib/cni/bin",
  felix: { bpfEnabled: true, logSeverityScreen: "Warning" },
};
const calicoModes = [
  ...encapsulations.map((encapsulation) => ({ encapsulation })),
  {
    ...everything,
    pools: { blue: { cidr: "10.244.0.0/17", blockSize: 28, nodes: "rack=a" }, six: { cidr: "fd00:10::/64" } },
    bgp: { asNumber: 65000, peers: { tor: { address: "192.0.2.254", asNumber: 65001 } }, routeReflectors: ["cp1"] },
  },
];
const canalModes = [...["vxlan", "host-gw", "wireguard"].map((backend) => ({ backend })), everything];

const networks = newestReleases.flatMap((version) =>
  [{ datastore: "kubernetes" }, { datastore: "kubernetes", typha: { replicas: 1 } }, { datastore: "etcd" }].flatMap(
    (store) => [
      ...calicoModes.map((mode) => ({ plugin: "calico", version, ...store, ...mode })),
      ...canalModes.map((mode) => ({ plugin: "canal", version, ...store, ...mode })),
    ],
  ),
);

function objectsOf(network: (typeof networks)[number], dualStack: boolean): any[] {
  const pods = ["10.244.0.0/16", ...(dualStack ? ["fd00:10::/56"] : [])];
  const podCidrs = ["10.244.0.0/24", ...(dualStack ? ["fd00:10::/64"] : [])];
  const cluster = facts({
    nodes: [node("cp1", 1, { addresses: [cp1.address, cp1.address6], podCidrs })],
    ranges: { ...facts().ranges, pods },
    isOpenShift: dualStack,
  });
  const onEtcd = {
    etcd: { endpoints },
    hosts: { cp1: { address: cp1.address, roles: ["control-plane", "etcd"] } },
    ssh: { privateKey: identityFile, knownHosts: knownHostsFile },
  };
  const { agent, crds } = plan({ network, ...(network.datastore === "etcd" && onEtcd) }, cluster).plugin;
  const entries = (agent.globals ?? []).flatMap((share) => share.entries);
  return [
    ...(crds?.definitions ?? []),
    ...Object.values(agent.objects),
    agent.daemonSet,
    ...entries.filter(({ blank, inEtcd }) => blank && !inEtcd).map(({ blank, fields }) => patched(blank, fields)),
  ];
}

export function variants() {
  test("the API server accepts every object of every variant, and what it fills in is no drift", async () => {
    const all = networks.flatMap((network) => [false, true].flatMap((dualStack) => objectsOf(network, dualStack)));
    const items = [...new Map(all.map((object) => [JSON.stringify(object), object])).values()];
    const list = (some: object[]) => scratchFile(JSON.stringify({ apiVersion: "v1", kind: "List", items: some }));
    const definitions = items.filter(({ kind }) => kind === "CustomResourceDefinition");
    const newest = [...new Map(definitions.map((each) => [each.metadata.name, each])).values()];
    const needed = list(newest.filter(({ metadata }) => /^(ippools|bgppeers|bgpconfigurations)\./.test(metadata.name)));
    await kubectl(`create --filename ${needed}`);
    await kubectl(`wait --for condition=Established --filename ${needed}`);

    const apply = ["kubectl", "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict"];
    const result = await inLab([...apply, "--warnings-as-errors", "--output", "json", "--filename", list(items)]);
    expect(result.status, result.output.slice(-2000)).toBe(0);
    const served = JSON.parse(result.stdout).items;
    console.log(`${networks.length * 2} variants have ${items.length} different objects`);
    expect(served).toHaveLength(items.length);
    const drift = items.flatMap((wanted, index) =>
      definitions.includes(wanted) ? [] : differences(wanted, served[index]),
    );
    expect([...new Set(drift.map((each) => describeDifferences([each])))]).toEqual([]);
    expect([...new Set(items.map(({ kind }) => kind))]).toEqual(
      expect.arrayContaining(["DaemonSet", "Deployment", "PodDisruptionBudget", "RoleBinding", "IPPool", "BGPPeer"]),
    );
    await kubectl(`delete --filename ${needed}`);
  });
}
