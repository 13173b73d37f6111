import type { V1ConfigMap } from "@kubernetes/client-node";
import { parseDocument } from "yaml";
import { retryOnConflict } from "../api/client";
import { paths } from "../api/paths";
import { systemNamespace } from "../names";
import type { StepContext } from "../api/context";

/** Changes the one field, and keeps the rest of the text as its author wrote it. */
export function withProxyDisabled(clusterConfiguration: string): string {
  const document = parseDocument(clusterConfiguration, { version: "1.1" });
  document.set("proxy", document.createNode({ disabled: true }));
  return document.toString({ lineWidth: 0, indentSeq: false });
}

/** Keeps `kubeadm upgrade` from rewriting kube-proxy. Deleting its ConfigMap does not. */
export async function disableKubeadmProxy({ api }: StepContext, _input: Record<string, never>): Promise<void> {
  const path = paths.configMaps(systemNamespace, "kubeadm-config");
  await retryOnConflict(async () => {
    const { metadata, data } = await api.get<V1ConfigMap>(path);
    await api.merge(path, {
      metadata: { resourceVersion: metadata?.resourceVersion },
      data: { ClusterConfiguration: withProxyDisabled(data?.ClusterConfiguration ?? "") },
    });
  });
}
