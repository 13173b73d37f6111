import { canonicalCidr, isCidr } from "../../../cluster/cidr";
import { endpointAt } from "../../../cluster/endpoint";
import { valueAt } from "../../../cluster/json";
import { isTrue, unlessOff } from "../switched-off";
import { byDefault } from "./defaults";
import type { InventoryReader } from "./reader";

export function familiesOf(reader: InventoryReader): (4 | 6)[] {
  const hasIpv4 = reader.clusterWide("cluster.podCidr", "ipv4_stack");
  const hasIpv6 = reader.isOn("cluster.podCidr", "ipv6_stack", "enable_dual_stack_networks");
  if (!hasIpv6) return [4];
  return hasIpv4 && !isTrue(hasIpv4.value) ? [6] : [4, 6];
}

/** Kubernetes takes an address inside a range for the range. */
export function asRange(value: unknown): unknown {
  return typeof value === "string" && isCidr(value) ? canonicalCidr(value) : value;
}

const ranges = {
  "cluster.podCidr": "kube_pods_subnet",
  "cluster.serviceCidr": "kube_service_addresses",
  "cluster.nodePrefix": "kube_network_node_prefix",
};

export function draftRanges(reader: InventoryReader, families: readonly number[]): void {
  for (const [path, name] of Object.entries(ranges)) {
    const found = families.flatMap((family) => reader.clusterWide(path, family === 4 ? name : `${name}_ipv6`) ?? []);
    if (found.length < families.length) continue;
    const values = found.map(({ value }) => asRange(value));
    const source = found.find((each) => each.source !== byDefault)?.source ?? byDefault;
    reader.draft.claim(path, { value: values.length > 1 ? values : values[0], source });
  }
}

export function draftEndpoint(reader: InventoryReader): void {
  const { draft } = reader;
  const path = "cluster.apiEndpoint";
  const balancer = reader.clusterWide(path, "loadbalancer_apiserver");
  if (reader.isSet("loadbalancer_apiserver")) {
    const name = "apiserver_loadbalancer_domain_name";
    const field = (key: string): unknown => unlessOff(valueAt(balancer?.value, [key]));
    const host = reader.isSet(name) ? reader.clusterWide(path, name)?.value : field("address");
    const port = field("port") ?? reader.clusterWide(path, "kube_apiserver_port")?.value;
    if (balancer && typeof host === "string") draft.claim(path, { ...balancer, value: endpointAt(host, String(port)) });
    else if (balancer && !reader.isSet(name)) draft.note("lost", balancer.source, "It has no address.", path);
    return;
  }
  const local = reader.clusterWide(path, "loadbalancer_apiserver_localhost");
  if (!isTrue(local?.value)) return;
  draft.claim(path, local, () => "local");
  // Kubespray's nginx or HAProxy holds the port.
  draft.claim("cluster.localBalancer.managed", local, () => false);
  reader.copy("cluster.localBalancer.port", "loadbalancer_apiserver_port", "kube_apiserver_port");
}
