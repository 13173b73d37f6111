import { agentOf, liveAgent } from "../../cluster/state/agents";
import { qualifiedName } from "../../cluster/state/daemon-set";
import { isControlPlane, namesOf } from "../../cluster/state/nodes";
import { listOf } from "../../cluster/wording";
import { settingPath } from "../core/config/diagnostics";
import { stayingNodes } from "../core/plan/context";
import { liveStateIn, type ContivContext } from "./inspect";
import { places, pluginName, ports } from "./names";
import { allOf, keyOf, type Networks } from "./networks";
import type { ContivSettings } from "./settings";

function warnOfLegacy(context: ContivContext): void {
  const { diagnostics, etcd } = context;
  diagnostics.warn(
    "Contiv is legacy: its last release is from 2018, upstream stopped in 2019, and it gets no security fixes. " +
      "It enforces no NetworkPolicy on any Kubernetes that Weft supports.",
  );
  diagnostics.warn(
    `Contiv is open to whoever reaches a control plane. netmaster asks for no login on port ${ports.netmaster}: let only the nodes in. ` +
      `The auth proxy on port ${ports.authProxy} has users admin and ops, with their names as passwords until you change them.`,
  );
  if (etcd && !etcd.files) {
    diagnostics.warn("Contiv's data reaches etcd in clear text. Weft can use https endpoints too.");
  }
  const others = stayingNodes(context).filter(
    ({ containerRuntime = "docker:" }) => !containerRuntime.startsWith("docker:"),
  );
  if (others.length > 0) {
    diagnostics.warn(
      `Contiv as released finds a pod's network only where Docker puts it, under /proc. These have another runtime: ${listOf(namesOf(others))}.`,
    );
  }
}

function checkPrerequisites(context: ContivContext): void {
  const { facts, diagnostics, etcd } = context;
  const subject = { path: settingPath("network", "plugin"), value: pluginName };
  const own = [places.netmaster, places.ovs, places.etcdProxy].map((metadata) => qualifiedName({ metadata }));
  for (const other of facts.daemonSets.filter((each) => own.includes(qualifiedName(each)) && !agentOf(each))) {
    diagnostics.refuse({
      ...subject,
      reason: `DaemonSet ${qualifiedName(other)} is there, and not from Weft.`,
      remedy: "Delete it if it is a leftover. To leave Contiv to its owner, use `plugin: external`.",
    });
  }
  if (!facts.nodes.some(isControlPlane)) {
    diagnostics.refuse({
      ...subject,
      reason: "netmaster runs on the control planes, and no Node is one.",
      remedy: "Label one with node-role.kubernetes.io/control-plane.",
    });
  }
  if (!etcd) {
    diagnostics.refuse({
      ...subject,
      reason: "Contiv keeps its data in etcd, and nothing says where that is.",
      remedy: "Set weft:etcd.endpoints to an etcd that serves the v2 API: 3.5 or older, with --enable-v2.",
    });
  } else if (etcd.prefix !== undefined) {
    const path = settingPath("etcd", "prefix");
    diagnostics.refuse({ path, value: etcd.prefix, reason: "Contiv's is always /contiv.io.", remedy: "Leave it out." });
  }
}

function checkVlans({ uplinks }: ContivSettings, networks: Networks, { diagnostics }: ContivContext): void {
  const vlans = allOf(networks).filter(({ encap }) => encap === "vlan");
  if (vlans.length > 0 && !uplinks) {
    diagnostics.refuse({
      path: settingPath("network", "uplinks"),
      reason: `It is not set, and these are VLANs: ${listOf(vlans.map(keyOf))}.`,
      remedy: "Name the interface that carries them on every node.",
    });
  }
  for (const network of vlans) {
    const first = vlans.find(({ pktTag }) => pktTag === network.pktTag);
    if (!first || first === network) continue;
    diagnostics.refuse({
      path: network.path,
      reason: `${keyOf(first)} is the same VLAN.`,
      remedy: "Give each its own.",
    });
  }
}

function checkMode({ forwardingMode: mode, vlan }: ContivSettings, { inspected, diagnostics }: ContivContext): void {
  const subject = { path: settingPath("network", "forwardingMode"), value: mode };
  if (mode === "bridge" && vlan === undefined) {
    diagnostics.refuse({
      ...subject,
      reason: "Contiv 1.2.1 bridges only VLANs, and does not start in this mode with VXLAN.",
      remedy: "Use routing. Or set `vlan` and `uplinks` beside it.",
    });
  }
  const liveState = liveStateIn(inspected);
  if (liveState && liveState.mode !== mode && liveState.networks.length > 0) {
    diagnostics.refuse({
      ...subject,
      reason: `Contiv is in mode ${liveState.mode}, and changes that only while it has no network. It has ${listOf(liveState.networks.map(keyOf).sort())}.`,
      remedy: `Set it back to ${liveState.mode}. Or, if the cluster can take an outage, stop every pod and remove those with \`netctl net rm\`.`,
    });
  }
}

function warnOfOtherEtcd({ facts, etcd, diagnostics }: ContivContext): void {
  const before = liveAgent(facts, places.etcdProxy.name)?.settings.etcdEndpoints?.split(" and ");
  if (!before || !etcd || etcd.endpoints.some((endpoint) => before.includes(endpoint))) return;
  diagnostics.warn(
    "All of weft:etcd.endpoints change. They must lead to the same etcd: Weft does not move Contiv's data.",
  );
}

export function checkContiv(settings: ContivSettings, networks: Networks, context: ContivContext): void {
  warnOfLegacy(context);
  checkPrerequisites(context);
  checkMode(settings, context);
  checkVlans(settings, networks, context);
  warnOfOtherEtcd(context);
}
