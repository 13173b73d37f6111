// Kubespray's variables for Calico, as `weft:network`: pools, BGP, and Felix, which Canal has too.
import { isMap } from "../../../cluster/json";
import { isBlank } from "../../../components/core/config/section";
import { derived, type Found, keyword, secretName } from "../draft";
import { interfaceByMethod } from "../host-settings";
import { isTrue, unlessOff } from "../switched-off";
import { asRange } from "./cluster";
import { byDefault } from "./defaults";
import { draftEtcd } from "./etcd";
import { assumed, type InventoryReader } from "./reader";

/** Each mode, with the ending that it gives the encapsulation's name. */
const modes = new Map(
  Object.entries({
    always: "",
    true: "",
    crosssubnet: "-cross-subnet",
    "cross-subnet": "-cross-subnet",
    never: "never",
    false: "never",
  }),
);

/** Older inventories say `ipip: true` or `ipip_mode`. */
function modeOf(reader: InventoryReader, ...names: string[]): Found<string> | "unknown" | undefined {
  const path = "network.encapsulation";
  const found = reader.clusterWide(path, ...names);
  if (!found) return names.some((name) => reader.isSet(name)) ? "unknown" : undefined;
  const mode = modes.get(String(found.value).toLowerCase());
  if (mode !== undefined) return { ...found, value: mode };
  reader.draft.note("lost", found.source, "Left out: it must be Always, CrossSubnet or Never.", path);
  return "unknown";
}

/** @param byVersion The default encapsulation of this release of Kubespray. */
function encapsulationOf(reader: InventoryReader, family: 4 | 6, byVersion: string | undefined): Found | undefined {
  const suffix = family === 6 ? "_ipv6" : "";
  const ipip = modeOf(reader, `calico_ipip_mode${suffix}`, ...(family === 4 ? ["ipip_mode", "ipip"] : []));
  const vxlan = modeOf(reader, `calico_vxlan_mode${suffix}`);
  if (ipip === "unknown" || vxlan === "unknown") return undefined;
  const [on, both] = Object.entries({ ipip, vxlan }).flatMap(([kind, mode]) =>
    mode && mode.value !== "never" ? { ...mode, value: kind + mode.value } : [],
  );
  if (both) {
    reader.draft.note("lost", both.source, "IP-in-IP is on too, and a pool takes only one.", "network.encapsulation");
    return undefined;
  }
  // IPv6 has never had IP-in-IP by default.
  const off =
    (ipip || family === 6) && vxlan ? vxlan : byVersion === "ipip" ? ipip : byVersion === "vxlan" ? vxlan : undefined;
  if (on ?? off) return on ?? derived(off, () => "none");
  if (byVersion) return assumed(byVersion);
  // An IPv6 pool that exists keeps its own.
  if (family === 6) return undefined;
  const text = "Kubespray's default encapsulation has changed around this version. Set weft:network.encapsulation.";
  reader.draft.note("lost", undefined, text, "network.encapsulation");
  return undefined;
}

function draftPools(reader: InventoryReader, families: readonly (4 | 6)[]): void {
  const { draft, kubernetesMinor } = reader;
  // Kubespray 2.19, for Kubernetes 1.21 to 1.23, went from IP-in-IP to VXLAN. 2.18 ends at 1.22.
  const byVersion = kubernetesMinor < 21 ? "ipip" : kubernetesMinor > 22 ? "vxlan" : undefined;
  const isPlain = families.join() === "4" && !reader.isSet("calico_pool_cidr");
  const name = derived(reader.clusterWide("network", "calico_pool_name"), String)?.value ?? "default-pool";
  // The variables of an IP version that the cluster lacks have no effect.
  for (const each of ["pool_cidr", "pool_blocksize", "ipip_mode", "vxlan_mode"]) {
    reader.consulted.add(`calico_${each}`).add(`calico_${each}_ipv6`);
  }
  for (const family of families) {
    const read = (...names: string[]): Found | undefined =>
      reader.clusterWide("network", ...names.map((each) => (family === 6 ? `${each}_ipv6` : each)));
    const pool = isPlain ? ["network"] : ["network", "pools", family === 6 ? `${name}-ipv6` : name];
    const nat = derived(read("nat_outgoing"), isTrue) ?? (family === 6 ? assumed(false) : undefined);
    if (!isPlain) draft.claim([...pool, "cidr"], read("calico_pool_cidr", "kube_pods_subnet"), asRange);
    const encapsulation = encapsulationOf(reader, family, family === 4 ? byVersion : undefined);
    draft.claim([...pool, "encapsulation"], encapsulation);
    draft.claim([...pool, "natOutgoing"], nat);
    draft.claim([...pool, "blockSize"], read("calico_pool_blocksize"));
  }
}

function draftPeers(reader: InventoryReader): void {
  const { draft } = reader;
  const first = reader.nodes.find(({ roles }) => roles.includes("control-plane"));
  for (const node of reader.nodes) {
    if (!isTrue(reader.of(node, ["peer_with_router"], "network")?.value)) continue;
    const peers = reader.of(node, ["peers"], "network");
    for (const peer of peers ? [peers.value].flat() : []) {
      const fields = Object.entries(isMap(peer) ? peer : {}).filter(([, it]) => unlessOff(it, "name") !== undefined);
      const { name, router_id: address, as: asNumber, scope, ...rest } = Object.fromEntries(fields);
      const isGlobal = scope === "global";
      if (isGlobal && node !== first) continue;
      const label = typeof name === "string" ? name : String(address).replaceAll(":", "-");
      const nodes = isGlobal ? undefined : [reader.of(node, ["kube_override_hostname"])?.value ?? node.name];
      const path = ["network", "bgp", "peers", `${isGlobal ? "global" : node.name}-${label}`];
      for (const [key, value] of Object.entries({ address, asNumber, nodes })) {
        draft.claim([...path, key], peers, () => value);
      }
      for (const key of Object.keys(rest)) {
        draft.note("lost", peers?.source, `Weft has no setting for a peer's ${key}.`, "network");
      }
    }
  }
}

function draftBgp(reader: InventoryReader): void {
  const { draft } = reader;
  reader.copy("network.bgp.asNumber", "global_as_num");
  draftPeers(reader);
  const reflectors = reader.nodes.filter(({ groups }) => groups.has("calico_rr"));
  if (reflectors[0]) {
    const names = reflectors.map((node) => reader.of(node, ["kube_override_hostname"])?.value ?? node.name);
    draft.claim("network.bgp.routeReflectors", { value: names, source: `${reflectors[0].where} (calico_rr)` });
    const [id, ...others] = reflectors.map((node) => reader.of(node, ["cluster_id"], "network"));
    const conflicting = others.find((other) => other?.value !== id?.value);
    if (conflicting) {
      draft.note("lost", conflicting.source, "Weft gives all route reflectors one cluster ID.", "network");
    } else draft.claim("network.bgp.clusterId", id);
  }
  // Kubespray turns the mesh off where it peers, whatever the inventory says of it.
  const peering = reader.nodes[0] && reader.of(reader.nodes[0], ["peer_with_router"], "network");
  if (peering && isTrue(peering.value)) draft.claim("network.bgp.mesh", { ...peering, value: false });
  else if (!reflectors[0]) reader.copy("network.bgp.mesh", "nodeToNodeMeshEnabled");
}

const felix = {
  calico_bpf_enabled: "bpfEnabled",
  calico_bpf_log_level: "bpfLogLevel",
  calico_bpf_service_mode: "bpfExternalServiceMode",
  calico_endpoint_to_host_action: "defaultEndpointToHostAction",
  calico_feature_detect_override: "featureDetectOverride",
  calico_felix_chaininsertmode: "chainInsertMode",
  calico_felix_floating_ips: "floatingIPs",
  calico_felix_mtu_iface_pattern: "mtuIfacePattern",
  calico_felix_prometheusgometricsenabled: "prometheusGoMetricsEnabled",
  calico_felix_prometheusmetricsenabled: "prometheusMetricsEnabled",
  calico_felix_prometheusmetricsport: "prometheusMetricsPort",
  calico_felix_prometheusprocessmetricsenabled: "prometheusProcessMetricsEnabled",
  calico_felix_reporting_interval: "reportingInterval",
  calico_healthhost: "healthHost",
  calico_iptables_backend: "iptablesBackend",
  calico_iptables_lock_timeout_secs: "iptablesLockTimeoutSecs",
  calico_nftable_mode: "nftablesMode",
  calico_usage_reporting: "usageReportingEnabled",
  calico_vxlan_port: "vxlanPort",
  calico_vxlan_vni: "vxlanVNI",
  calico_wireguard_enabled: "wireguardEnabled",
};

export function draftFelix(reader: InventoryReader): void {
  const { draft } = reader;
  reader.copyAll("network.felix", felix);
  reader.copy("network.felix.logSeverityScreen", "calico_loglevel", "calico_felix_log_severity_screen");
  const extra = reader.clusterWide("network", "calico_node_extra_envs");
  for (const [name, value] of Object.entries(isMap(extra?.value) ? extra.value : {})) {
    // An environment variable's type is unknown, so false stays.
    if (isBlank(value)) continue;
    const setting = /^FELIX_(\w+)$/.exec(name)?.[1];
    if (!setting || secretName.test(name)) {
      draft.note("lost", extra?.source, `Weft has no setting for the variable ${name}.`, "network");
      continue;
    }
    // An extra variable comes later in the pod's environment, and so wins.
    const existing = draft.claims.find(
      ({ path }) => path[1] === "felix" && path[2]?.toUpperCase() === setting.toUpperCase(),
    );
    draft.claim(existing?.path ?? ["network", "felix", setting], extra, () => value);
  }
}

export function draftCalico(reader: InventoryReader, families: readonly (4 | 6)[]): void {
  const { draft } = reader;
  reader.copy("network.version", "calico_version");
  // The default was etcd up to Kubespray 2.14.
  const store = reader.isSet("calico_datastore")
    ? keyword(reader.clusterWide("network.datastore", "calico_datastore"))
    : assumed(reader.kubernetesMinor < 19 ? "etcd" : "kdd");
  draft.claim("network.datastore", store, (value) => (value === "kdd" ? "kubernetes" : value));
  if (store?.value === "etcd") draftEtcd(reader);
  draftPools(reader, families);
  reader.copy("network.mtu", "calico_veth_mtu", "calico_mtu");
  draft.claim("network.interface", interfaceByMethod(draft, reader.clusterWide("network", "calico_ip_auto_method")));
  const typha = reader.clusterWide("network", "typha_enabled");
  const replicas = reader.clusterWide("network", "typha_replicas");
  if (typha && replicas && isTrue(typha.value)) {
    draft.claim("network.typha.replicas", replicas.source === byDefault ? typha : replicas, () => replicas.value);
  }
  draftBgp(reader);
  draftFelix(reader);
  // The encapsulation decides these variables.
  for (const name of ["calico_network_backend", "calico_ipv4pool_ipip"]) reader.consulted.add(name);
}
