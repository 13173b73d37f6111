// The stack's settings, laid over an adopted Cilium.
import { paths } from "../../../cluster/api/paths";
import { familyOf } from "../../../cluster/cidr";
import { type HelmRelease, helmReleaseOf } from "../../../cluster/state/helm";
import type { Adoption } from "../../core/adoption/detect";
import { immutableInTemplate } from "../../core/adoption/etcd";
import { type AdoptedAgent, checkOriginals, planAdopted, refuseInapplicable } from "../../core/adoption/plan";
import { accountOf, addedRbac, Template } from "../../core/adoption/template";
import { stableJson } from "../../core/kube/encoding";
import type { NamespacedName } from "../../core/kube/objects";
import type { Settings } from "../../core/plan/agent";
import { type PlanContext, type PluginContext, withoutDiagnostics } from "../../core/plan/context";
import { directApiAddress } from "../../core/plan/direct-api";
import { changesImages } from "../../core/rollout/images";
import { lastAppliedSettings } from "../../core/rollout/live-state";
import type { AgentPlan } from "../../core/rollout/plan";
import { ciliumAgent, immutableKeys, settingsOf } from "../agent";
import { type Cilium, configOf } from "../config";
import { artifactsOf } from "../host";
import type { CiliumFacts } from "../inspect";
import { operatorChange, sharedConfig } from "../operator";
import { agentName, operatorName } from "../pods";
import { agentRules, operatorRules } from "../rbac";
import { type Config, type GivenSettings, withDefaults } from "../settings";
import { lineOf } from "../versions";
import type { FoundCilium } from "./reader";
import {
  awaitPrograms,
  convertedKeys,
  hasApiAddress,
  operatorConfigIn,
  setApiAddress,
  setConfig,
  setVersion,
} from "./template";

/** Stays once it is set, so that the gate also judges the new programs when the stack goes back to what was adopted. */
const awaitsPrograms = { readyWhen: "programs are loaded" } as const;

function filtered(config: Config, keeps: (key: string, value: string) => boolean): Config {
  return Object.fromEntries(Object.entries(config).filter(([key, value]) => keeps(key, value)));
}

/** Of the adopted keys, only those that can never change count as settings. */
function asAdopted(found: FoundCilium): Cilium {
  return { ...found, config: filtered(found.config, (key) => Object.hasOwn(immutableKeys, key)) };
}

/** A setting that the stack leaves out stays as found, and the version as it runs. */
export function resolveAdopted(
  given: GivenSettings,
  { found, snapshot }: Adoption<FoundCilium>,
  context: PlanContext,
): Cilium {
  const lastApplied = lastAppliedSettings(context.facts, agentName);
  const before = asAdopted(found);
  const needsAddress =
    given.kubeProxyReplacement && !found.kubeProxyReplacement && !hasApiAddress(new Template(snapshot), found);
  return {
    ...withDefaults(given, before),
    version: given.version ?? lastApplied?.version ?? found.version,
    config: { ...before.config, ...filtered(given.config ?? {}, (key, value) => found.config[key] !== value) },
    foreignLinks: found.config.devices ? undefined : context.migration?.neighbour?.links,
    ...(needsAddress && {
      server: directApiAddress(agentName, lastApplied, context),
      apiEndpoint: context.apiEndpoint,
    }),
  };
}

/** The adopted keys, with each that a changed setting decides as Weft would write it. */
function changedConfig(cilium: Cilium, found: FoundCilium, { migration }: PlanContext): Config {
  const before = configOf(asAdopted(found));
  const { "cni-config": cniConfig, ...keys } = filtered(configOf(cilium), (key, value) => before[key] !== value);
  const chaining = { "cni-chaining-mode": cilium.hostPorts ? "portmap" : "none" };
  return {
    ...found.config,
    ...convertedKeys(found, cilium.version),
    ...keys,
    ...(cniConfig && (found.config["cni-config"] ? { "cni-config": cniConfig } : chaining)),
    // The agent would rename the file with which a migration switches its node.
    ...(migration?.neighbour && { "cni-exclusive": "false" }),
    ...cilium.config,
  };
}

function refuseUnsupported(cilium: Cilium, { config, hostPorts }: FoundCilium, context: PlanContext): void {
  if (cilium.hubbleSecret) {
    refuseInapplicable("hubbleSecret", "The adopted Cilium keeps its own certificates.", context);
  }
  if (cilium.wireguard && config["enable-ipsec"] === "true") {
    refuseInapplicable(
      "wireguard",
      "The adopted Cilium encrypts with IPsec, and Weft does not turn that off.",
      context,
    );
  }
  const hasCustomCni = config["custom-cni-conf"] === "true" || (config["read-cni-conf"] && !config["cni-config"]);
  if (cilium.hostPorts !== hostPorts && hasCustomCni) {
    refuseInapplicable("hostPorts", "The adopted Cilium has a CNI configuration of your own.", context);
  }
}

/** Helm's upgrade would restart the agents with no gate, and its uninstall would delete the network. */
export function planHidingFromHelm(
  { foreign }: Adoption<FoundCilium>,
  { inspected, diagnostics }: PluginContext<CiliumFacts>,
): HelmRelease | undefined {
  const release = foreign ? helmReleaseOf(foreign) : inspected.helmRelease;
  if (release) {
    diagnostics.announce(
      `cilium: Helm will no longer find release ${release.name}, so that it cannot undo or delete it. The release's Secrets stay, with label owner=weft.`,
    );
  }
  return release;
}

function accountsIn(template: Template): [agent: NamespacedName, operator: NamespacedName] {
  const agent = accountOf(template);
  return [agent, { ...agent, name: template.deployments[0]?.spec?.template.spec?.serviceAccountName ?? "default" }];
}

function rbacFor(template: Template, version: string): AdoptedAgent["objects"] {
  const [agent, operator] = accountsIn(template);
  return {
    ...addedRbac(agentName, agent, agentRules(lineOf(version))),
    ...addedRbac(operatorName, operator, operatorRules(lineOf(version))),
  };
}

function envoyEffects({ version }: Cilium, { config }: FoundCilium, from: Settings): string[] {
  const staysBehind = version !== from.version && config["external-envoy-proxy"] === "true";
  return staysBehind
    ? [`DaemonSet cilium-envoy stays as it is, so give it the image of ${version}'s chart yourself`]
    : [];
}

/** Capacity counts the tightest range, which would be wrong for several pools of one IP version. */
function blocksOf({ ipam, pods }: FoundCilium): AdoptedAgent["ranges"] {
  if (ipam === "kubernetes") return undefined;
  return new Set(pods.map(({ cidr }) => familyOf(cidr))).size === pods.length ? pods : [];
}

export function planAdoptedCilium(
  cilium: Cilium,
  adoption: Adoption<FoundCilium>,
  context: PluginContext<CiliumFacts>,
): AgentPlan {
  const { found, snapshot } = adoption;
  const { facts, inspected, ranges } = context;
  const { version, server, apiEndpoint = server } = cilium;
  const template = new Template(snapshot);
  refuseUnsupported(cilium, found, context);

  const config = changedConfig(cilium, found, context);
  const isLost = checkOriginals(snapshot, agentName, withoutDiagnostics(context)).includes(found.configMap);
  const hasNewConfig = isLost || stableJson(config) !== stableJson(found.config);
  if (hasNewConfig) setConfig(template, found, config);
  if (version !== found.version) setVersion(template, found.version, version);
  if (apiEndpoint) setApiAddress(template, apiEndpoint);
  const isChanged =
    hasNewConfig ||
    version !== found.version ||
    changesImages(template.pod, context) ||
    lastAppliedSettings(facts, agentName)?.readyWhen !== undefined;
  if (isChanged) awaitPrograms(template);

  const own = ciliumAgent(cilium, inspected.objects);
  const shared = operatorConfigIn(template, found);
  const ofOperator = shared === undefined ? undefined : sharedConfig(config, { ...accountOf(template), name: shared });
  const adopted: AdoptedAgent = {
    ...own,
    template,
    before: settingsOf(asAdopted(found)),
    settings: { ...own.settings, ...(isChanged && awaitsPrograms) },
    immutable: { ...own.immutable, ...immutableInTemplate },
    effects: (from) => [...(own.effects?.(from) ?? []), ...envoyEffects(cilium, found, from)],
    objects: {
      ...(version !== found.version && rbacFor(template, version)),
      ...Object.fromEntries(template.deployments.map((operator) => ["operator", operator])),
    },
    globals: template.deployments.map((operator) => operatorChange(version, operator, ofOperator, inspected.objects)),
    originals: accountsIn(template).map(({ namespace, name }) => paths.serviceAccounts(namespace, name)),
    // A clean-up deletes every address and route in these ranges. The chart's pool, 10.0.0.0/8, may hold the hosts' own.
    hostArtifacts: artifactsOf(cilium, ranges.pods),
    ranges: blocksOf(found),
  };
  return planAdopted(adopted, adoption, context);
}
