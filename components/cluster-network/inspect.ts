// What a stack's plan reads beyond the facts of every run.
import type { V1NetworkPolicy } from "@kubernetes/client-node";
import { type Api, unlessForbidden } from "../../cluster/api/client";
import { paths } from "../../cluster/api/paths";
import { type NetworkedPod, readNetworkedPods } from "../../cluster/migration/pods";
import { labels } from "../../cluster/names";
import { listCollection, type LiveObject } from "../../cluster/state/global-objects";
import type { StackSettings } from "./settings";

interface Policies {
  readonly standard: readonly V1NetworkPolicy[];
  /** The policies of the two plugins' own kinds. */
  readonly ofPlugins: readonly LiveObject[];
}

/** What uses the pod network. */
export interface Usage {
  readonly pods: readonly NetworkedPod[];
  readonly policies: Policies | "forbidden";
}

export interface InspectedStack extends StackSettings {
  /** Read only for a migration. */
  readonly usage?: Usage;
}

export async function readNetworkPolicies(api: Api): Promise<V1NetworkPolicy[]> {
  return (await api.list<V1NetworkPolicy>(paths.networkPolicies(), { labelSelector: `!${labels.probe}` })).items;
}

async function readPolicies(api: Api, kinds: readonly string[]): Promise<Policies> {
  const [standard, ...ofPlugins] = await Promise.all([
    readNetworkPolicies(api),
    ...kinds.map((collection) => listCollection(api, { collection })),
  ]);
  return { standard, ofPlugins: ofPlugins.flat() };
}

export async function inspectStack(settings: StackSettings, api: Api): Promise<InspectedStack> {
  const { migration } = settings;
  const network = await settings.network.inspect(api);
  if (!migration) return { ...settings, network };
  const [to, pods, policies] = await Promise.all([
    migration.to.inspect(api),
    readNetworkedPods(api),
    unlessForbidden(readPolicies(api, [...network.policyKinds, ...migration.to.policyKinds])),
  ]);
  return { ...settings, network, migration: { ...migration, to }, usage: { pods, policies } };
}
