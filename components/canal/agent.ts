// What Weft's own Canal and an adopted one have in common.
import { calicoArtifacts, touchedFiles } from "../calico/cni";
import { settingPath } from "../core/config/diagnostics";
import { transportOf } from "../flannel/config-files";
import { annotationPrefix, artifactsOf, modulesFor, tunnelDevices } from "../flannel/host";
import type { Agent } from "../core/plan/agent";
import { type Canal, networkNameOf } from "./objects";

export const name = "canal";

export const immutableEtcdApi = {
  etcdApi: { path: settingPath("network", "flannelVersion"), because: "etcd's two APIs have separate keys" },
};

/** @param files Canal's files on a node, besides those of Calico and Flannel. */
export function hostParts(
  { core, network }: Pick<Canal, "core" | "network">,
  confName: string,
  files: readonly string[],
): Required<
  Pick<Agent, "hostFiles" | "hostNeeds" | "hostArtifacts" | "nodeAnnotations" | "transport" | "tunnelDevices">
> {
  const [flannel, calico] = [artifactsOf(network), calicoArtifacts(core, confName)];
  return {
    tunnelDevices: tunnelDevices(network),
    hostFiles: [...touchedFiles(core, confName), `${core.cniBinDir}/flannel`, ...files],
    hostNeeds: { executables: [], modules: modulesFor(network, { delegate: "calico" }) },
    hostArtifacts: {
      ...calico,
      routes: flannel.routes,
      paths: [...calico.paths, ...(flannel.paths ?? []), `/var/lib/cni/networks/${networkNameOf(core)}`, ...files],
      links: flannel.links,
      chains: [...calico.chains, ...(flannel.chains ?? [])],
      tables: [...calico.tables, ...(flannel.tables ?? [])],
    },
    // Calico's annotations are part of its data, which an uninstall keeps.
    nodeAnnotations: [annotationPrefix],
    transport: transportOf(network),
  };
}
