import { Api } from "../cluster/api/client";
import type { Access } from "../cluster/api/kubeconfig";
import { readClusterUid } from "../cluster/state/facts";
import { Failure } from "../cluster/failure";
import { Unreachable } from "./exit";

const apiTimeoutMs = 3000;

/** Returns once the cluster has answered. */
export async function connect({ kubeconfig, context }: Access): Promise<Api> {
  try {
    const api = await Api.connect({ kubeconfig, context }, apiTimeoutMs);
    await readClusterUid(api);
    return api;
  } catch (error) {
    throw error instanceof Failure ? new Unreachable(error.message) : error;
  }
}
