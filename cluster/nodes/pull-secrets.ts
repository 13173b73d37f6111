import type { V1PodSpec } from "@kubernetes/client-node";
import { type Api, hasStatus } from "../api/client";
import { paths } from "../api/paths";
import { listOf } from "../wording";

export interface PullSecrets {
  /** The names of Secrets in the pod's own namespace, with which a node may pull its images. */
  readonly pullSecrets?: readonly string[] | undefined;
}

type Credentials = Pick<V1PodSpec, "imagePullSecrets">;

/** The pod's own Secrets and then the named ones. With none to add, the pod stays exactly as it is. */
export function withPullSecrets<Pod extends Credentials>(pod: Pod, { pullSecrets = [] }: PullSecrets): Pod {
  const own = pod.imagePullSecrets ?? [];
  const added = pullSecrets.filter((wanted) => !own.some(({ name }) => name === wanted)).map((name) => ({ name }));
  return added.length > 0 ? { ...pod, imagePullSecrets: [...own, ...added] } : pod;
}

async function isMissing(api: Api, namespace: string, name: string): Promise<boolean> {
  try {
    await api.get(paths.secrets(namespace, name));
    return false;
  } catch (error) {
    // The failed pull is still worth reporting without this.
    return hasStatus(error, 404);
  }
}

/** The remedy for an error, if it is a failed pull. The kubelet ignores a missing Secret, and pulls without it. */
export async function adviceOnPull(
  api: Api,
  errorMessage: string,
  namespaces: readonly string[],
  { pullSecrets = [] }: PullSecrets,
): Promise<string | undefined> {
  if (!errorMessage.includes("cannot be pulled")) return undefined;
  const missing: string[] = [];
  for (const namespace of new Set(namespaces)) {
    for (const name of pullSecrets) if (await isMissing(api, namespace, name)) missing.push(`${namespace}/${name}`);
  }
  if (missing.length > 0) {
    return `There is no Secret ${listOf(missing, " or ")} to pull with. Create it in that namespace.`;
  }
  if (!/unauthorized|forbidden|authoriz|authentic|basic auth|denied/i.test(errorMessage)) return undefined;
  return pullSecrets.length > 0
    ? `Check that the login in ${listOf(pullSecrets, " or ")} is for this registry, and may read this image.`
    : "If the registry asks for a login, name a Secret with one in weft:images.pullSecrets.";
}
