// Nodes whose address leads nowhere, as when a kubelet has chosen a NAT interface because the default route leaves by it.
import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, type StepContext } from "../api/client";
import { paths } from "../api/paths";
import type { Failures } from "../failure";
import { mapInBatches } from "../nodes/each-node";
import type { NodeFacts } from "../state/nodes";
import { scoped, waitFor } from "../waiting";
import { listOf } from "../wording";

/** The least time that a kubelet gets, since one that has just restarted does not listen yet. */
const leastSeconds = 10;
const retryMs = 1000;

/** What the API server says when it cannot connect to a kubelet. Its last part is the reason. */
const dialError = /dial tcp \S+: (?:connect: )?([^"]+)/;

/** Why a request that the API server passes on to a kubelet has not got there, if that is how it failed. */
export function whyUndelivered(error: unknown): string | undefined {
  if (!(error instanceof ApiError)) return undefined;
  return error.status === 0 ? "no answer" : dialError.exec(error.message)?.[1];
}

/** Throws if the API server itself is away, for which no node is to blame. */
export async function describeUnreached({ api }: StepContext, node: NodeFacts, reason: string): Promise<string> {
  await api.get(paths.nodes(node.name));
  const address = node.addresses.length > 0 ? `the Node's address, ${listOf(node.addresses)}` : "the Node's name";
  return `the API server does not reach the kubelet at ${address} (${reason})`;
}

/** Any answer will do. So will a refusal of these credentials, which shows nothing. */
function callKubelet(context: StepContext, node: string, timeoutMs: number): Promise<string | undefined> {
  return scoped([context.signal], async (signal) => {
    let reason: string | undefined = "no answer";
    const isDelivered = async (): Promise<boolean> => {
      const answer = context.api.follow(`${paths.nodes(node)}/proxy/healthz`, {}, signal);
      reason = await answer.next().then(() => undefined, whyUndelivered);
      return reason === undefined;
    };
    // The API server may take half a minute to give up on one connection.
    await Promise.race([
      waitFor(isDelivered, { timeoutMs, signal, everyMs: retryMs }),
      sleep(timeoutMs, 0, { signal }),
    ]);
    context.signal.throwIfAborted();
    return reason;
  });
}

/**
 * The nodes whose kubelet the API server cannot reach, with what was seen. They must be left out of a probe: their pods
 * could not be asked, and as a Service's endpoints they would make the other nodes fail too.
 */
export async function findUnreached(
  context: StepContext,
  nodes: readonly NodeFacts[],
  timeoutSeconds: number,
): Promise<Failures> {
  const found = await mapInBatches(nodes, async (node): Promise<[string, string][]> => {
    const reason = await callKubelet(context, node.name, Math.max(timeoutSeconds, leastSeconds) * 1000);
    return reason === undefined ? [] : [[node.name, await describeUnreached(context, node, reason)]];
  });
  return new Map(found.flat());
}

/** Machines that each have a NAT of their own get the same address there. */
export function sharedAddress(nodes: readonly NodeFacts[], name: string): string | undefined {
  const others = nodes.filter((node) => node.name !== name && node.health !== "down");
  for (const address of nodes.find((node) => node.name === name)?.addresses ?? []) {
    const sharing = others.filter(({ addresses }) => addresses.includes(address)).map((node) => node.name);
    if (sharing.length > 0) return `the Node's address, ${address}, is also that of ${listOf(sharing)}`;
  }
  return undefined;
}
