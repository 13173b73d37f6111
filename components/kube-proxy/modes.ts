// What it takes to change a node from one mode to another, or to none.
import { join } from "node:path";
import type { V1Container } from "@kubernetes/client-node";
import { hostScript, type Job } from "../../cluster/jobs/job";
import { isMap } from "../config/section";
import { xtablesLock } from "../kube/objects";
import type { Agent, Settings } from "../rollout/agent";
import type { ProxyConfig } from "./config-file";
import { kernelModules } from "./objects";
import { knowsNftables } from "./versions";

export const modes = ["iptables", "ipvs", "nftables"] as const;

export interface ModeChange {
  /** Or `none`. */
  readonly mode: string;
  readonly image: string;
  readonly earlierImage: string;
  readonly config: ProxyConfig;
  readonly busybox: string;
}

const volumes = [kernelModules.volume, xtablesLock.volume];

/** kube-proxy's own tools, run with no shell: its image need not have one. */
function tool(image: string, ...command: string[]): V1Container {
  return { name: "tool", image, command, volumeMounts: [kernelModules.mount, xtablesLock.mount] };
}

function check({ mode, image, config, busybox }: ModeChange): Job {
  const given = isMap(config.ipvs) ? config.ipvs.scheduler : undefined;
  const scheduler = typeof given === "string" && given !== "" ? given : "rr";
  const script = hostScript(busybox, join(__dirname, "check-kernel.sh"), ["/proc", mode, scheduler]);
  const trials: Record<string, V1Container[]> = {
    iptables: [tool(image, "iptables", "--wait", "--table", "nat", "--list-rules", "POSTROUTING")],
    nftables: [tool(image, "nft", "--check", "add", "table", "ip", "weft-check")],
  };
  return { purpose: `change to mode ${mode}`, containers: [script, ...(trials[mode] ?? [])], volumes };
}

/** A kube-proxy that knows nftables clears it when it starts in another mode, and the others when it starts in that. */
function clearsByItself(from: string, { mode, image, earlierImage }: ModeChange): boolean {
  return mode !== "none" && [from, mode].includes("nftables") && knowsNftables(image) && knowsNftables(earlierImage);
}

export function modeChange(change: ModeChange): NonNullable<Agent["modeChange"]> {
  const image = change.mode === "nftables" ? change.image : change.earlierImage;
  const job = {
    purpose: "clear the earlier mode's rules",
    containers: [tool(image, "kube-proxy", "--cleanup")],
    volumes,
  };
  const from = [...modes, ...(change.mode === "none" ? ["unknown"] : [])].filter(
    (mode) => mode !== change.mode && !clearsByItself(mode, change),
  );
  return { check: check(change), clear: Object.fromEntries(from.map((mode) => [mode, job])) };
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

export function modeOf({ removed, settings }: Agent): string | undefined {
  return removed ? "none" : settings.mode;
}
