// The programs that depend on kube-proxy's mode, and what each needs when that changes.
import type { V1Container, V1Pod, V1PodSpec } from "@kubernetes/client-node";
import { contains, isAddress } from "../../cluster/cidr";
import { commandWordsOf, flagValue } from "../../cluster/command-line";
import { qualifiedName } from "../../cluster/state/daemon-set";
import type { Facts } from "../../cluster/state/facts";
import { settingPath } from "../core/config/diagnostics";
import { parseReference } from "../core/config/image-reference";
import type { PlanContext } from "../core/plan/context";

export interface ModeOutlook {
  /** The modes that nodes run now. */
  readonly from: readonly string[];
  readonly to: string;
  readonly hasStrictArp: boolean;
}

interface Neighbour {
  /** Such as `DaemonSet kube-system/nodelocaldns`. */
  readonly name: string;
  readonly container: V1Container;
}

type Check = (neighbour: Neighbour, change: ModeOutlook, context: PlanContext) => void;

const modePath = settingPath("kubeProxy", "mode");

const checkDnsCache: Check = ({ name, container }, { to }, { diagnostics, ranges }) => {
  const words = commandWordsOf(container).map((word) => word.replace(/^-(?=\w)/, "--"));
  const listening = flagValue(words, "localip")?.split(",").filter(isAddress) ?? [];
  const serviceIp = listening.find((address) => ranges.services.some((range) => contains(range, address)));
  if (to === "ipvs" && serviceIp) {
    diagnostics.refuse({
      path: modePath,
      value: to,
      reason: `NodeLocal DNSCache (${name}) listens on the DNS Service's address ${serviceIp}, which IPVS would take.`,
      remedy: "First point the kubelets' clusterDNS at its link-local address, and take the other out of its -localip.",
    });
  } else {
    const upstream = to === "none" ? "needs the DNS Service from whatever replaces kube-proxy" : "needs no change";
    diagnostics.announce(`kube-proxy: NodeLocal DNSCache (${name}) ${upstream}.`);
  }
};

/** In ipvs mode every node has every LoadBalancer address, and would answer ARP requests for it. */
function checkArp(program: string, { from, to, hasStrictArp }: ModeOutlook, { diagnostics }: PlanContext): void {
  if (to === "ipvs" && !hasStrictArp) {
    diagnostics.refuse({
      path: settingPath("kubeProxy", "config", "ipvs", "strictARP"),
      reason: `In ipvs mode every node would answer ARP requests for the addresses that ${program} announces.`,
      remedy: "Set it to true. A kube-proxy that has only flags takes --ipvs-strict-arp.",
    });
  } else if (to === "none") {
    diagnostics.announce(`kube-proxy: ${program} only attracts traffic; whatever replaces kube-proxy must forward it.`);
  } else {
    const arp = from.includes("ipvs") ? "; only ipvs mode needs strictARP" : "";
    diagnostics.announce(`kube-proxy: ${program} needs no change${arp}.`);
  }
}

const checkKubeVip: Check = ({ name, container }, change, context) => {
  const isOn = (variable: string): boolean =>
    /^(1|t|true)$/i.test(container.env?.find((each) => each.name === variable)?.value ?? "");
  const emptiesIpvs = change.from.includes("ipvs") || ["ipvs", "nftables"].includes(change.to);
  if (isOn("lb_enable") && emptiesIpvs) {
    context.diagnostics.refuse({
      path: modePath,
      value: change.to,
      reason: `kube-vip (${name}) balances the API servers with IPVS, and this change would delete its virtual server.`,
      remedy: "Turn its lb_enable off first. The API's address then stays on one control plane at a time.",
    });
  } else if (isOn("svc_enable") && isOn("vip_arp")) checkArp(`kube-vip (${name})`, change, context);
  else context.diagnostics.announce(`kube-proxy: kube-vip (${name}) needs no change.`);
};

const checkKeepalived: Check = ({ name }, _change, { diagnostics }) => {
  diagnostics.announce(
    `kube-proxy: keepalived (${name}) needs no change if it only holds addresses. Before any pod stops, the run ` +
      "refuses a node on which this change would delete a virtual_server of it.",
  );
};

/** By the image's name, which mirrors keep and charts do not change. */
const checks: readonly (readonly [RegExp, Check])[] = [
  [/dns-node-cache|node-?local-?dns/, checkDnsCache],
  [/metallb[/-]speaker/, ({ name }, change, context) => checkArp(`MetalLB (${name})`, change, context)],
  [/(^|[/-])kube-vip(-iptables)?$/, checkKubeVip],
  [/keepalived/, checkKeepalived],
];

function neighboursIn({ daemonSets, staticPods }: Facts): Neighbour[] {
  const described = (name: string, pod: V1PodSpec | undefined): Neighbour[] =>
    (pod?.containers ?? []).map((container) => ({ name, container }));
  // A static pod is named after its node, and all nodes have the same manifest as a rule.
  const manifestOf = ({ metadata, spec }: V1Pod): string =>
    metadata?.name?.replace(`-${spec?.nodeName ?? ""}`, "") ?? "";
  const all = [
    ...daemonSets.flatMap((each) => described(`DaemonSet ${qualifiedName(each)}`, each.spec?.template.spec)),
    ...staticPods.flatMap((pod) => described(`static pod ${manifestOf(pod)}`, pod.spec)),
  ];
  const key = ({ name, container }: Neighbour): string => `${name} ${container.name}`;
  return [...new Map(all.map((neighbour) => [key(neighbour), neighbour])).values()];
}

/** Says what each neighbour needs, and refuses a change of mode that would break one. */
export function checkNeighbours(change: ModeOutlook, context: PlanContext): void {
  for (const neighbour of neighboursIn(context.facts)) {
    const { path } = parseReference(neighbour.container.image ?? "");
    checks.find(([image]) => image.test(path))?.[1](neighbour, change, context);
  }
}
