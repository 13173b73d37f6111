// The stack's settings, laid over an adopted Calico.
import { overlaps } from "../../../cluster/cidr";
import type { Adoption } from "../../core/adoption/detect";
import { immutableInTemplate } from "../../core/adoption/etcd";
import { planAdopted, refuseInapplicable } from "../../core/adoption/plan";
import { Template } from "../../core/adoption/template";
import { describeInterface, type InterfaceChoice } from "../../core/config/interface";
import { stableJson } from "../../core/kube/encoding";
import type { Settings } from "../../core/plan/agent";
import { lastAppliedSettings } from "../../core/rollout/live-state";
import { singleAgent, type SingleAgentPlan } from "../../core/rollout/plugin-plan";
import { checkAddresses, checkMtu, chosenAddressVariables } from "../addresses";
import { calicoArtifacts, touchedFiles } from "../cni";
import { coexistenceOf, refuseFirstFound } from "../coexistence";
import type { Felix } from "../felix";
import type { CalicoContext } from "../inspect";
import { blocksOf, checkPools, familiesOf, livePools, needsBgp, type Pool, poolsOf } from "../pools";
import { immutable, name, type Routing, routingChanges, routingOf, transportOf, tunnelSettings } from "../routing";
import type { CalicoSettings } from "../settings";
import { adoptedCore, adoptedParts } from "./core";
import type { FoundCalico } from "./reader";
import { setVariables, startBgp } from "./template";

/**
 * A stack that lists no pools gets the live ones in the cluster's pod range, or else all live ones. A preview cannot see
 * pools in etcd, so those stay as they are unless the stack has a pool setting.
 */
function poolsFor(settings: CalicoSettings, { etcd }: FoundCalico, context: CalicoContext): Pool[] {
  const { pools, encapsulation, natOutgoing, blockSize } = settings;
  if (etcd) return (pools ?? encapsulation ?? natOutgoing ?? blockSize) === undefined ? [] : poolsOf(settings, context);
  const live = livePools(context.inspected).map((pool) => ({ name: pool.name, cidr: pool.cidr }));
  const inRange = live.filter((pool) => context.ranges.pods.some((range) => overlaps(range.cidr, pool.cidr)));
  return poolsOf(settings, context, inRange.length > 0 ? inRange : live);
}

/** BGP starts only when the stack asks for it. An adopted BIRD is never stopped: it may announce routes that Weft does not know. */
function routingFor(settings: CalicoSettings, found: FoundCalico, context: CalicoContext): Routing {
  const routing = routingOf(settings, poolsFor(settings, found, context), context);
  const isAsked =
    settings.bgp !== undefined || routing.pools.some(({ encapsulation }) => encapsulation && needsBgp(encapsulation));
  const isStillNeeded = routing.usesBgp && lastAppliedSettings(context.facts, name)?.mode === "bgp";
  return { ...routing, usesBgp: found.backend === "bird" || isAsked || isStillNeeded };
}

function ownSettings(usesBgp: boolean, choice: InterfaceChoice | undefined, felix: Felix): Settings {
  return {
    mode: usesBgp ? "bgp" : "vxlan",
    ...(choice && { interface: describeInterface(choice) }),
    ...tunnelSettings(felix),
  };
}

function change(
  template: Template,
  routing: Routing,
  settings: CalicoSettings,
  found: FoundCalico,
  context: CalicoContext,
): void {
  const { mtu, interface: choice } = settings;
  const { families } = found;
  const hasIpv6 = families.includes(6) || familiesOf(livePools(context.inspected)).includes(6);
  if (settings.pools && routing.families.includes(6) && !hasIpv6) {
    refuseInapplicable("pools", "The adopted Calico has no IPv6, and Weft does not add that to its template.", context);
  }
  if (mtu && mtu !== found.mtu) {
    checkMtu(families, mtu, context);
    const tunnels = ["IPINIPMTU", "VXLANMTU", "WIREGUARDMTU", ...(families.includes(6) ? ["VXLANMTUV6"] : [])];
    setVariables(template, Object.fromEntries(tunnels.map((key) => [key, String(mtu)])), "FELIX_");
  }
  if (choice && stableJson(choice) !== stableJson(found.interface)) {
    checkAddresses([], choice, context);
    setVariables(template, chosenAddressVariables(families, choice));
  }
  if (routing.usesBgp && found.backend !== "bird") startBgp(template, families);
}

export function planAdoptedCalico(
  settings: CalicoSettings,
  adoption: Adoption<FoundCalico>,
  context: CalicoContext,
): SingleAgentPlan {
  const { found, snapshot } = adoption;
  const template = new Template(snapshot);
  const core = adoptedCore(name, template, settings, found, context);
  const routing = routingFor(settings, found, context);
  if (routing.pools.length > 0) checkPools(routing.pools, context);
  change(template, routing, settings, found, context);
  refuseFirstFound(template, context);

  const parts = adoptedParts(template, core, settings, found, context);
  const known = [...routing.pools, ...livePools(context.inspected)];
  const enabled = routing.pools.filter(({ cidr }) => !known.some((pool) => pool.cidr === cidr && pool.disabled));
  const adopted = {
    ...parts,
    before: { ...parts.before, ...ownSettings(found.backend === "bird", found.interface, found.felix) },
    settings: { ...parts.settings, ...ownSettings(routing.usesBgp, settings.interface ?? found.interface, core.felix) },
    immutable: { ...immutableInTemplate, ...immutable },
    globals: [...routingChanges(routing, core, settings, context), ...parts.globals],
    hostFiles: touchedFiles(core, found.confName),
    hostArtifacts: { ...calicoArtifacts(core, found.confName), routes: [...new Set(known.map(({ cidr }) => cidr))] },
    ranges: found.ownsAddresses ? blocksOf(enabled, context) : undefined,
    transport: transportOf(routing, core),
  };
  const node = planAdopted(adopted, adoption, context);
  return { ...singleAgent(node, context), coexistence: coexistenceOf(routing, core, context) };
}
