// Calico beside another plugin. It knows every pod from the API by its address, so its policies need no exception.
import { valueAt } from "../../cluster/json";
import type { Template } from "../core/adoption/template";
import { settingPath } from "../core/config/diagnostics";
import type { Coexistence } from "../core/plan/coexistence";
import { nodeIn } from "./adoption/template";
import type { Core } from "./core";
import type { CalicoContext } from "./inspect";
import { livePools } from "./pools";
import type { Routing } from "./routing";

export const podLinks = "cali*";

export const policyKinds = ["networkpolicies", "globalnetworkpolicies"].map(
  (plural) => `/apis/crd.projectcalico.org/v1/${plural}`,
);

const switches = { bpfEnabled: "eBPF", wireguardEnabled: "wireguard", nftablesMode: "nftables" };

/** What sets Felix apart from its defaults, as far as packets' ways go. A variable overrules every FelixConfiguration. */
export function felixModes({ etcd, felix }: Pick<Core, "etcd" | "felix">, { inspected }: CalicoContext): string[] {
  const isOn = (key: string): boolean => {
    const stored = (inspected.felixConfigurations ?? []).map(({ object }) => valueAt(object, ["spec", key]));
    const variable = felix[key.toUpperCase()];
    return (variable === undefined ? stored : [variable]).some((value) => /^(true|enabled)$/i.test(String(value)));
  };
  return [...(etcd ? ["on etcd"] : []), ...Object.entries(switches).flatMap(([key, mode]) => (isOn(key) ? mode : []))];
}

export function coexistenceOf({ pools, encapsulations }: Routing, core: Core, context: CalicoContext): Coexistence {
  const usesVxlan = encapsulations.some((each) => each.startsWith("vxlan"));
  return {
    mode: [...new Set(encapsulations), ...felixModes(core, context)].join(", "),
    ranges: [...new Set([...pools, ...livePools(context.inspected)].map(({ cidr }) => cidr))],
    udpPorts: usesVxlan ? [Number(core.felix.VXLANPORT ?? 4789)] : [],
    links: ["vxlan.calico", "tunl0"],
    podLinks,
    enforcesPolicy: true,
  };
}

/** By default calico-node takes the address of the first link that it finds, and knows only some plugins' links to skip. */
export function refuseFirstFound(template: Template, { migration, diagnostics }: CalicoContext): void {
  const { IP, IP_AUTODETECTION_METHOD: method = "first-found" } = Object.fromEntries(
    template.variables(nodeIn(template)),
  );
  if (!migration?.neighbour || IP !== "autodetect" || !/^(first-found|skip-interface=)/.test(method)) return;
  diagnostics.refuse({
    path: settingPath("network", "interface"),
    reason: `At its next start calico-node could take a link of ${migration.neighbour.plugin} for the node's own.`,
    remedy: "Name the interface between the nodes here, or give {canReach: ADDRESS}.",
  });
}
