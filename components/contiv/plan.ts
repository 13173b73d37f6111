import { join } from "node:path";
import { familyOf } from "../../cluster/cidr";
import { reasonToSkip } from "../../cluster/rollout/policy";
import { liveAgent } from "../../cluster/state/agents";
import { hostScript } from "../../cluster/state/job";
import { isControlPlane, namesOf } from "../../cluster/state/nodes";
import type { Preflight } from "../../cluster/steps/preflight";
import type { Readiness } from "../../cluster/steps/readiness";
import { fieldEnv } from "../core/kube/objects";
import type { Agent } from "../core/plan/agent";
import { stayingNodes } from "../core/plan/context";
import { haproxyImage } from "../core/plan/images";
import { jobOptions, policyFor } from "../core/plan/policy";
import { lastAppliedSettings } from "../core/rollout/live-state";
import { type AgentPlan, planAgent } from "../core/rollout/plan";
import type { PluginPlan } from "../core/rollout/plugin-plan";
import { type CertificatePlan, planCertificate } from "./certificate";
import { checkContiv } from "./checks";
import { etcdProxyAgent } from "./etcd-proxy";
import { liveStateIn, type ContivContext } from "./inspect";
import { imageOf, places, pluginName } from "./names";
import { type NetctlPlan, planNetctl } from "./netctl";
import { netmasterAgent } from "./netmaster";
import { netpluginAgent } from "./netplugin";
import { checkNetworks } from "./network-checks";
import { allOf, capacityWith, inEffect, liveOf, networksOf } from "./networks";
import { ovsAgent } from "./ovs";
import type { Installation } from "./pods";
import { type ContivSettings, defaults } from "./settings";

type Agents = Readonly<Record<"etcdProxy" | "ovs" | "netmaster" | "netplugin", AgentPlan>>;

type Waits = Readonly<Record<"base" | "netmaster" | "netplugin", Readiness>>;

export interface ContivPlan extends PluginPlan, Agents {
  readonly check: Preflight | undefined;
  readonly certificate: CertificatePlan;
  readonly netctl: NetctlPlan;
  /** The waits for the agents' pods. Unset if nothing that needs those pods is due. */
  readonly waits: Waits | undefined;
  /** The stack has another mode than the pods were last given. An earlier run may have changed it, and been killed. */
  readonly isNewMode: boolean;
}

function installationOf(settings: ContivSettings, { facts, ranges, apiEndpoint }: ContivContext): Installation {
  const lastApplied = lastAppliedSettings(facts, pluginName) ?? lastAppliedSettings(facts, places.netmaster.name);
  return {
    version: settings.version ?? lastApplied?.version ?? defaults.version,
    server: lastApplied?.server ?? facts.discovery?.server ?? facts.server,
    apiEndpoint,
    serviceCidr: ranges.services.find((range) => familyOf(range) === 4),
  };
}

/** Due before Contiv gets other images or another etcd. A node that joins later is judged by the probe. */
function planCheck(agents: Agents, version: string, proxyImage: string, context: ContivContext): Preflight | undefined {
  const { endpoints = [], files } = context.etcd ?? {};
  const isNew = ({ agent }: AgentPlan, key: string): boolean =>
    liveAgent(context.facts, agent.name)?.settings[key] !== agent.settings[key];
  const isMoved = Object.values(agents).some((each) => isNew(each, "registry") || isNew(each, "overrides"));
  const isDue = isMoved || isNew(agents.netplugin, "version") || isNew(agents.etcdProxy, "etcdEndpoints");
  const policy = policyFor(context);
  const nodes = stayingNodes(context).filter((node) => !reasonToSkip(node, policy));
  if (nodes.length === 0 || !isDue) return undefined;

  context.diagnostics.skip(
    "that etcd serves the v2 API",
    "that takes a pod on a node; the run checks it before all else",
  );
  const place = (image: string, { agent }: AgentPlan): string => context.images.place(image, agent.name);
  const options = jobOptions(context);
  const args = ["/run/openvswitch/db.sock", endpoints.join(" "), ...(files ? [files.ca, files.cert, files.key] : [])];
  const script = hostScript(options.image, join(__dirname, "check-node.sh"), args);
  return {
    ...options,
    subject: "Contiv",
    nodes: namesOf(nodes),
    images: [
      { image: place(imageOf("netplugin", version), agents.netplugin) },
      { image: place(imageOf("auth_proxy", version), agents.netmaster), nodes: namesOf(nodes.filter(isControlPlane)) },
      { image: place(proxyImage, agents.etcdProxy) },
    ],
    job: { purpose: "run Contiv", containers: [{ ...script, env: [fieldEnv("NODE_NAME", "spec.nodeName")] }] },
  };
}

function planWaits(forgetProbes: boolean, context: ContivContext): Waits {
  const { exclude, nodeTimeoutMs: timeoutMs } = policyFor(context);
  return {
    base: { exclude, timeoutMs, needs: "all", agents: [places.etcdProxy.name, places.ovs.name] },
    netmaster: { exclude, timeoutMs, needs: "one", agents: [places.netmaster.name] },
    netplugin: { exclude, timeoutMs, needs: "all", agents: [pluginName], forgetProbes },
  };
}

export function planContiv(settings: ContivSettings, context: ContivContext): ContivPlan {
  const { facts, inspected } = context;
  const { forwardingMode } = settings;
  const liveState = liveStateIn(inspected);
  const networks = networksOf(settings, context);
  checkContiv(settings, networks, context);
  checkNetworks(networks, context);

  const installation = installationOf(settings, context);
  const { version } = installation;
  const etcd = context.etcd ?? { endpoints: [], prefix: undefined };
  const certificate = planCertificate(settings.proxy, context);
  const subnets = allOf(networks).map((network) => inEffect(network, liveState).subnet);
  const lastMode = liveAgent(facts, pluginName)?.settings.forwardingMode;
  const isNewMode = (lastMode ?? defaults.forwardingMode) !== forwardingMode;
  const lacksPodNetwork = liveState !== undefined && !liveOf(networks.pods, liveState);
  const hasNoPods = liveState?.networks.every(({ nwType }) => nwType === "infra") ?? false;
  const plan = (agent: Agent, isIdle = hasNoPods): AgentPlan =>
    planAgent(agent, context, { idleBecause: isIdle ? "Contiv has no pod network then" : undefined });
  const proxyImage = lastAppliedSettings(facts, places.etcdProxy.name)?.image ?? haproxyImage;
  const agents: Agents = {
    etcdProxy: plan(etcdProxyAgent(etcd, proxyImage)),
    ovs: plan(ovsAgent(version)),
    netmaster: plan(netmasterAgent(installation, certificate.identity)),
    // netplugin's turn comes only after Contiv has accepted the mode, which it does only while it has no network.
    netplugin: plan(netpluginAgent(installation, settings, subnets), hasNoPods || (isNewMode && !liveState)),
  };
  const netctl = planNetctl(forwardingMode, networks, context);
  const starts = Object.values(agents).some(({ install }) => install);
  return {
    ...agents,
    agents: Object.values(agents),
    version,
    usesEtcd: true,
    daemonSet: agents.netplugin.agent.daemonSet,
    capacity: (nodes) => capacityWith(networks, nodes, liveState),
    isStarting: lacksPodNetwork,
    check: planCheck(agents, version, proxyImage, context),
    certificate,
    netctl,
    waits: netctl.work || starts ? planWaits(lacksPodNetwork, context) : undefined,
    isNewMode,
  };
}
