// What a run records of its agents, for the next preview and `weft status` to compare with.
import { paths } from "../../../cluster/api/paths";
import { configMapsOf } from "../../../cluster/state/config-maps";
import type { Facts } from "../../../cluster/state/facts";
import { type Declared, installedAmong } from "../../../cluster/state/installed";
import type { Part } from "../../../cluster/state/owners";
import type { Recording } from "../../../cluster/steps/repair";
import { stableJson } from "../kube/encoding";
import { apiAddressName } from "../kube/objects";
import { type Agent, isRemoved } from "../plan/agent";
import { type AgentPlan, isDue, manifestsOf } from "./plan";
import { driftIn, plainObjectsOf } from "./repair";

/** The ServiceAccounts of the agent's pods, and any that no pod runs under, such as a CNI plugin's. */
function accountsOf({ daemonSet, objects, originals = [] }: Agent): string[] {
  const accounts = [daemonSet, ...Object.values(objects)].flatMap((object) => {
    const { namespace, name } = object.metadata ?? {};
    if (object.kind === "ServiceAccount") return paths.serviceAccounts(namespace, name);
    if (object.kind !== "DaemonSet" && object.kind !== "Deployment") return [];
    const own = object.spec?.template.spec?.serviceAccountName;
    return own ? paths.serviceAccounts(namespace, own) : [];
  });
  return [...new Set([...accounts, ...originals.filter((path) => path.includes("/serviceaccounts/"))])];
}

function declaredBy({ agent, isStopped }: AgentPlan, earlier: Declared | undefined): Declared {
  const { namespace } = agent.daemonSet.metadata ?? {};
  const objects = plainObjectsOf(agent);
  // The API's address is the operator's to edit.
  const own = [apiAddressName, ...objects.map(({ metadata }) => metadata?.name)];
  return {
    agent: agent.name,
    part: agent.section === "kubeProxy" ? "kubeProxy" : "network",
    isInherited: agent.isAdopted === true,
    edition: isStopped ? earlier?.edition : manifestsOf(agent),
    objects,
    definitions: agent.crds?.flatMap(({ definition }) => definition.metadata?.name ?? []) ?? [],
    accounts: accountsOf(agent),
    originals: configMapsOf(agent.daemonSet.spec?.template)
      .filter((name) => !own.includes(name))
      .map((name) => paths.configMaps(namespace, name)),
  };
}

/** @param parts The parts whose records are deleted if the stack no longer has their agent. */
export function planRecord(plans: readonly AgentPlan[], parts: readonly Part[], facts: Facts): Recording | undefined {
  const stored = new Map(installedAmong(facts.configMaps).map(({ declared }) => [declared.agent, declared]));
  const staying = plans.filter(({ agent }) => !isRemoved(agent));
  const agents = staying.flatMap((plan) => {
    const earlier = stored.get(plan.agent.name);
    const declared = declaredBy(plan, earlier);
    const hasChanged = isDue(plan) || Boolean(driftIn(facts, declared.agent)?.dependencies.length);
    return hasChanged || stableJson(declared) !== stableJson(earlier) ? declared : [];
  });
  const dropped = [...stored.values()]
    .filter(({ agent, part }) => parts.includes(part) && !staying.some((plan) => plan.agent.name === agent))
    .map(({ agent }) => agent);
  return agents.length + dropped.length > 0 ? { agents, dropped } : undefined;
}
