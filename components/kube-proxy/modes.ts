// What it takes to change a node from one mode to another, or to none.
import { join } from "node:path";
import type { V1Container } from "@kubernetes/client-node";
import { contains, familyOf, isCidr } from "../../cluster/cidr";
import { commandWordsOf, flagValue } from "../../cluster/command-line";
import { isMap } from "../../cluster/json";
import type { Move } from "../../cluster/state/change";
import type { Facts } from "../../cluster/state/facts";
import { hostScript, type Job } from "../../cluster/state/job";
import { namesOf, type NodeFacts } from "../../cluster/state/nodes";
import { listOf } from "../../cluster/wording";
import { xtablesLock } from "../core/kube/objects";
import type { Loss, Settings } from "../core/plan/agent";
import type { ProxyConfig } from "./config-file";
import { kernelModules } from "./objects";
import { knowsNftables } from "./versions";

export const modes = ["iptables", "ipvs", "nftables"] as const;

interface ModeChange {
  /** The new mode, or `none`. */
  readonly mode: string;
  readonly image: string;
  readonly earlierImage: string;
  readonly config: ProxyConfig;
  readonly busybox: string;
  /** The NodePort range, such as `30000-32767`. */
  readonly nodePorts: string;
}

export function nodePortRange({ staticPods }: Facts): string {
  const containers = staticPods.flatMap(({ spec }) => spec?.containers ?? []);
  const given = containers.map((each) => flagValue(commandWordsOf(each), "service-node-port-range")).find(Boolean);
  return given && /^\d+-\d+$/.test(given) ? given : "30000-32767";
}

const volumes = [kernelModules.volume, xtablesLock.volume];

/** kube-proxy's own tools, run with no shell: its image need not have one. */
function tool(image: string, ...command: string[]): V1Container {
  return { name: "tool", image, command, volumeMounts: [kernelModules.mount, xtablesLock.mount] };
}

function kernelCheck({ mode, image, config, busybox, nodePorts }: ModeChange): Job {
  const given = isMap(config.ipvs) ? config.ipvs.scheduler : undefined;
  const scheduler = typeof given === "string" && given !== "" ? given : "rr";
  const script = hostScript(busybox, join(__dirname, "check-kernel.sh"), ["/proc", mode, scheduler, nodePorts]);
  const trials: Record<string, V1Container[]> = {
    iptables: [tool(image, "iptables", "--wait", "--table", "nat", "--list-rules", "POSTROUTING")],
    nftables: [tool(image, "nft", "--check", "add", "table", "ip", "weft-check")],
  };
  return { purpose: `change to mode ${mode}`, containers: [script, ...(trials[mode] ?? [])], volumes };
}

/** A kube-proxy that knows nftables clears the earlier mode's rules by itself when it enters or leaves that mode. */
function clearsByItself(from: string, { mode, image, earlierImage }: ModeChange): boolean {
  return mode !== "none" && [from, mode].includes("nftables") && knowsNftables(image) && knowsNftables(earlierImage);
}

export function modeChange(change: ModeChange): Pick<Move, "check" | "clear"> {
  const image = change.mode === "nftables" ? change.image : change.earlierImage;
  const job = {
    purpose: "clear the earlier mode's rules",
    containers: [tool(image, "kube-proxy", "--cleanup")],
    volumes,
  };
  const from = [...modes, ...(change.mode === "none" ? ["unknown"] : [])].filter(
    (mode) => mode !== change.mode && !clearsByItself(mode, change),
  );
  return { check: kernelCheck(change), clear: Object.fromEntries(from.map((mode) => [mode, job])) };
}

export function effectsOf(change: ModeChange, from: Settings): string[] {
  if (change.mode === "none") return ["something else must already serve Services there"];
  if (from.mode === change.mode) return [];
  return [
    `new connections fail for ${clearsByItself(from.mode ?? "", change) ? "about a second" : "a few seconds"} on each`,
    ...(change.mode === "nftables" && !change.config.nodePortAddresses
      ? ["NodePorts then answer only on a node's primary address"]
      : []),
  ];
}

function closesNodePorts({ nodePortAddresses: given }: ProxyConfig, { addresses }: NodeFacts): boolean {
  const ranges = Array.isArray(given) ? given.map(String) : [];
  // kube-proxy opens every address of an IP version for which it is given no range.
  const isClosed = (address: string): boolean => {
    const own = ranges.filter((range) => isCidr(range) && familyOf(range) === familyOf(address));
    return own.length > 0 && !own.some((range) => contains(range, address));
  };
  return addresses.some(isClosed);
}

export function lossesOf({ mode, config }: ModeChange, from: Settings, nodes: readonly NodeFacts[]): Loss[] {
  const earlier = JSON.parse(from.config ?? "{}") as ProxyConfig;
  const closed = namesOf(nodes.filter((node) => closesNodePorts(config, node) && !closesNodePorts(earlier, node)));
  const losses: Loss[] = [];
  if (closed.length > 0 && mode !== "none") {
    const words = `closes NodePorts on ${listOf(closed)}, whose address is not in weft:kubeProxy.config.nodePortAddresses`;
    losses.push({ path: "nodePort", words });
  }
  if (from.mode === "ipvs" && mode !== "ipvs") {
    const words = "ends every connection through a Service, because IPVS holds their state";
    losses.push({ path: "connection", words });
  }
  return losses;
}
