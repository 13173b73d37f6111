import type { V1APIResourceList, V1CustomResourceDefinition } from "@kubernetes/client-node";
import type { Api } from "../../cluster/api/client";
import { groupPath, paths } from "../../cluster/api/paths";
import type { Failure } from "../../cluster/failure";
import { systemNamespace } from "../../cluster/names";
import { listCollection, type LiveObject } from "../../cluster/state/global-objects";
import type { PluginContext } from "../core/plan/context";
import { crdNames, nativePools } from "./crds";
import { collectionOf } from "./resources";
import type { CoreSettings } from "./settings";
import { readSuppliedCrds } from "./supplied-crds";

/** What Calico and Canal read beyond the facts of every run. */
export interface CalicoFacts {
  /** The pools, the BGP objects, and kube-system with its Deployments. */
  readonly objects: readonly LiveObject[];
  readonly liveCrds: readonly V1CustomResourceDefinition[];
  /** The CRDs that the stack supplies, or why they cannot be read. */
  readonly suppliedCrds: readonly V1CustomResourceDefinition[] | Failure;
  /** The cluster has OpenShift's security context constraints. */
  readonly isOpenShift: boolean;
}

export type CalicoContext = PluginContext<CalicoFacts>;

type Crds = Pick<CalicoFacts, "liveCrds" | "suppliedCrds">;

async function readCrds(source: string | undefined, api: Api): Promise<Crds> {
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

const unread: CalicoFacts = { objects: [], liveCrds: [], suppliedCrds: [], isOpenShift: false };

async function read({ datastore, crds: source }: CoreSettings, api: Api): Promise<CalicoFacts> {
  const kinds = datastore === "etcd" ? [] : ["IPPool", "BGPConfiguration", "BGPPeer"];
  const [crds, openShift, ...objects] = await Promise.all([
    datastore === "etcd" ? unread : readCrds(source, api),
    api.find<V1APIResourceList>(groupPath("security.openshift.io/v1")),
    listCollection(api, { collection: paths.deployments(systemNamespace) }),
    listCollection(api, { collection: paths.namespaces() }, { fieldSelector: `metadata.name=${systemNamespace}` }),
    ...kinds.map((kind) => listCollection(api, collectionOf(kind, false))),
  ]);
  const isOpenShift = openShift?.resources.some(({ name }) => name === "securitycontextconstraints") ?? false;
  return { ...crds, objects: objects.flat(), isOpenShift };
}

export const calicoInspection = { read, unread };
