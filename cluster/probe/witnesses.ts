import { isControlPlane, type NodeFacts } from "../nodes";

/** With three, a node that reaches nobody can be told from the nodes that cannot reach it. */
const witnessCount = 3;

/**
 * Picks the nodes to send traffic to, the most trusted first. A control plane and a worker are both among them where
 * possible, because firewalls often treat the two differently.
 */
export function chooseWitnesses(proven: readonly NodeFacts[], unproven: readonly NodeFacts[]): NodeFacts[] {
  const mixed = (nodes: readonly NodeFacts[]): NodeFacts[] => {
    const controlPlanes = nodes.filter(isControlPlane);
    return [...controlPlanes.slice(0, 1), ...nodes.filter((node) => !isControlPlane(node)), ...controlPlanes.slice(1)];
  };
  return [...mixed(proven), ...mixed(unproven)].slice(0, witnessCount);
}
