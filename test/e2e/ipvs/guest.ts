// Worker w1 as a guest: the settings that its speed needs, its join, and what each mode has left in its kernel.
import { expect } from "vitest";
import { on } from "../../lab/machine";
import { waitUntil } from "../../lab/process";
import { everyPodIsReady } from "../adoption/scenario";
import { failed, kubectl, names, preview } from "../harness";
import { cp1, w1 } from "../rollout/agents";

/** Without KVM a guest is some twenty times slower than the machine. */
export const slowly = { timeout: 20 * 60_000 };
export const patientJoin = { timeout: "15m", kubeletArgs: { "housekeeping-interval": "10m" } };
export const patientRollout = { nodeTimeout: "10m", probe: { timeout: "120s" } };

/** Kubespray joins at the first control plane, and then points the kubelet at the node's own balancer. */
export async function joinAsKubespray() {
  const token = (await on(cp1, "kubeadm token create")).trim();
  const input = await kubectl(
    "get configmap cluster-info --namespace kube-public --output jsonpath={.data.kubeconfig}",
  );
  const script = [
    "cat >/run/discovery",
    `kubeadm join --discovery-file /run/discovery --tls-bootstrap-token ${token} --ignore-preflight-errors all`,
    "sed -i 's|server: .*|server: https://localhost:6443|' /etc/kubernetes/kubelet.conf",
    "systemctl restart kubelet",
  ];
  await on(w1, script.join(" && "), { input });
}

export async function awaitGuestPods() {
  const hasPods = async () => (await names("pods --all-namespaces --field-selector spec.nodeName=w1")).length >= 3;
  await waitUntil("the guest's pods", async () => (await hasPods()) && everyPodIsReady(), 600);
}

const signs = {
  ipvs: /kube-ipvs0|^(TCP|UDP) .*|^KUBE-.*|KUBE-(NODE-PORT|LOAD-BALANCER|IPVS|SOURCE-RANGES)\S*|kube-proxy firewall rules/gm,
  iptables: /KUBE-(SVC-|SEP-|EXT-|EXTERNAL-SERVICES|NODEPORTS|PROXY-CANARY)\S*|kubernetes load balancer firewall/g,
  nftables: /^table ip6? kube-proxy$/gm,
  shared: /KUBE-(SERVICES|POSTROUTING|MARK-MASQ|FORWARD|PROXY-FIREWALL)/g,
};

/** The kernel must have the rules of this mode, and nothing of another. */
export async function expectOnly(mode: "ipvs" | "iptables" | "nftables" | "none") {
  const kernel = await on(
    w1,
    "ip -brief link; cat /proc/net/ip_vs; ipset list -name; iptables-save; ip6tables-save; nft list tables",
  );
  const own = ["ipvs", "iptables"].includes(mode) ? [mode, "shared"] : mode === "none" ? [] : [mode];
  const found = Object.entries(signs).flatMap(([kind, sign]) => (kernel.match(sign) ? [kind] : []));
  expect(found, kernel).toEqual(own);
  return kernel;
}

/** The stack with the loss of open connections accepted, as the preview's refusal offers. */
export async function acceptingLoss(stack: Record<string, any>) {
  const [, change] = /acceptLoss\["(.*)"\]' connection/.exec(failed(await preview(stack))) ?? [];
  return { ...stack, rollout: { ...stack.rollout, acceptLoss: { [change!]: ["connection"] } } };
}
