// Tells a drained node whose host has been reset from one that still runs, sooner than Kubernetes does.
import { type Api, unlessStatus } from "../api/client";
import { paths } from "../api/paths";
import { annotations } from "../names";
import { waitFor } from "../waiting";
import type { NodeFacts } from "./nodes";

/** A kubelet renews its Lease every 10 s. */
const renewalMs = 25_000;

async function isAlive(api: Api, node: string): Promise<boolean> {
  const path = paths.leases("kube-node-lease", node);
  const renewed = async (): Promise<string | undefined> =>
    (await api.find<{ spec?: { renewTime?: string } }>(path))?.spec?.renewTime;
  const first = await renewed();
  const wait = { timeoutMs: renewalMs, signal: new AbortController().signal, everyMs: 500 };
  // Without a Lease nothing shows that the kubelet has stopped.
  return first === undefined || (await waitFor(async () => (await renewed()) !== first, wait)) === true;
}

/** Sets the health of each drained node to `down` if its kubelet has stopped. */
export function withStoppedKubelets(api: Api, nodes: readonly NodeFacts[]): Promise<NodeFacts[]> {
  return Promise.all(
    nodes.map(async (node) => {
      const isInDoubt = annotations.drained in node.annotations && node.health !== "down";
      const hasStopped = isInDoubt && (await unlessStatus(isAlive(api, node.name), 403)) === false;
      return hasStopped ? { ...node, health: "down" as const } : node;
    }),
  );
}
