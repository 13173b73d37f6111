// The network plugin that runs.
import type { V1DaemonSet } from "@kubernetes/client-node";
import type { Api } from "../../../cluster/api/client";
import { Failure } from "../../../cluster/failure";
import { agentOf } from "../../../cluster/state/agents";
import { qualifiedName } from "../../../cluster/state/daemon-set";
import type { Facts } from "../../../cluster/state/facts";
import { helmReleaseOf } from "../../../cluster/state/helm";
import { isLinux } from "../../../cluster/state/nodes";
import { networkSchema } from "../../../components/cluster-network/network-schema";
import { type Description, Unadoptable, UnnamedRelease } from "../../../components/core/adoption/reader";
import type { ChosenPlugin } from "../../../components/core/contract/plugin";
import { networkOf, networksAmong } from "../../../components/core/plan/known-networks";
import { claimsOf, type Draft, type Note } from "../draft";

interface LiveNetwork extends Draft {
  /** The ranges in the plugin's own configuration. */
  readonly podCidrs?: readonly string[] | undefined;
}

/** Settings of an earlier stack that a pod template does not show, each with its section. */
const unreadable: Readonly<Record<string, string>> = {
  etcdCertificate: "weft:etcd",
  registry: "weft:images",
  overrides: "weft:images",
  pullSecrets: "weft:images",
};

function external(where: string, text: string, daemonSet?: V1DaemonSet): Draft {
  return {
    claims: claimsOf(["network"], { plugin: "external", daemonSet: daemonSet && qualifiedName(daemonSet) }, where),
    notes: [
      { level: "warning", where, text: `${text} The stack has \`plugin: external\`, which leaves it to its owner.` },
    ],
  };
}

function earlierStack(daemonSet: V1DaemonSet, where: string): Note[] {
  const agent = agentOf(daemonSet);
  if (!agent) return [];
  const sections = new Set(Object.keys(agent.settings).flatMap((key) => unreadable[key] ?? []));
  const lost = [...sections].map((section) => `Copy ${section} from the earlier stack.`);
  return [
    { level: "info", where, text: "Weft has managed it before. The earlier stack's file, if you have it, says more." },
    ...lost.map((text): Note => ({ level: "lost", where, text })),
  ];
}

function adopted(plugin: string, daemonSet: V1DaemonSet, description: Description, where: string): LiveNetwork {
  const { network, etcd = {}, podCidrs, unmodelled } = description;
  const text = `No setting stands for these, and Weft leaves them as they are: ${unmodelled.join(", ")}.`;
  const unmodelledNotes: Note[] = unmodelled.length > 0 && !agentOf(daemonSet) ? [{ level: "info", where, text }] : [];
  return {
    podCidrs,
    claims: [...claimsOf(["network"], { plugin, ...network }, where), ...claimsOf(["etcd"], etcd, where)],
    notes: [...unmodelledNotes, ...earlierStack(daemonSet, where)],
  };
}

/** @param helmRelease The Helm release that the user wants adopted. */
export async function readNetwork(api: Api, facts: Facts, helmRelease?: string): Promise<LiveNetwork> {
  const networks = networksAmong(facts.daemonSets);
  const [daemonSet] = networks;
  if (helmRelease !== undefined && !networks.some((each) => helmReleaseOf(each))) {
    throw new Failure("No Helm release has installed this cluster's network. Leave out --helm-release.");
  }
  if (!daemonSet) {
    // A kubelet reports Ready only once it has a CNI configuration.
    const hasNetwork = facts.nodes.some((node) => isLinux(node) && node.health === "ready");
    const text = "Nodes are Ready, but no DaemonSet is a plugin that Weft knows. If systemd runs one, see `handover`.";
    return hasNetwork ? external("the cluster", text) : { claims: [], notes: [] };
  }
  if (networks.length > 1) {
    return external("the cluster", `Its network has several DaemonSets: ${networks.map(qualifiedName).join(", ")}.`);
  }

  const [where, network = ""] = [`DaemonSet ${qualifiedName(daemonSet)}`, networkOf(daemonSet)];
  const parse = (more: object): ChosenPlugin | undefined =>
    networkSchema.safeParse({ plugin: network.toLowerCase(), ...more }).data;
  const chosen = parse({ helmRelease }) ?? parse({});
  const plugin = chosen?.describe ? await chosen.inspect(api) : chosen;
  if (!plugin?.describe) {
    if (!plugin || !agentOf(daemonSet)) return external(where, `Weft does not adopt ${network}.`, daemonSet);
    const text =
      "Weft installed it, and cannot read its settings back. Copy weft:network and weft:etcd from the earlier stack.";
    return { claims: claimsOf(["network"], { plugin: plugin.name }, where), notes: [{ level: "lost", where, text }] };
  }
  try {
    const { network: settings, ...rest } = plugin.describe(daemonSet, facts);
    const release = helmReleaseOf(daemonSet)?.name;
    return adopted(plugin.name, daemonSet, { ...rest, network: { helmRelease: release, ...settings } }, where);
  } catch (error) {
    if (!(error instanceof Unadoptable)) throw error;
    const remedy = error instanceof UnnamedRelease ? ` To adopt it, add --helm-release ${error.release}.` : "";
    return external(where, `Weft cannot adopt this ${network}: ${error.message}.${remedy}`, daemonSet);
  }
}
