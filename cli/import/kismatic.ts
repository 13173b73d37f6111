// A Kismatic plan, in any of its layouts.
import { endpointAt } from "../../cluster/endpoint";
import { Failure } from "../../cluster/failure";
import { isMap } from "../../cluster/json";
import { count } from "../../cluster/wording";
import { isBlank } from "../../components/core/config/section";
import { derived, type Draft, DraftBuilder, type Found, grouped, keyword, secretName } from "./draft";
import { type Entry, sourceOf } from "./files/entry";
import { isDamaged, notUtf8 } from "./files/text";
import { claimLabelsAndTaints, interfaceByMethod, keyPath } from "./host-settings";
import { type Kind, unlessOff } from "./switched-off";

const rolesByGroup = { master: "control-plane", etcd: "etcd", worker: "worker", ingress: "worker", storage: "worker" };

export function isPlan(document: Entry): boolean {
  const hasNodes = ["master", "worker"].some((group) => document.at(group, "nodes").value !== undefined);
  return isMap(document.at("cluster", "networking").value) || (isMap(document.at("cluster").value) && hasNodes);
}

function asWritten(entry: Entry): Found {
  const { key, value, where } = entry;
  if (isDamaged([key, value])) throw new Failure(`${where}: ${key} ${notUtf8}. Save the file as UTF-8.`);
  return { value, source: sourceOf(entry) };
}

function found(entry: Entry, kind?: Kind): Found | undefined {
  const given = derived(asWritten(entry), (value) => unlessOff(value, kind));
  return given?.value === undefined ? undefined : given;
}

const kismaticDefault = (value: unknown): Found => ({ value, source: "Kismatic's default" });

/** Kismatic passes a flag on as it is written, and `false`, `0` and `none` are values of many. */
function claimFlags(draft: DraftBuilder, path: readonly string[], flags: readonly Entry[]): void {
  for (const flag of flags.filter(({ value }) => !isBlank(value))) {
    if (!secretName.test(flag.key)) draft.claim([...path, flag.key], asWritten(flag));
    else draft.note("lost", sourceOf(flag), "It may be a secret, and is not copied.");
  }
}

function draftHosts(plan: Entry, draft: DraftBuilder): void {
  const listed = Object.entries(rolesByGroup).flatMap(([group, role]) => {
    const nodes = plan.at(group, "nodes").parts();
    const blank = nodes.filter((node) => !found(node.at("host"), "name"));
    if (blank[0]) {
      const text = `Left out: ${count(blank.length, `${group} node`)} with a blank host. Fill in the plan, or weft:hosts.`;
      draft.note("lost", blank[0].where, text);
    }
    return nodes.filter((node) => !blank.includes(node)).map((node) => ({ node, role }));
  });
  if (listed.length === 0 && draft.notes.length === 0) draft.note("lost", plan.file, "The plan lists no host.");

  for (const [name, mentions] of grouped(listed, ({ node }) => String(node.at("host").value).trim())) {
    const all = (...path: [string, ...string[]]): Found[] =>
      mentions.flatMap(({ node }) => found(node.at(...path), "name") ?? []);
    const [address, ...others] = all("ip");
    const conflicting = others.find(({ value }) => value !== address?.value);
    if (conflicting) {
      draft.note("lost", conflicting.source, `${name} has another address further up, which the stack has.`);
    }
    if (!address) draft.note("warning", all("host")[0]?.source, `${name} has no ip, so SSH goes to its name.`);
    draft.claim(["hosts", name, "address"], address);
    draft.claim(["hosts", name, "roles"], all("host")[0], () => [...new Set(mentions.map(({ role }) => role))]);
    draft.claim(["hosts", name, "nodeIp"], all("internalip")[0] ?? address);
    const labels = mentions.flatMap(({ node }) => node.at("labels").parts());
    const taints = new Map(all("taints").flatMap(({ value }) => [value].flat().map((it) => [JSON.stringify(it), it])));
    claimLabelsAndTaints(
      draft,
      name,
      derived(all("labels")[0], () => Object.fromEntries(labels.map(({ key, value }) => [key, value]))),
      derived(all("taints")[0], () => [...taints.values()]),
    );
    const flags = mentions.flatMap(({ node }) => node.at("kubelet", "option_overrides").parts());
    claimFlags(draft, ["hosts", name, "join", "kubeletArgs"], flags);
  }
}

/** Kismatic runs a second etcd for the network, and without TLS for Contiv. */
function draftEtcd(plan: Entry, scheme: "http" | "https", draft: DraftBuilder): void {
  const nodes = plan.at("etcd", "nodes");
  const hosts = nodes.parts().flatMap((node) => found(node.at("host"), "name") ?? []);
  if (hosts.length === 0) return;
  const endpoints = hosts.map(({ value }) => `${scheme}://${endpointAt(String(value).trim(), 6666)}`);
  draft.claim("etcd.endpoints", { value: endpoints, source: `${nodes.where} (etcd)` });
  if (scheme === "http") return;
  const files = { caCert: "ca.pem", clientCert: "etcd-client.pem", clientKey: "etcd-client-key.pem" };
  for (const [key, file] of Object.entries(files)) {
    draft.claim(["etcd", key], kismaticDefault(`/etc/kubernetes/pki/${file}`));
  }
}

function draftCalico(plan: Entry, draft: DraftBuilder): void {
  const options = plan.at("add_ons", "cni", "options", "calico");
  const mode =
    keyword(found(options.at("mode")) ?? found(plan.at("cluster", "networking", "type"))) ?? kismaticDefault("overlay");
  const isOverlay = mode.value === "overlay";
  const encapsulation = isOverlay ? "ipip" : mode.value === "routed" ? "none" : mode.value;
  draft.claim("network.datastore", kismaticDefault("etcd"));
  draft.claim("network.encapsulation", { ...mode, value: encapsulation });
  draft.claim("network.mtu", found(options.at("workload_mtu")));
  draft.claim("network.interface", interfaceByMethod(draft, found(options.at("ip_autodetection_method"))));
  draft.claim("network.felix.logSeverityScreen", found(options.at("log_level")));
  if (isOverlay) draft.claim("network.felix.ipInIpMtu", found(options.at("felix_input_mtu")));
  draftEtcd(plan, "https", draft);
  const text =
    "Kismatic installs Calico 2, and Weft needs 3.24 or later: see docs/plugins/calico.md#taking-over-from-systemd.";
  draft.note("warning", undefined, text, "network");
}

function draftNetwork(plan: Entry, draft: DraftBuilder): void {
  const cni = plan.at("add_ons", "cni");
  const disable = found(cni.at("disable"), "boolean");
  const provider =
    (disable?.value === true ? disable : keyword(found(cni.at("provider")))) ?? kismaticDefault("calico");
  const isKnown = provider.value === "calico" || provider.value === "contiv";
  draft.claim("network.plugin", isKnown ? provider : { ...provider, value: "external" });
  if (provider.value === "calico") draftCalico(plan, draft);
  else if (isKnown) draftEtcd(plan, "http", draft);
  else {
    const name = provider.value === "weave" ? "Weave" : "this plugin";
    draft.note("warning", provider.source, `Weft does not run ${name}, and works beside it: external.`, "network");
  }
  const portmap = found(cni.at("options", "portmap", "disable"), "boolean");
  if (isKnown && portmap?.value === true) {
    draft.note("lost", portmap.source, "Weft has no setting that turns portmap off.", "network");
  }
}

export function draftKismatic(plan: Entry): Draft {
  const draft = new DraftBuilder();
  const cluster = plan.at("cluster");
  draftHosts(plan, draft);
  draft.claim("cluster.podCidr", found(cluster.at("networking", "pod_cidr_block")));
  draft.claim("cluster.serviceCidr", found(cluster.at("networking", "service_cidr_block")));
  const named = derived(found(plan.at("master", "load_balanced_fqdn")), (host) => endpointAt(String(host), 6443));
  draft.claim("cluster.apiEndpoint", found(plan.at("master", "load_balancer")) ?? named);
  draftNetwork(plan, draft);

  const proxy = cluster.at("kube_proxy", "option_overrides");
  draft.claim("kubeProxy.mode", found(proxy.at("proxy-mode")) ?? kismaticDefault("iptables"));
  const flags = proxy.parts().filter(({ key }) => key !== "proxy-mode");
  claimFlags(draft, ["kubeProxy", "extraArgs"], flags);
  claimFlags(draft, ["join", "kubeletArgs"], cluster.at("kubelet", "option_overrides").parts());

  draft.claim("ssh.user", found(cluster.at("ssh", "user"), "name"));
  draft.claim("ssh.port", found(cluster.at("ssh", "ssh_port")));
  draft.claim("ssh.privateKey", keyPath(draft, found(cluster.at("ssh", "ssh_key"))));
  const registry = found(plan.at("docker_registry", "server")) ?? found(plan.at("docker_registry", "address"));
  if (registry) draft.note("warning", registry.source, "If images come from there, set weft:images.registry.");
  const text =
    "Kismatic's clusters are older than the Kubernetes 1.22 that Weft needs, unless they were upgraded since.";
  draft.note("warning", found(cluster.at("version"))?.source, text, "kubeProxy");
  return draft;
}
