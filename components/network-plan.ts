import { liveAgent } from "../cluster/agents";
import type { Undo } from "../cluster/steps/roll";
import { type Capacity, capacityOf } from "./checks/capacity";
import type { Survey } from "./checks/survey";
import type { StackSettings } from "./config/schema";
import { kubeProxyIdentity, planKubeProxy, warnIfNoProxy } from "./kube-proxy/plan";
import { type JoinPlan, planJoins } from "./node-join/plan";
import type { ChosenPlugin } from "./plugins";
import type { Settings } from "./rollout/agent";
import type { AgentPlan } from "./rollout/plan";
import { planProbe, type ProbePlan } from "./rollout/probe-plan";
import { planUndo } from "./rollout/undo-plan";

/** What a person wants to know of the network. */
export interface Summary {
  readonly network: { readonly plugin: string; readonly version: string | undefined };
  readonly kubeProxy: {
    readonly managed: boolean;
    readonly mode?: string | undefined;
    readonly image?: string | undefined;
  };
  readonly ranges: { readonly pods: string[]; readonly services: string[] };
  readonly capacity: Capacity;
}

export interface NetworkPlan {
  readonly chosen: ChosenPlugin;
  readonly plugin: AgentPlan;
  readonly kubeProxy: AgentPlan | undefined;
  /** For a stack that has dropped `weft:kubeProxy` in the middle of its rollout. */
  readonly kubeProxyUndo: Undo | undefined;
  readonly joins: JoinPlan;
  readonly probe: ProbePlan;
  readonly summary: Summary;
}

/** Decides everything that the run will do, and declares nothing. */
export function planNetwork(settings: StackSettings, survey: Survey): NetworkPlan {
  const { facts, ranges } = survey;
  const kubeProxy = settings.kubeProxy && planKubeProxy(settings.kubeProxy, survey);
  if (!kubeProxy && !liveAgent(facts, settings.network.name)) warnIfNoProxy(survey);
  const plugin = settings.network.plan(survey);
  const agents = kubeProxy ? [kubeProxy, plugin] : [plugin];
  const joins = planJoins(
    settings,
    agents.flatMap(({ agent }) => agent.hostNeeds ?? []),
    survey,
  );

  const proxy: Settings | undefined = kubeProxy?.agent.removed ? { mode: "none" } : kubeProxy?.agent.settings;
  const summary = {
    network: { plugin: settings.network.name, version: plugin.agent.settings.version },
    kubeProxy: proxy ? { managed: true, mode: proxy.mode, image: proxy.image } : { managed: false },
    ranges: { pods: ranges.pods.map(({ cidr }) => cidr), services: [...ranges.services] },
    capacity: capacityOf(ranges.pods, facts.nodes.length + joins.joining.length),
  };
  return {
    chosen: settings.network,
    plugin,
    kubeProxy,
    kubeProxyUndo: kubeProxy ? undefined : planUndo(kubeProxyIdentity.name, survey),
    joins,
    probe: planProbe(agents, joins.joining, survey),
    summary,
  };
}
