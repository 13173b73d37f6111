// What Calico and Canal read before they plan: their objects and CRDs in the cluster, and the CRDs that the stack supplies.
import { createReadStream } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { V1APIResourceList, V1CustomResourceDefinition } from "@kubernetes/client-node";
import { parseAllDocuments } from "yaml";
import { type Api, unlessStatus } from "../../cluster/api/client";
import { expandHome } from "../../cluster/api/kubeconfig";
import { groupPath, paths } from "../../cluster/api/paths";
import { Failure, messageOf } from "../../cluster/failure";
import { valueAt } from "../../cluster/json";
import { systemNamespace } from "../../cluster/names";
import { listCollection, type LiveObject } from "../../cluster/state/global-objects";
import { kibibytes } from "../../cluster/wording";
import { limits } from "../core/config/limits";
import type { PluginContext } from "../core/plan/context";
import { calicoGroup, crdNames, nativePools, policyGroup } from "./crds";
import { collectionOf } from "./resources";
import type { CoreSettings } from "./settings";

export interface CalicoFacts {
  /** The pools, the BGP objects, and kube-system with its Deployments. */
  readonly objects: readonly LiveObject[];
  /** Unset on etcd, and for credentials that may not list them. */
  readonly felixConfigurations: readonly LiveObject[] | undefined;
  readonly liveCrds: readonly V1CustomResourceDefinition[];
  /** The CRDs that the stack supplies, or why they cannot be read. */
  readonly suppliedCrds: readonly V1CustomResourceDefinition[] | Failure;
  /** The cluster has OpenShift's security context constraints. */
  readonly isOpenShift: boolean;
}

export type CalicoContext = PluginContext<CalicoFacts>;

const downloadMs = 30_000;

async function open(source: string): Promise<AsyncIterable<Uint8Array> | []> {
  if (!/^https?:\/\//i.test(source)) return createReadStream(expandHome(source));
  const response = await fetch(source, { signal: AbortSignal.timeout(downloadMs) });
  if (!response.ok) throw new Error(`the server answers ${response.status}`);
  return response.body ?? [];
}

async function readText(source: string): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of await open(source)) {
    bytes += chunk.length;
    if (bytes > limits.manifestBytes) throw new Error(`it is larger than ${kibibytes(limits.manifestBytes)}`);
    chunks.push(chunk);
  }
  return legacyHookDecode(Buffer.concat(chunks));
}

function isCalicoCrd(document: unknown): document is V1CustomResourceDefinition {
  const at = (...path: string[]): unknown => valueAt(document, path);
  return (
    at("apiVersion") === "apiextensions.k8s.io/v1" &&
    [calicoGroup, policyGroup].some((group) => at("spec", "group") === group) &&
    typeof at("metadata", "name") === "string" &&
    typeof at("spec", "names", "kind") === "string" &&
    Array.isArray(at("spec", "versions"))
  );
}

/** Other objects are ignored, so a whole manifest will do. */
export async function readSuppliedCrds(source: string): Promise<V1CustomResourceDefinition[] | Failure> {
  try {
    const documents = parseAllDocuments(await readText(source), { version: "1.1" }).flatMap((document): unknown => {
      const [error] = document.errors;
      if (error) throw new Error(error.message.split("\n")[0]?.replace(/:$/, ""));
      const value: unknown = document.toJS();
      return valueAt(value, ["items"]) ?? value;
    });
    const byName = new Map(documents.filter(isCalicoCrd).map((crd) => [crd.metadata?.name, crd]));
    return byName.size > 0
      ? [...byName.values()]
      : new Failure(`It has no CRD of ${calicoGroup} in apiextensions.k8s.io/v1.`);
  } catch (error) {
    return new Failure(`It cannot be read: ${messageOf((error instanceof Error && error.cause) || error)}.`);
  }
}

async function readCrds(source: string | undefined, api: Api): Promise<Pick<CalicoFacts, "liveCrds" | "suppliedCrds">> {
  const suppliedCrds = source === undefined ? [] : await readSuppliedCrds(source);
  const more = Array.isArray(suppliedCrds) ? suppliedCrds.map(({ metadata }) => metadata?.name ?? "") : [];
  // By name, because a list of all CRDs can run to tens of megabytes.
  const live = await Promise.all(
    [...new Set([...crdNames, nativePools, ...more])].map((name) =>
      api.find<V1CustomResourceDefinition>(paths.crds(name)),
    ),
  );
  return { suppliedCrds, liveCrds: live.filter((crd) => crd !== undefined) };
}

const unread: CalicoFacts = {
  objects: [],
  felixConfigurations: [],
  liveCrds: [],
  suppliedCrds: [],
  isOpenShift: false,
};

async function read({ datastore, crds: source }: CoreSettings, api: Api): Promise<CalicoFacts> {
  const kinds = datastore === "etcd" ? [] : ["IPPool", "BGPConfiguration", "BGPPeer"];
  const [crds, felixConfigurations, openShift, ...objects] = await Promise.all([
    datastore === "etcd" ? unread : readCrds(source, api),
    datastore === "etcd"
      ? undefined
      : unlessStatus(listCollection(api, collectionOf("FelixConfiguration", false)), 403),
    api.find<V1APIResourceList>(groupPath("security.openshift.io/v1")),
    listCollection(api, { collection: paths.deployments(systemNamespace) }),
    listCollection(api, { collection: paths.namespaces() }, { fieldSelector: `metadata.name=${systemNamespace}` }),
    ...kinds.map((kind) => listCollection(api, collectionOf(kind, false))),
  ]);
  const isOpenShift = openShift?.resources.some(({ name }) => name === "securitycontextconstraints") ?? false;
  return { ...crds, felixConfigurations, objects: objects.flat(), isOpenShift };
}

export const calicoInspection = { read, unread };
