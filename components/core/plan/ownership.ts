import { type Facts, findConfigMap } from "../../../cluster/state/facts";
import { systemNamespace } from "../../../cluster/names";
import { type Owner, ownerOf, ownersName, type Part, otherOwnerOf } from "../../../cluster/state/owners";
import { type Problem, settingPath } from "../config/diagnostics";

/** What a stack remembers from its first run. State holds this format. */
export interface Pin {
  readonly clusterUid: string;
  /** The API's address at the first run. Only messages use it: a cluster may change its address. */
  readonly server: string;
  readonly stackId: string;
}

export function wrongCluster(pin: Pin, facts: Facts): Problem | undefined {
  if (pin.clusterUid === facts.uid) return undefined;
  return {
    path: settingPath("cluster"),
    reason:
      `Context "${facts.context}" leads to another cluster than this stack manages.\n` +
      `It leads to ${facts.server} (UID ${facts.uid}); the stack's was at ${pin.server} (UID ${pin.clusterUid}).`,
    remedy:
      "Correct the kubeconfig or the context. For a rebuilt cluster, run `pulumi destroy` first: it only forgets.",
  };
}

export function secondStack(owner: Owner, parts: readonly Part[], facts: Facts): Problem | undefined {
  const rival = otherOwnerOf(findConfigMap(facts.configMaps, systemNamespace, ownersName), parts, owner);
  if (!rival) return undefined;
  return {
    path: settingPath("cluster"),
    reason: `Another stack, ${rival.stack}, already manages ${facts.server}.`,
    remedy:
      "Use that stack, or run `pulumi destroy` on it, which leaves the network running.\n" +
      `If its state is lost: kubectl --namespace ${systemNamespace} delete configmap ${ownersName}`,
  };
}

export function isClaimed(owner: Owner, parts: readonly Part[], facts: Facts): boolean {
  const record = findConfigMap(facts.configMaps, systemNamespace, ownersName);
  return parts.every((part) => ownerOf(record, part)?.id === owner.id && ownerOf(record, part)?.stack === owner.stack);
}
