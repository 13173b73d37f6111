import { findAdoption } from "../core/adoption/detect";
import { settingPath } from "../core/config/diagnostics";
import { describeInterface } from "../core/config/interface";
import { etcdFolders } from "../core/kube/containers";
import { inSystem, versionedConfigMap } from "../core/kube/objects";
import type { Agent, Settings } from "../core/plan/agent";
import { cniConfDirOf } from "../core/plan/coexistence";
import { planAgent } from "../core/rollout/plan";
import { singleAgent, type SingleAgentPlan } from "../core/rollout/plugin-plan";
import { addressVariables, checkAddresses, checkMtu } from "./addresses";
import { planAdoptedCalico } from "./adoption/plan";
import { calicoReader } from "./adoption/reader";
import { commonParts, isInCutover } from "./agent";
import { calicoArtifacts, calicoPlugin, conflist, touchedFiles } from "./cni";
import { coexistenceOf } from "./coexistence";
import { type Core, coreOf } from "./core";
import type { CalicoContext } from "./inspect";
import { followsProxy } from "./nftables";
import { calicoDaemonSet, calicoNode, cniInstallers, type NodeRole } from "./node";
import { blocksOf, checkPools, familiesOf, poolsOf } from "./pools";
import { rbacObjects } from "./rbac";
import { immutable, name, type Routing, routingChanges, routingOf, transportOf, tunnelSettings } from "./routing";
import type { CalicoSettings } from "./settings";

const confName = "10-calico.conflist";

function roleOf({ families, usesBgp }: Routing, { mtu, interface: choice }: CalicoSettings): NodeRole {
  const tunnels = mtu ? ["IPINIPMTU", "VXLANMTU", "VXLANMTUV6"].map((key) => [key, String(mtu)] as const) : [];
  return {
    backend: usesBgp ? "bird" : "vxlan",
    variables: { CLUSTER_TYPE: "k8s,bgp", ...addressVariables(families, choice) },
    felix: { IPV6SUPPORT: String(families.includes(6)), ...Object.fromEntries(tunnels) },
    birds: usesBgp ? families.map((family) => (family === 4 ? "bird" : "bird6")) : [],
  };
}

function ownSettings(
  { usual, usesBgp, families }: Routing,
  { felix }: Core,
  { interface: choice }: CalicoSettings,
): Settings {
  return {
    encapsulation: usual,
    mode: usesBgp ? "bgp" : "vxlan",
    ...(families.includes(6) && { families: families.map((family) => `IPv${family}`).join(" and ") }),
    ...(choice && { interface: describeInterface(choice) }),
    ...tunnelSettings(felix),
  };
}

function check(routing: Routing, settings: CalicoSettings, context: CalicoContext): void {
  const { diagnostics } = context;
  const refuse = (path: string, reason: string, remedy: string): void => diagnostics.refuse({ path, reason, remedy });
  checkPools(routing.pools, context);
  checkAddresses(routing.families, settings.interface, context);
  checkMtu(routing.families, settings.mtu, context);
  if (context.etcd?.prefix !== undefined) {
    refuse(settingPath("etcd", "prefix"), "Calico's keys are always under /calico.", "Leave it out.");
  }
  const isEtcdCutover = settings.datastore === "etcd" && isInCutover(name, settings, context);
  if (isEtcdCutover && routing.pools.some((pool) => !pool.encapsulation)) {
    refuse(
      settingPath("network", "encapsulation"),
      "A cutover must know how the running Calico carries packets, and a preview cannot read etcd.",
      "Set it to what `calicoctl get ippools --output wide` shows.",
    );
  }
}

export function planCalico(settings: CalicoSettings, context: CalicoContext): SingleAgentPlan {
  const adoption = findAdoption(name, calicoReader, settings, context);
  if (adoption) return { ...planAdoptedCalico(settings, adoption, context), ...followsProxy };
  const core = coreOf(name, "calico-node", settings, context);
  const routing = routingOf(settings, poolsOf(settings, context), context);
  check(routing, settings, context);

  const enabled = routing.pools.filter(({ disabled }) => !disabled);
  // A pod that asks for an address of a family with no pool does not start.
  const given = familiesOf(enabled);
  const assigns = given.includes(6) && { assign_ipv4: String(given.includes(4)), assign_ipv6: "true" };
  const plugin = { ...calicoPlugin(core, cniConfDirOf(name, context)), ipam: { type: "calico-ipam", ...assigns } };
  const config = versionedConfigMap(inSystem("calico-config"), {
    "cni-conf.json": conflist("k8s-pod-network", plugin),
  });
  const common = commonParts(core, settings, context);
  const agent: Agent = {
    ...common,
    settings: { ...common.settings, ...ownSettings(routing, core, settings) },
    immutable: { ...common.immutable, ...immutable },
    daemonSet: calicoDaemonSet(core, config, {
      initContainers: cniInstallers(core, confName, ["flannel"]),
      containers: [calicoNode(core, roleOf(routing, settings))],
      volumes: etcdFolders(core.etcd?.files).volumes,
    }),
    objects: { ...rbacObjects(core, true), ...common.objects, config },
    globals: [...routingChanges(routing, core, settings, context), ...common.globals],
    hostFiles: [...touchedFiles(core, confName), ...common.hostFiles],
    hostArtifacts: { ...calicoArtifacts(core, confName), routes: routing.pools.map(({ cidr }) => cidr) },
    ranges: blocksOf(enabled, context),
    transport: transportOf(routing, core),
  };
  const coexistence = coexistenceOf(routing, core, context);
  return { ...singleAgent(planAgent(agent, context), context), ...followsProxy, coexistence };
}
