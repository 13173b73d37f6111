import type { V1APIResourceList, V1CustomResourceDefinition } from "@kubernetes/client-node";
import type { Api } from "../../cluster/api/client";
import { paths } from "../../cluster/api/paths";
import type { Facts } from "../../cluster/facts";
import { systemNamespace } from "../../cluster/marks";
import { listShelf } from "../../cluster/shared/api-store";
import { definitionNames, nativePools } from "./definitions";
import { shelfOf } from "./records";
import type { CoreSettings } from "./settings";
import { suppliedDefinitions } from "./supplied";

async function readDefinitions(source: string | undefined, api: Api): Promise<Facts["definitions"]> {
  const supplied = source === undefined ? undefined : await suppliedDefinitions(source);
  const more = Array.isArray(supplied) ? supplied.map(({ metadata }) => metadata?.name ?? "") : [];
  // By name, because a list of all CRDs can run to tens of megabytes.
  const live = await Promise.all(
    [...new Set([...definitionNames, nativePools, ...more])].map((name) =>
      api.find<V1CustomResourceDefinition>(paths.definitions(name)),
    ),
  );
  return { supplied, live: live.filter((definition) => definition !== undefined) };
}

/** What Calico and Canal need to know beyond the facts of every run. */
export async function inspectCalico({ datastore, crds }: CoreSettings, api: Api): Promise<Partial<Facts>> {
  const kinds = datastore === "etcd" ? [] : ["IPPool", "BGPConfiguration", "BGPPeer"];
  const [definitions, openShift, ...shared] = await Promise.all([
    datastore === "etcd" ? undefined : readDefinitions(crds, api),
    api.find<V1APIResourceList>("/apis/security.openshift.io/v1"),
    listShelf(api, { collection: paths.deployments(systemNamespace) }),
    listShelf(api, { collection: paths.namespaces }, { fieldSelector: `metadata.name=${systemNamespace}` }),
    ...kinds.map((kind) => listShelf(api, shelfOf(kind, false))),
  ]);
  return {
    definitions,
    shared: shared.flat(),
    hasSecurityConstraints: openShift?.resources.some(({ name }) => name === "securitycontextconstraints") ?? false,
  };
}
