// The kube-proxy that runs, and the API endpoint that nodes use.
import { isLoopback, splitEndpoint } from "../../../cluster/endpoint";
import type { Json } from "../../../cluster/json";
import { qualifiedName } from "../../../cluster/state/daemon-set";
import type { Facts } from "../../../cluster/state/facts";
import { managerOf } from "../../../components/core/adoption/reader";
import { runningProxy } from "../../../components/core/adoption/running-proxy";
import { describeKubeProxy, type ProxyDescription, staticProxies } from "../../../components/kube-proxy/running";
import { runningBalancers } from "../../../components/node-join/api-endpoint/balancer";
import { claimsOf, type Draft } from "../draft";

const leftAlone = "The stack has no weft:kubeProxy, so Weft leaves it alone.";

/** Takes kube-proxy's endpoint, because any other would restart kube-proxy. */
function endpointOf({ server, apiEndpoint }: ProxyDescription, facts: Facts): Json {
  if (!server || !URL.canParse(server) || !isLoopback(server)) return { apiEndpoint };
  const managed = runningBalancers(facts).length > 0;
  return { apiEndpoint: "local", localBalancer: { managed, port: splitEndpoint(server).port } };
}

export function readProxy(facts: Facts): Draft {
  const daemonSet = runningProxy(facts);
  if (!daemonSet) {
    const text =
      staticProxies(facts).length > 0
        ? `kube-proxy runs as a static pod. ${leftAlone} weft:kubeProxy.handover takes over from it, with a restart.`
        : "It has no DaemonSet of kube-proxy, so the stack has no weft:kubeProxy.";
    return { claims: [], notes: [{ level: "info", where: "the cluster", text }] };
  }
  const where = `DaemonSet ${qualifiedName(daemonSet)}`;
  const description = describeKubeProxy(daemonSet, facts);
  const endpoint = claimsOf(["cluster"], endpointOf(description, facts), where);
  const manager = managerOf(daemonSet);
  if (manager) {
    const text = `It is managed by ${manager}. ${leftAlone}`;
    return { claims: endpoint, notes: [{ level: "warning", where, text }] };
  }
  return { claims: [...claimsOf(["kubeProxy"], description.settings, where), ...endpoint], notes: [] };
}
