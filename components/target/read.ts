import { agentsAmong, hasPassedAnywhere } from "../../cluster/agents";
import { Api, hasStatus } from "../../cluster/api/client";
import { readServingCertificates } from "../../cluster/api-servers";
import { withStoppedKubelets } from "../../cluster/drained-nodes";
import { readDrift } from "../../cluster/drift/findings";
import { type Facts, readFacts, readWorkloadUse } from "../../cluster/facts";
import { Failure } from "../../cluster/failure";
import type { CommonSettings } from "../checks/survey";
import { settingPath } from "../config/findings";
import { refusal } from "./run-error";

/** Reads what one part needs to know beyond the facts that every run reads. */
export type Inspector<Settings> = (settings: Settings, api: Api, facts: Facts) => Promise<Partial<Facts>>;

const apiPatienceMs = 3000;

function remedyFor(error: Failure): string {
  if (hasStatus(error, 401)) return "The cluster rejects these credentials. Renew them, or use another kubeconfig.";
  if (hasStatus(error, 403)) return "Use credentials that may read this; `pulumi up` needs a cluster administrator's.";
  return "Check that `kubectl get nodes` works from here, or set weft:cluster.kubeconfig and weft:cluster.context.";
}

/** @param isSecret The kubeconfig is, though it may be taken for a path. */
export async function readCluster<Settings extends CommonSettings>(
  settings: Settings,
  inspect: Inspector<Settings> | undefined,
  isSecret: boolean,
): Promise<Facts> {
  try {
    const api = await Api.connect(settings.cluster, apiPatienceMs);
    const facts = await readFacts(api);
    const isUnproven = agentsAmong(facts.daemonSets, []).some(({ name }) => !hasPassedAnywhere(name, facts.nodes));
    const [drift, nodes, hasWorkloads, more, servingCertificates] = await Promise.all([
      readDrift(api, facts),
      withStoppedKubelets(api, facts.nodes),
      isUnproven && readWorkloadUse(api),
      inspect?.(settings, api, facts),
      settings.cluster.apiEndpoint ? readServingCertificates(facts) : undefined,
    ]);
    return { ...facts, drift, nodes, hasWorkloads, ...more, ...(servingCertificates && { servingCertificates }) };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const { kubeconfig } = settings.cluster;
    const reason = isSecret && kubeconfig ? error.message.replaceAll(kubeconfig, "[secret]") : error.message;
    throw refusal([{ path: settingPath("cluster"), reason, remedy: remedyFor(error) }]);
  }
}
