// Calico's CRDs. Calico validates its objects itself, so a CRD needs no more than its names.
import type { V1CustomResourceDefinition } from "@kubernetes/client-node";
import { minor } from "semver";
import { pluralOf } from "../../cluster/api/paths";
import { Failure } from "../../cluster/failure";
import { annotations } from "../../cluster/names";
import { count } from "../../cluster/wording";
import { settingPath } from "../core/config/diagnostics";
import type { AgentCrd } from "../core/plan/agent";
import type { Core } from "./core";
import type { CalicoContext, CalicoFacts } from "./inspect";
import { runningValues } from "./running";
import { lineOf } from "./versions";

export const calicoGroup = "crd.projectcalico.org";
export const policyGroup = "policy.networking.k8s.io";

interface Kind {
  /** The first and last minor version of Calico 3 that has it. */
  readonly from?: number;
  readonly until?: number;
  readonly statusFrom?: number;
  readonly namespaced?: true;
  /** For a kind that belongs to Kubernetes: its version, and the pull request that approved it. */
  readonly upstream?: readonly [string, number];
}

const kinds: Readonly<Record<string, Kind>> = {
  BGPConfiguration: {},
  BGPFilter: { from: 26 },
  BGPPeer: {},
  BlockAffinity: {},
  CalicoNodeStatus: { statusFrom: 33 },
  ClusterInformation: {},
  FelixConfiguration: {},
  GlobalNetworkPolicy: {},
  GlobalNetworkSet: {},
  HostEndpoint: {},
  IPAMBlock: {},
  IPAMConfig: {},
  IPAMHandle: {},
  IPPool: { statusFrom: 33 },
  IPReservation: {},
  KubeControllersConfiguration: { statusFrom: 32 },
  NetworkPolicy: { namespaced: true },
  NetworkSet: { namespaced: true },
  StagedGlobalNetworkPolicy: { from: 30 },
  StagedKubernetesNetworkPolicy: { from: 30, namespaced: true },
  StagedNetworkPolicy: { from: 30, namespaced: true },
  Tier: { from: 29, statusFrom: 33 },
  AdminNetworkPolicy: { from: 29, until: 31, statusFrom: 29, upstream: ["v1alpha1", 30] },
  BaselineAdminNetworkPolicy: { from: 30, until: 31, statusFrom: 30, upstream: ["v1alpha1", 30] },
  ClusterNetworkPolicy: { from: 32, statusFrom: 32, upstream: ["v1alpha2", 347] },
};

function nameOf(kind: string, { upstream }: Kind): string {
  return `${pluralOf(kind)}.${upstream ? policyGroup : calicoGroup}`;
}

/** One of the native v3 CRDs, which Calico 3.32 can use in place of the usual ones. */
export const nativePools = "ippools.projectcalico.org";

/** The CRDs of every supported Calico version. */
export const crdNames = Object.entries(kinds).map(([kind, about]) => nameOf(kind, about));

export const groupVariable = "CALICO_API_GROUP";

/**
 * Unless it is told, Calico reads its native v3 CRDs only while the usual ones are absent, so adding those would leave it
 * an empty datastore. After a migration it is told, and the usual ones may remain with stale data.
 * @param told The values of `groupVariable`.
 */
export function usesNativeCrds({ liveCrds }: CalicoFacts, told: readonly (string | undefined)[]): boolean {
  if (told.some((group) => group?.toLowerCase() === "projectcalico.org/v3")) return true;
  const names = liveCrds.map(({ metadata }) => metadata?.name);
  return names.includes(nativePools) && !names.includes(`ippools.${calicoGroup}`);
}

function crdOf(kind: string, about: Kind, line: number): V1CustomResourceDefinition {
  const { namespaced, statusFrom = Infinity, upstream } = about;
  const approval = upstream && {
    "api-approved.kubernetes.io": `https://github.com/kubernetes-sigs/network-policy-api/pull/${upstream[1]}`,
  };
  const openAPIV3Schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const status = line >= statusFrom && { subresources: { status: {} } };
  return {
    metadata: { name: nameOf(kind, about), annotations: approval },
    spec: {
      group: upstream ? policyGroup : calicoGroup,
      names: { kind, plural: pluralOf(kind) },
      scope: namespaced ? "Namespaced" : "Cluster",
      versions: [{ name: upstream?.[0] ?? "v1", served: true, storage: true, schema: { openAPIV3Schema }, ...status }],
    },
  };
}

export function crdsFromTable(version: string): V1CustomResourceDefinition[] {
  const line = lineOf(version);
  return Object.entries(kinds)
    .filter(([, { from = 0, until = Infinity }]) => line >= from && line <= until)
    .map(([kind, about]) => crdOf(kind, about, line));
}

/** The API server silently drops the fields that a CRD's schema lacks. */
function warnOfOlderSchemas({ version, runningVersion }: Core, { inspected, diagnostics }: CalicoContext): void {
  const withSchema = inspected.liveCrds.filter(
    ({ metadata, spec }) =>
      !metadata?.annotations?.[annotations.definition] || spec.versions[0]?.schema?.openAPIV3Schema?.properties,
  );
  if (withSchema.length === 0 || (runningVersion && lineOf(runningVersion) === lineOf(version))) return;
  diagnostics.warn(
    `${count(withSchema.length, "CRD")} of Calico stay as they are. If their schemas are older than ${version} they drop its new fields: set ${settingPath("network", "crds")} to that release's CRDs.`,
  );
}

/** Upstream's CRDs have a CEL rule with isCIDR from 3.32. Earlier ones name the function only in a description. */
function usesIsCidr({ spec }: V1CustomResourceDefinition): boolean {
  return /"rule":"(?:[^"\\]|\\.)*\bisCIDR\(/.test(JSON.stringify(spec));
}

export function crdsFor(core: Core, source: string | undefined, context: CalicoContext): AgentCrd[] | undefined {
  const { suppliedCrds, liveCrds } = context.inspected;
  const subject = { path: settingPath("network", "crds"), value: source };
  if (core.etcd) {
    if (source) {
      context.diagnostics.refuse({ ...subject, reason: "On etcd, Calico has no CRDs.", remedy: "Leave it out." });
    }
    return undefined;
  }
  if (suppliedCrds instanceof Failure) {
    const remedy = "Give the path or URL of manifests/crds.yaml of this version of Calico.";
    context.diagnostics.refuse({ ...subject, reason: suppliedCrds.message, remedy });
    return [];
  }
  const tooNew = minor(context.version) < 31 ? suppliedCrds.find(usesIsCidr) : undefined;
  if (tooNew) {
    context.diagnostics.refuse({
      ...subject,
      reason: `The CRD of ${tooNew.spec.names.kind} has a rule with isCIDR, which Kubernetes lacks before 1.31.`,
      remedy: "Leave it out to get CRDs without a schema, or use a Calico that is tested with this cluster.",
    });
  }
  if (!source) warnOfOlderSchemas(core, context);
  if (usesNativeCrds(context.inspected, runningValues(core.name, groupVariable, context.facts))) {
    context.diagnostics.refuse({
      path: settingPath("network", "plugin"),
      reason:
        "This cluster keeps Calico's data in the native v3 CRDs, and Weft would put Calico back on the usual ones, which lack it.",
      remedy: "Use `plugin: external`, which leaves Calico to its owner.",
    });
  }
  const lacking = crdsFromTable(core.version).filter(
    ({ metadata }) => !suppliedCrds.some((other) => other.metadata?.name === metadata?.name),
  );
  if (source && lacking.length > 0) {
    context.diagnostics.warn(
      `${source} lacks ${count(lacking.length, "CRD")} of Calico ${core.version}. Is it of another version?`,
    );
  }
  return [...suppliedCrds, ...lacking].map((definition) => ({
    definition,
    supplied: suppliedCrds.includes(definition),
    live: liveCrds.find(({ metadata }) => metadata?.name === definition.metadata?.name),
  }));
}
