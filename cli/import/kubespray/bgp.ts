import { isJson } from "../../../cluster/json";
import { isTrue, type InventoryReader } from "./reader";

function draftPeers(reader: InventoryReader): void {
  const { draft } = reader;
  const first = reader.nodes.find(({ roles }) => roles.includes("control-plane"));
  for (const node of reader.nodes) {
    if (!isTrue(reader.of(node, ["peer_with_router"], "network")?.value)) continue;
    const peers = reader.of(node, ["peers"], "network");
    for (const peer of peers ? [peers.value].flat() : []) {
      const { name, router_id: address, as: asNumber, scope, ...rest } = isJson(peer) ? peer : {};
      const isGlobal = scope === "global";
      if (isGlobal && node !== first) continue;
      const label = typeof name === "string" ? name : String(address).replaceAll(":", "-");
      const nodes = isGlobal ? undefined : [reader.of(node, ["kube_override_hostname"])?.value ?? node.name];
      for (const [key, value] of Object.entries({ address, asNumber, nodes })) {
        draft.claim(
          ["network", "bgp", "peers", `${isGlobal ? "global" : node.name}-${label}`, key],
          peers,
          () => value,
        );
      }
      for (const key of Object.keys(rest)) {
        draft.note("lost", peers?.source, `Weft has no setting for a peer's ${key}.`, "network");
      }
    }
  }
}

export function draftBgp(reader: InventoryReader): void {
  const { draft } = reader;
  reader.copy("network.bgp.asNumber", "global_as_num");
  draftPeers(reader);
  const reflectors = reader.nodes.filter(({ groups }) => groups.has("calico_rr"));
  if (reflectors[0]) {
    const names = reflectors.map((node) => reader.of(node, ["kube_override_hostname"])?.value ?? node.name);
    draft.claim("network.bgp.routeReflectors", { value: names, source: `${reflectors[0].where} (calico_rr)` });
    const [id, ...others] = reflectors.map((node) => reader.of(node, ["cluster_id"], "network"));
    const conflicting = others.find((other) => other?.value !== id?.value);
    if (conflicting)
      draft.note("lost", conflicting.source, "Weft gives all route reflectors one cluster ID.", "network");
    else draft.claim("network.bgp.clusterId", id);
  }
  // Kubespray turns the mesh off where it peers, whatever the inventory says of it.
  const peering = reader.nodes[0] && reader.of(reader.nodes[0], ["peer_with_router"], "network");
  if (peering && isTrue(peering.value)) draft.claim("network.bgp.mesh", { ...peering, value: false });
  else if (!reflectors[0]) reader.copy("network.bgp.mesh", "nodeToNodeMeshEnabled");
}
