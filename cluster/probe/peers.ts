import { isControlPlane, type NodeFacts } from "../state/nodes";

/** With three peers, a node that reaches nobody can be told from the nodes that cannot reach it. */
export const peersWanted = 3;

/** Puts a control plane and then the workers first, because firewalls often treat the two differently. */
export function choosePeerNodes(nodes: readonly NodeFacts[]): NodeFacts[] {
  const controlPlanes = nodes.filter(isControlPlane);
  return [...controlPlanes.slice(0, 1), ...nodes.filter((node) => !isControlPlane(node)), ...controlPlanes.slice(1)];
}

/**
 * The peers that a node sends to. The nodes form a ring, sorted by name, and each sends the same few steps ahead,
 * so each also receives from as many. Only one step is short, because neighbours by name often share a rack.
 */
export function peersOf(node: string, others: readonly string[]): string[] {
  const ring = [...new Set([node, ...others])].sort();
  const spare = Math.max(0, ring.length - 4);
  const steps = [1, 2 + Math.floor(spare / 4), 3 + Math.floor(spare / 2)].filter((step) => step < ring.length);
  const position = ring.indexOf(node);
  return steps.flatMap((step) => ring[(position + step) % ring.length] ?? []);
}
