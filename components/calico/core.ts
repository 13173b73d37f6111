// What Calico and Canal have in common, once the stack's settings and the cluster's facts are put together.
import { liveAgent } from "../../cluster/state/agents";
import { stayingNodes, type PlanContext } from "../core/plan/context";
import { settingPath } from "../core/config/diagnostics";
import { chosenEtcd } from "../core/plan/datastore";
import type { Etcd } from "../core/plan/etcd";
import { inSystem, type NamespacedName } from "../core/kube/objects";
import type { Settings } from "../core/plan/agent";
import { lastAppliedSettings } from "../core/rollout/live-state";
import { type Felix, warnOfUnknownNames } from "./felix";
import { felixForKubeProxy } from "./nftables";
import type { CoreSettings } from "./settings";
import { checkKernels, checkKubernetesVersion, warnOfVersionJump, newestFor } from "./versions";

export interface Core extends Pick<CoreSettings, "cniBinDir" | "mtu"> {
  /** The agent's name: `calico` or `canal`. */
  readonly name: string;
  /** The name of both the DaemonSet and its service account. */
  readonly place: NamespacedName;
  readonly version: string;
  readonly runningVersion: string | undefined;
  readonly etcd: Etcd | undefined;
  /** The stack's Felix settings, over those that follow from kube-proxy's mode. */
  readonly felix: Felix;
  readonly typhaReplicas: number;
}

const nodesWithoutTypha = 50;

/** None by default, because Typha tells the cluster's policies to whoever reaches its port. */
function typhaReplicas(settings: CoreSettings, lastApplied: Settings | undefined, context: PlanContext): number {
  const { typha, datastore } = settings;
  const { diagnostics, joining } = context;
  const nodes = stayingNodes(context).length + joining.length;
  const isLarge = datastore === "kubernetes" && nodes > nodesWithoutTypha;
  const replicas = typha?.replicas ?? Number(lastApplied?.typha ?? 0);
  const subject = { path: settingPath("network", "typha", "replicas"), value: replicas };
  if (replicas > 0 && datastore === "etcd") {
    diagnostics.refuse({
      ...subject,
      reason: "Typha only relieves the API server, which Calico on etcd does not watch.",
      remedy: "Leave it out.",
    });
  }
  if (replicas > nodes) {
    diagnostics.refuse({ ...subject, reason: "Each needs a node of its own.", remedy: `Give at most ${nodes}.` });
  }
  if (isLarge && replicas === 0 && !typha) {
    diagnostics.warn(
      `Each of the ${nodes} nodes watches the API server by itself. ${subject.path}: 3 would spare it that, once port 5473 is closed to all but the nodes.`,
    );
  }
  return replicas;
}

/** @param found The running settings of an install that Weft has yet to adopt. */
export function coreOf(
  name: string,
  daemonSet: string,
  settings: CoreSettings,
  context: PlanContext,
  found?: Settings,
): Core {
  const { facts } = context;
  const lastApplied = lastAppliedSettings(facts, name) ?? found;
  const running = lastApplied?.version;
  const version = settings.version ?? running ?? newestFor(context.version);
  checkKubernetesVersion(version, context);
  checkKernels(version, context);
  if (liveAgent(facts, name)?.settings.version !== version) warnOfVersionJump(running, version, context);
  warnOfUnknownNames(settings.felix ?? {}, context);
  return {
    name,
    place: inSystem(daemonSet),
    version,
    runningVersion: running,
    cniBinDir: settings.cniBinDir,
    mtu: settings.mtu,
    etcd: chosenEtcd(settings.datastore, context),
    felix: { ...felixForKubeProxy(version, context), ...settings.felix },
    typhaReplicas: typhaReplicas(settings, lastApplied, context),
  };
}
