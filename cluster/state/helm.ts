// The Helm release that an object came with, and the Secrets in which Helm keeps it.
import type { KubernetesObject } from "@kubernetes/client-node";
import { type Api, type Query, unlessStatus } from "../api/client";
import { paths } from "../api/paths";

export interface HelmRelease {
  readonly namespace: string;
  readonly name: string;
}

export function helmReleaseOf({ metadata }: KubernetesObject): HelmRelease | undefined {
  const { "meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace = "" } =
    metadata?.annotations ?? {};
  return name ? { namespace, name } : undefined;
}

export function helmRecordsOf({ name }: HelmRelease): Query {
  return { labelSelector: `owner=helm,name=${name}` };
}

/** Also false for credentials that may not read Secrets, as a preview's usually may not. */
export async function isKnownToHelm(api: Api, release: HelmRelease): Promise<boolean> {
  return Boolean(await unlessStatus(api.count(paths.secrets(release.namespace), helmRecordsOf(release)), 403));
}
