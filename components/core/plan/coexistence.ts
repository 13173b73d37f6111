// What a plugin says about running beside another in a migration, and what it is told.
import type { KubernetesObject, V1NetworkPolicy } from "@kubernetes/client-node";
import { stagedDir, stagedPaths } from "../../../cluster/migration/cni";
import { cniConfDir } from "../../../cluster/names";
import { arrivalRecords, type Side } from "../../../cluster/state/migration";
import type { Agent } from "./agent";
import type { PlanContext } from "./context";

/** What holds for traffic between the two plugins. See docs/guides/migration.md#policies. */
export type PolicyChoice = "exact" | Inexact;

/** The choices where a plugin cannot tell the other's pods apart. */
export type Inexact = "byPort" | "open";

export interface Coexistence extends Omit<Side, "plugin"> {
  /** All that decides how the plugin carries packets, in words. A pair is allowed only in modes that have been tried. */
  readonly mode: string;
  /** The plugin's links on a node that have an address or receive from other nodes. A name may end in `*`. */
  readonly links: readonly string[];
  /** The host's ends of the pods' links, such as `lxc*`. Unset if those are ports of a bridge. */
  readonly podLinks?: string;
  /** The plugin delivers to its pods past netfilter, so conntrack sees only what they send. */
  readonly bypassesConntrack?: boolean;
  /** The plugin translates its pods' Services itself, so kube-proxy need not know its range. */
  readonly servesPods?: boolean;
  /** Builds the policies that let the other plugin's pods through. Unset if the plugin knows those pods as its own. */
  readonly exceptions?: (choice: Inexact, policies: readonly V1NetworkPolicy[], other: Side) => KubernetesObject[];
}

/** Set in the context of a plugin that takes part in a migration. */
export interface MigrationRole {
  /** The other plugin, for as long as it runs. */
  readonly neighbour?: { readonly plugin: string; readonly links: readonly string[] };
  /** For the new plugin: the old one's ports. */
  readonly takenPorts?: readonly number[];
  /** The plugin's CNI configuration must not yet reach the runtime. */
  readonly isStaged?: boolean;
}

export function neighbourOf(
  plugin: string,
  { links = [], podLinks }: Partial<Coexistence> = {},
): NonNullable<MigrationRole["neighbour"]> {
  return { plugin, links: [...links, ...(podLinks ? [podLinks] : [])] };
}

/** A plugin's default port, or the next one if the plugin before it in a migration has or had that. */
export function freePort(plugin: string, usual: number, { migration, facts }: PlanContext): number {
  const taken = migration?.takenPorts ?? arrivalRecords.findIn(facts.configMaps, plugin)?.takenPorts ?? [];
  let port = usual;
  while (taken.includes(port)) port++;
  return port;
}

/** The folder on a node that a plugin's CNI files are in, for a file that names another. */
export function cniConfDirOf(plugin: string, { migration }: PlanContext): string {
  return migration?.isStaged ? stagedDir(plugin) : cniConfDir;
}

function withPaths(agent: Agent, paths: readonly string[]): Agent {
  const { hostArtifacts = { paths: agent.hostFiles } } = agent;
  return { ...agent, hostArtifacts: { ...hostArtifacts, paths: [...(hostArtifacts.paths ?? []), ...paths] } };
}

/** Gives a staged agent a folder of its own in place of the runtime's. The folder outlasts the migration. */
export function withStagedCni(agent: Agent, { migration, facts }: PlanContext): Agent {
  const { name } = agent;
  if (!migration?.isStaged) {
    return arrivalRecords.findIn(facts.configMaps, name) ? withPaths(agent, [stagedDir(name)]) : agent;
  }
  const staged = (path: string): string =>
    `${path}/`.startsWith(`${cniConfDir}/`) ? stagedDir(name) + path.slice(cniConfDir.length) : path;
  const daemonSet = structuredClone(agent.daemonSet);
  for (const { hostPath } of daemonSet.spec?.template.spec?.volumes ?? []) {
    if (hostPath) hostPath.path = staged(hostPath.path);
  }
  return {
    ...withPaths(agent, stagedPaths(name)),
    daemonSet,
    settings: { ...agent.settings, cniConfig: "staged" },
    hostFiles: agent.hostFiles?.map(staged) ?? [],
  };
}
