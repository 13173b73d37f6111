import { keyword } from "../draft";
import { sourceOf } from "../files/entry";
import { isTrue, type InventoryReader } from "./reader";

/** Each variable after `kube_proxy_`, with its field of KubeProxyConfiguration and its default, which is not imported. */
function fieldsFor(mode: string): Record<string, readonly [string, unknown]> {
  const masquerading = mode === "nftables" ? mode : "iptables";
  return {
    bind_address: ["bindAddress", "0.0.0.0"],
    client_burst: ["clientConnection.burst", 10],
    client_qps: ["clientConnection.qps", 5],
    config_sync_period: ["configSyncPeriod", "15m0s"],
    conntrack_max_per_core: ["conntrack.maxPerCore", 32768],
    conntrack_min: ["conntrack.min", 131072],
    conntrack_tcp_close_wait_timeout: ["conntrack.tcpCloseWaitTimeout", "1h0m0s"],
    conntrack_tcp_established_timeout: ["conntrack.tcpEstablishedTimeout", "24h0m0s"],
    enable_profiling: ["enableProfiling", false],
    exclude_cidrs: ["ipvs.excludeCIDRs", ""],
    healthz_bind_address: ["healthzBindAddress", "0.0.0.0:10256"],
    masquerade_all: [`${masquerading}.masqueradeAll`, false],
    masquerade_bit: [`${masquerading}.masqueradeBit`, 14],
    metrics_bind_address: ["metricsBindAddress", "127.0.0.1:10249"],
    min_sync_period: [`${mode}.minSyncPeriod`, "0s"],
    oom_score_adj: ["oomScoreAdj", -999],
    port_range: ["portRange", ""],
    scheduler: ["ipvs.scheduler", "rr"],
    strict_arp: ["ipvs.strictARP", false],
    sync_period: [`${mode}.syncPeriod`, "30s"],
    tcp_fin_timeout: ["ipvs.tcpFinTimeout", "0s"],
    tcp_timeout: ["ipvs.tcpTimeout", "0s"],
    udp_timeout: ["ipvs.udpTimeout", "0s"],
  };
}

/** The variable with which each plugin does kube-proxy's job. */
const replacements = new Map([
  ["calico", "calico_bpf_enabled"],
  ["cilium", "cilium_kube_proxy_replacement"],
  ["kube-router", "kube_router_run_service_proxy"],
]);

/** Where the inventory keeps Kubespray from running kube-proxy. */
function offSwitch(reader: InventoryReader, plugin: string): string | undefined {
  const switches = ["kube_proxy_remove", replacements.get(plugin) ?? []].flat();
  return [...switches, "kubeadm_init_phases_skip", "kubeadm_init_phases_skip_default"]
    .map((name) => reader.clusterWide("kubeProxy", name))
    .find((found) => isTrue(found?.value) || /^strict$|addon\/kube-proxy/.test(String(found?.value)))?.source;
}

function draftNodePorts(reader: InventoryReader): void {
  const name = "kube_proxy_nodeport_addresses";
  const path = "kubeProxy.config.nodePortAddresses";
  // The sample inventory has a template here, which only passes on the older variable.
  const sample = `{%if${name}_cidrisdefined%}[{{${name}_cidr}}]{%else%}[]{%endif%}`;
  const isSample = reader.nodes.every(({ scope }) => {
    const { value = "" } = scope.entry(name) ?? {};
    return value === "" || String(value).replace(/[\s-]/g, "") === sample;
  });
  reader.consulted.add(name);
  const found = reader.clusterWide(path, isSample ? `${name}_cidr` : name);
  const ranges = Array.isArray(found?.value) ? found.value : String(found?.value).match(/[^\s,'"[\]]+/g);
  if (found && ranges?.length) reader.draft.claim(path, { ...found, value: ranges });
}

function draftFeatureGates(reader: InventoryReader): void {
  const gates = reader.clusterWide("kubeProxy", "kube_proxy_feature_gates", "kube_feature_gates");
  if (!gates) return;
  for (const gate of [gates.value].flat()) {
    const [name = "", value] = String(gate).split("=");
    reader.draft.claim(["kubeProxy", "config", "featureGates", name], { ...gates, value: isTrue(value) });
  }
}

/** Returns whether the stack manages kube-proxy. */
export function draftProxy(reader: InventoryReader, plugin: string): boolean {
  const { draft } = reader;
  const off = offSwitch(reader, plugin);
  if (off) {
    draft.note("info", off, "Kubespray runs no kube-proxy, so the stack leaves it alone.", "kubeProxy");
    return false;
  }
  const mode = keyword(reader.clusterWide("kubeProxy.mode", "kube_proxy_mode"));
  const entry = reader.nodes[0]?.scope.entry("kube_proxy_mode");
  if (mode) draft.claim("kubeProxy.mode", mode);
  else draft.claim("kubeProxy", { value: {}, source: entry ? sourceOf(entry) : "the inventory" });

  const fields = fieldsFor(typeof mode?.value === "string" ? mode.value : "ipvs");
  for (const [name, [field, defaultValue]] of Object.entries(fields)) {
    const path = `kubeProxy.config.${field}`;
    const found = reader.clusterWide(path, `kube_proxy_${name}`);
    const value = typeof defaultValue === "boolean" ? isTrue(found?.value) : found?.value;
    if (found && String(value) !== String(defaultValue)) draft.claim(path, { ...found, value });
  }
  draftNodePorts(reader);
  draftFeatureGates(reader);
  return true;
}
