import type { Inventory } from "../ansible/inventory";
import type { Draft } from "../draft";
import { type Entry, sourceOf } from "../files/entry";
import { isDamaged, notUtf8 } from "../files/text";
import { isTrue } from "../switched-off";
import { draftEndpoint, draftRanges, familiesOf } from "./cluster";
import { harmless } from "./defaults";
import { draftHosts } from "./hosts";
import { draftLogins } from "./logins";
import { draftNetwork, plugins } from "./network";
import { draftProxy } from "./proxy";
import { InventoryReader, type Machine } from "./reader";

/** Variables that steer Kubespray's own run, and leave nothing in the cluster. */
const forKubespray = /_(download_url|checksums?|retries|wait_timeout|min_version_required)$/;
const mirrors = /^(registry_host|(quay|docker|github)_image_repo)$/;
const addOns = { kube_network_plugin_multus: "Multus", cilium_deploy_additionally: "The additional Cilium" };
const oldestKubernetes = 22;

/** The host's entry of a variable that Weft has no setting for, unless nothing is lost without it. */
function harmful({ scope }: Machine, name: string): Entry | undefined {
  const result = scope.evaluate(name);
  const isUsual = result && "value" in result && String(result.value).toLowerCase() === String(harmless.get(name));
  return isUsual ? undefined : scope.entry(name);
}

/** Reports what is set for the plugin in use and for kube-proxy, and went into no setting. */
function noteUnusedVariables(reader: InventoryReader, sections: Readonly<Record<string, RegExp | undefined>>): void {
  const { draft, nodes, consulted } = reader;
  const layers = new Set(nodes.flatMap(({ scope }) => scope.layers));
  const names = new Set([...layers].flatMap((layer) => [...layer.keys()]));
  for (const name of [...names].filter((each) => !consulted.has(each) && !forKubespray.test(each))) {
    const section = Object.keys(sections).find((each) => sections[each]?.test(name));
    if (!section && !mirrors.test(name) && !isDamaged(name)) continue;
    const entry = nodes.map((node) => harmful(node, name)).find(Boolean);
    if (!entry) continue;
    if (isDamaged(name)) draft.note(section ? "lost" : "warning", entry.where, `This variable's name ${notUtf8}.`);
    else if (section && !name.endsWith("_image_repo")) {
      draft.note("lost", sourceOf(entry), "Weft has no setting for this.", section);
    } else draft.note("warning", sourceOf(entry), "If images come from a mirror, set weft:images.registry.");
  }
}

function noteAddOnsAndVersion(reader: InventoryReader): void {
  const { draft, kubernetesMinor, nodes } = reader;
  for (const [name, addOn] of Object.entries(addOns)) {
    const entry = nodes[0]?.scope.entry(name);
    if (entry && isTrue(entry.value)) draft.note("warning", sourceOf(entry), `${addOn} stays with Kubespray.`);
  }
  const version = nodes[0]?.scope.entry("kube_version");
  if (version && kubernetesMinor < oldestKubernetes) {
    const text = `This is Kubernetes 1.${kubernetesMinor}, and Weft needs 1.${oldestKubernetes} or later.`;
    draft.note("warning", sourceOf(version), text, "kubeProxy");
  } else if (version && kubernetesMinor === Infinity) {
    const text = "Weft cannot tell the version from this, and assumes the newest Kubespray's defaults.";
    draft.note("warning", sourceOf(version), text, "network", "Write it like 1.31.4, and import again.");
  }
}

export function draftKubespray(inventory: Inventory, name: string, hasFolder: boolean): Draft {
  const reader = new InventoryReader(inventory, name, hasFolder);
  const families = familiesOf(reader);
  draftHosts(reader, families);
  draftLogins(reader);
  draftRanges(reader, families);
  draftEndpoint(reader);
  const plugin = draftNetwork(reader, families);
  const hasProxy = draftProxy(reader, plugin);
  noteUnusedVariables(reader, {
    network: plugins.get(plugin)?.variables,
    kubeProxy: hasProxy ? /^kube_proxy_/ : undefined,
  });
  noteAddOnsAndVersion(reader);
  return reader.draft;
}
