import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { state } from "./paths";
import { attempt, run, waitUntil } from "./process";
import { gateway, type LabNode, namespacePrefix } from "./topology";

const namespaceFolder = "/run/netns";
/** `ip netns` mounts its folder on first use. This file says that the lab was that first use. */
const mountedByLab = join(state, "mounted-netns-folder");

export const inNamespace = ({ namespace }: LabNode, command: string[]) => [
  "ip",
  "netns",
  "exec",
  namespace,
  ...command,
];

const configure = ({ namespace }: LabNode, commands: string[]) =>
  run(["ip", "-n", namespace, "-batch", "-"], { input: commands.join("\n") + "\n" });

/** A bridge with no uplink: nothing in the lab can reach this machine's networks. */
export async function createSwitch(dualStack: boolean) {
  if ((await attempt(["mountpoint", "-q", namespaceFolder])).status !== 0) writeFileSync(mountedByLab, "");
  await run(["ip", "netns", "add", gateway.namespace]);
  await configure(gateway, [
    "link set lo up",
    // A fixed address, or the bridge takes a new one whenever a port with a lower one is added.
    "link add br0 address 02:00:00:99:00:01 up type bridge",
    `address add ${gateway.address}/24 dev br0`,
    ...(dualStack ? [`address add ${gateway.address6}/64 dev br0 nodad`] : []),
  ]);
  const filters = ["iptables", "ip6tables"].map((tool) => `net.bridge.bridge-nf-call-${tool}=0`);
  await run(inNamespace(gateway, ["sysctl", "-qew", ...filters]));
}

export async function plugIn(node: LabNode, dualStack: boolean) {
  await run(["ip", "netns", "add", node.namespace]);
  await configure(gateway, [
    `link add ${node.name} type veth peer name eth0 netns ${node.namespace}`,
    `link set ${node.name} master br0 up`,
  ]);
  await configure(node, [
    "link set lo up",
    "link set eth0 up",
    `address add ${node.address}/24 dev eth0`,
    `route add default via ${gateway.address}`,
    ...(dualStack
      ? [`address add ${node.address6}/64 dev eth0 nodad`, `route add default via ${gateway.address6}`]
      : []),
  ]);
  const forwarding = ["net.ipv4.ip_forward=1", ...(dualStack ? ["net.ipv6.conf.all.forwarding=1"] : [])];
  await run(inNamespace(node, ["sysctl", "-qw", ...forwarding]));
}

/** A guest brings up its own end of the link. */
export const plugInGuest = ({ name }: LabNode) =>
  configure(gateway, [`tuntap add ${name} mode tap`, `link set ${name} master br0 up`]);

/** The node's link stays up, and its packets are lost without a word. */
export const cutOff = (node: LabNode) => configure(gateway, [`link set ${node.name} nomaster`]);

export const reconnect = (node: LabNode) => configure(gateway, [`link set ${node.name} master br0`]);

const namespaces = () => (existsSync(namespaceFolder) ? readdirSync(namespaceFolder) : []);

export async function removeNetwork() {
  for (const namespace of namespaces().filter((name) => name.startsWith(namespacePrefix))) {
    // Whatever `lab exec` left running would keep the namespace alive.
    await waitUntil(`the processes in ${namespace} to end`, async () => {
      const pids = (await attempt(["ip", "netns", "pids", namespace])).stdout.match(/\d+/g) ?? [];
      if (pids.length > 0) await attempt(["kill", "-KILL", ...pids]);
      return pids.length === 0;
    });
    await run(["ip", "netns", "delete", namespace]);
  }
  if (existsSync(mountedByLab) && namespaces().length === 0) await attempt(["umount", namespaceFolder]);
  rmSync(mountedByLab, { force: true });
}
