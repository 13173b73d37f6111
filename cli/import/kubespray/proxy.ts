import { isCidr } from "../../../cluster/cidr";
import { type Found, keyword } from "../draft";
import { isTrue, unlessOff } from "../switched-off";
import type { InventoryReader } from "./reader";

/** Each variable after `kube_proxy_`, with its field of KubeProxyConfiguration and its default, which is not imported. */
function fieldsFor(mode: string): Record<string, readonly [string, unknown]> {
  const masquerading = mode === "nftables" ? mode : "iptables";
  return {
    bind_address: ["bindAddress", "0.0.0.0"],
    client_accept_content_types: ["clientConnection.acceptContentTypes", ""],
    client_burst: ["clientConnection.burst", 10],
    client_content_type: ["clientConnection.contentType", "application/vnd.kubernetes.protobuf"],
    client_qps: ["clientConnection.qps", 5],
    config_sync_period: ["configSyncPeriod", "15m0s"],
    conntrack_max_per_core: ["conntrack.maxPerCore", 32768],
    conntrack_min: ["conntrack.min", 131072],
    conntrack_tcp_close_wait_timeout: ["conntrack.tcpCloseWaitTimeout", "1h0m0s"],
    conntrack_tcp_established_timeout: ["conntrack.tcpEstablishedTimeout", "24h0m0s"],
    enable_profiling: ["enableProfiling", false],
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

/** Kubespray puts a list of ranges into YAML as it is, so inventories also write one as text. */
function claimRanges(
  { draft }: InventoryReader,
  path: string,
  found: Found | undefined,
  keywords: string[] = [],
): void {
  const ranges = unlessOff(String(found?.value).match(/[^\s,'"[\]]+/g)) as string[] | undefined;
  if (!found || !ranges) return;
  if (ranges.every((range) => isCidr(range) || keywords.includes(range))) {
    draft.claim(path, { ...found, value: ranges });
  } else {
    draft.note("lost", found.source, "Left out: it must list address ranges.", path, "Write it like [10.0.0.0/24].");
  }
}

function draftRanges(reader: InventoryReader): void {
  const name = "kube_proxy_nodeport_addresses";
  const [nodePorts, excluded] = ["kubeProxy.config.nodePortAddresses", "kubeProxy.config.ipvs.excludeCIDRs"];
  // The sample inventory has a template here, which only passes on the older variable.
  const sample = `{%if${name}_cidrisdefined%}[{{${name}_cidr}}]{%else%}[]{%endif%}`;
  const isSample = reader.nodes.every(({ scope }) => {
    const entry = scope.written(name);
    return !entry || String(entry.value).replace(/[\s-]/g, "") === sample;
  });
  reader.consulted.add(name).add(`${name}_cidr`);
  claimRanges(reader, nodePorts, reader.clusterWide(nodePorts, isSample ? `${name}_cidr` : name), ["primary"]);
  claimRanges(reader, excluded, reader.clusterWide(excluded, "kube_proxy_exclude_cidrs"));
}

function draftFeatureGates(reader: InventoryReader): void {
  const gates = reader.clusterWide("kubeProxy", "kube_proxy_feature_gates", "kube_feature_gates");
  if (!gates) return;
  for (const gate of [gates.value].flat()) {
    const [name = "", word] = String(gate).split("=");
    const value = unlessOff(word, "boolean");
    if (typeof value === "boolean") {
      reader.draft.claim(["kubeProxy", "config", "featureGates", name.trim()], { ...gates, value });
    } else {
      reader.draft.note(
        "lost",
        gates.source,
        "Left out: a gate that is not written Name=true or Name=false.",
        "kubeProxy",
      );
    }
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
  // With an empty mode kube-proxy takes its own default, and not Kubespray's.
  const unset = reader.switchedOff("kube_proxy_mode");
  const mode = unset ? undefined : keyword(reader.clusterWide("kubeProxy.mode", "kube_proxy_mode"));
  if (mode) draft.claim("kubeProxy.mode", mode);
  else draft.claim("kubeProxy", { value: {}, source: unset ?? "the inventory" });

  const fields = fieldsFor(typeof mode?.value === "string" ? mode.value : "ipvs");
  for (const [name, [field, defaultValue]] of Object.entries(fields)) {
    const path = `kubeProxy.config.${field}`;
    const found = reader.clusterWide(path, `kube_proxy_${name}`);
    const isNumber = typeof defaultValue === "number" && Number.isFinite(Number(found?.value));
    const value = isNumber ? Number(found?.value) : found?.value;
    if (!found || String(value) === String(defaultValue)) continue;
    if (field.startsWith("nftables.")) {
      const text = "Left out, because it has no effect today: Kubespray does not pass it on in nftables mode.";
      draft.note("warning", found.source, text, path, `To use it, set weft:${path}.`);
    } else draft.claim(path, { ...found, value });
  }
  draftRanges(reader);
  draftFeatureGates(reader);
  return true;
}
