import { paths } from "../../cluster/api/paths";
import { endpointAt } from "../../cluster/endpoint";
import { namesOf } from "../../cluster/state/nodes";
import type { DesiredObject } from "../../cluster/state/global-objects";
import { stayingNodes, type PlanContext } from "../core/plan/context";
import { settingPath } from "../core/config/diagnostics";
import { nodesChosenBy } from "../core/plan/policy";
import type { Core } from "./core";
import { record, selectorFor, collectionOf } from "./resources";
import type { BgpSettings } from "./settings";

const reflectorLabel = "weft/route-reflector";

/** The nodes that reflect routes. One that joins in this run counts if it is named; a selector finds it in the next. */
export function reflectorsOf(bgp: BgpSettings | undefined, context: PlanContext): string[] {
  const choice = bgp?.routeReflectors;
  if (!choice) return [];
  const { diagnostics, joining } = context;
  const path = settingPath("network", "bgp", "routeReflectors");
  const nodes = stayingNodes(context);
  const chosen = nodesChosenBy(choice, nodes);
  for (const name of chosen.filter((each) => ![...namesOf(nodes), ...joining].includes(each))) {
    diagnostics.refuse({
      path,
      value: name,
      reason: "No such node is in the cluster or joins it.",
      remedy: "Use the name that `kubectl get nodes` shows.",
    });
  }
  if (chosen.length === 0) diagnostics.warn(`${path} selects no node, so there are no route reflectors yet.`);
  if (chosen.length === 1) {
    diagnostics.warn(`With one route reflector, all nodes lose their routes while ${chosen.join()} is down.`);
  }
  return chosen;
}

/** With the Kubernetes datastore a Calico node is the Node. In etcd it is an object that may have another name. */
function reflectorObject(node: string, clusterId: string, { etcd }: Core): DesiredObject {
  const labels = { [reflectorLabel]: "true" };
  const common = { name: node, title: `route reflector ${node}`, onDrop: "restore" } as const;
  if (!etcd) {
    const annotations = { "projectcalico.org/RouteReflectorClusterID": clusterId };
    return { ...common, collection: paths.nodes(), fields: { metadata: { labels, annotations } } };
  }
  return {
    ...common,
    ...collectionOf("Node", true),
    holding: `"nodeName":${JSON.stringify(node)}`,
    fields: { metadata: { labels }, spec: { bgp: { routeReflectorClusterID: clusterId } } },
  };
}

/** The order matters: the new peers must exist before the mesh is turned off. */
export function bgpObjects(
  bgp: BgpSettings | undefined,
  reflectors: readonly string[],
  core: Core,
  context: PlanContext,
): DesiredObject[] {
  if (!bgp) return [];
  const peers = (bgp.peers ?? []).map(({ name, address, port, asNumber, nodes }): DesiredObject => {
    const nodeSelector = selectorFor(nodes, settingPath("network", "bgp", "peers", name, "nodes"), context);
    const set = { peerIP: port ? endpointAt(address, port) : address, asNumber, nodeSelector };
    return { ...record(core, "BGPPeer", name, { set }), onDrop: "delete" };
  });
  const toReflectors = { nodeSelector: "all()", peerSelector: `has(${reflectorLabel})` };
  const reflection: DesiredObject[] = [
    { ...record(core, "BGPPeer", "weft-route-reflectors", { set: toReflectors }), onDrop: "delete" },
    ...reflectors.map((node) => reflectorObject(node, bgp.clusterId, core)),
  ];
  const set = {
    asNumber: bgp.asNumber,
    nodeToNodeMeshEnabled: bgp.mesh ?? (reflectors.length > 0 ? false : undefined),
  };
  const configuration: DesiredObject = {
    ...record(core, "BGPConfiguration", "default", { set }),
    assumed: { spec: { asNumber: 64512, nodeToNodeMeshEnabled: true } },
    onDrop: "restore",
  };
  const isSet = Object.values(set).some((value) => value !== undefined);
  return [...peers, ...(reflectors.length > 0 ? reflection : []), ...(isSet ? [configuration] : [])];
}
