import { setTimeout as sleep } from "node:timers/promises";
import { on } from "../../lab/machine";
import { waitUntil } from "../../lab/process";
import { get, kubectl } from "../harness";
import { w2 } from "../rollout/agents";

export interface ReportedFault {
  name: string;
  /** The URL of the public report. */
  report: string;
  plugin: "flannel" | "calico" | "cilium";
  /** The root cause as staged, which can differ in detail from the report's. */
  cause: string;
  stage: () => Promise<unknown>;
  fix: () => Promise<unknown>;
}

const onW2 = (...lines: string[]) => on(w2, ["set -e", ...lines].join("\n"));

/** Where a fault keeps what its fix needs, on w2. */
const saved = "/run/reported-fault";
const kubeletConfig = "/var/lib/kubelet/config.yaml";
const calicoKubeconfig = "/etc/cni/net.d/calico-kubeconfig";
const leakedId = "dead".repeat(16);
let corefile = "";

/** The first three octets of a node's /24 of pod addresses. */
const podPrefix = async (node: string): Promise<string> =>
  (await get(`node ${node}`)).spec.podCIDR.replace(/\.0\/24$/, "");

/** The kernel drops a link's neighbours when its address changes, so this puts them back. */
const setTunnelMac = (mac: string) =>
  onW2(
    "neighbours=$(ip -4 neigh show dev flannel.1 nud permanent)",
    `ip link set flannel.1 address ${mac}`,
    'echo "$neighbours" | while read -r peer _ mac _; do',
    '  ip neigh replace "$peer" lladdr "$mac" dev flannel.1 nud permanent',
    "done",
  );

async function reservationsFolder() {
  const config = await onW2('cat "$(ls /etc/cni/net.d/*.conflist | head -n 1)"');
  return `/var/lib/cni/networks/${JSON.parse(config).name}`;
}

async function restartKubelet() {
  await onW2("systemctl restart kubelet");
  await waitUntil("w2's kubelet", () =>
    kubectl("get --raw /api/v1/nodes/w2/proxy/healthz").then(
      () => true,
      () => false,
    ),
  );
  await kubectl("wait node/w2 --for condition=Ready --timeout 90s");
}

const deleteDnsPods = () => kubectl("delete pods --namespace kube-system --selector k8s-app=kube-dns");

async function restartDns() {
  await deleteDnsPods();
  await kubectl("rollout status deployment/coredns --namespace kube-system --timeout 120s");
  // kube-proxy needs a moment to take up the new endpoints.
  await sleep(3000);
}

/** Returns the Corefile as it was. */
async function editCorefile(edit: (text: string) => string) {
  const configMap = await get("configmap coredns --namespace kube-system");
  const before: string = configMap.data.Corefile;
  await kubectl("replace --filename -", { ...configMap, data: { ...configMap.data, Corefile: edit(before) } });
  return before;
}

export const reportedFaults: ReportedFault[] = [
  {
    name: "tunnel MAC address changed",
    report: "https://github.com/flannel-io/flannel/issues/1155",
    plugin: "flannel",
    cause: "flannel.1 on w2 has another MAC address than the one flanneld published and the other nodes send to.",
    stage: async () => {
      await onW2(`cat /sys/class/net/flannel.1/address >${saved}`);
      await setTunnelMac("02:5a:17:c3:40:9e");
    },
    fix: async () => {
      await setTunnelMac(`"$(cat ${saved})"`);
      await onW2(`rm ${saved}`);
    },
  },
  {
    name: "routes to other nodes lost",
    report: "https://github.com/flannel-io/flannel/issues/1070",
    plugin: "flannel",
    cause: "w2 has lost its routes to the other nodes' pod ranges, and flanneld does not add them again.",
    stage: () => onW2(`ip -4 route show dev flannel.1 >${saved}`, "ip -4 route flush dev flannel.1"),
    fix: () => onW2(`while read -r route; do ip route replace $route dev flannel.1; done <${saved}`, `rm ${saved}`),
  },
  {
    name: "stale route over the node's own pod range",
    report: "https://github.com/flannel-io/flannel/issues/2554",
    plugin: "flannel",
    cause: "A leftover route on w2 sends w2's own pod range into flannel.1 and wins over the route to cni0.",
    stage: async () => onW2(`ip route prepend ${await podPrefix("w2")}.0/24 dev flannel.1`),
    fix: async () => onW2(`ip route del ${await podPrefix("w2")}.0/24 dev flannel.1`),
  },
  {
    name: "leaked address reservations",
    report: "https://github.com/flannel-io/flannel/issues/1416",
    plugin: "flannel",
    cause: "host-local on w2 has reserved every free pod address for a container that no longer exists.",
    stage: async () => {
      const folder = await reservationsFolder();
      // The pods of an earlier check give their addresses back after they have left the API.
      await sleep(10_000);
      await onW2(
        `mkdir -p ${folder}`,
        "for host in $(seq 2 254); do",
        `  file=${folder}/${await podPrefix("w2")}.$host`,
        `  [ -e "$file" ] || printf '${leakedId}\\r\\neth0' >"$file"`,
        "done",
      );
    },
    fix: async () => onW2(`grep -rl ${leakedId} ${await reservationsFolder()} | xargs -r rm`),
  },
  {
    name: "portmap binary missing",
    report: "https://github.com/flannel-io/flannel/issues/1278",
    plugin: "flannel",
    cause: "The CNI configuration on w2 chains portmap, which is not in /opt/cni/bin.",
    stage: () => onW2("mv /opt/cni/bin/portmap /var/tmp/portmap"),
    fix: () => onW2("mv /var/tmp/portmap /opt/cni/bin/portmap"),
  },
  {
    name: "bridged traffic skips iptables",
    report: "https://github.com/kubernetes/kubeadm/issues/99",
    plugin: "flannel",
    cause: "bridge-nf-call-iptables is 0 on w2, so a Service's replies from a pod on the same node are not translated.",
    stage: () => onW2("echo 0 >/proc/sys/net/bridge/bridge-nf-call-iptables"),
    fix: () => onW2("echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables"),
  },
  {
    name: "kubelet hands out a wrong DNS address",
    report: "https://github.com/kubernetes/kubeadm/issues/282",
    plugin: "flannel",
    cause: "clusterDNS of w2's kubelet is 10.96.0.53, which is not the address of the kube-dns Service.",
    stage: async () => {
      await onW2(
        `cp ${kubeletConfig} ${saved}`,
        `sed -i '/^clusterDNS:/{n;s/- .*/- 10.96.0.53/}' ${kubeletConfig}`,
        `grep -qF 10.96.0.53 ${kubeletConfig}`,
      );
      await restartKubelet();
    },
    fix: async () => {
      await onW2(`cat ${saved} >${kubeletConfig}`, `rm ${saved}`);
      await restartKubelet();
    },
  },
  {
    name: "CoreDNS forwards to itself",
    report: "https://github.com/kubernetes/kubeadm/issues/1162",
    plugin: "flannel",
    cause: "CoreDNS's upstream is the loopback address 127.0.0.53, so every replica detects a loop and exits.",
    stage: async () => {
      corefile = await editCorefile(() => ".:53 {\n  loop\n  forward . 127.0.0.53\n}\n");
      await deleteDnsPods();
      await waitUntil("CoreDNS to crash", async () => {
        const { items } = await get("pods --namespace kube-system --selector k8s-app=kube-dns");
        return items.length > 0 && items.every(({ status }: any) => status.containerStatuses?.[0]?.restartCount > 0);
      });
    },
    fix: async () => {
      await editCorefile(() => corefile);
      await restartDns();
    },
  },
  {
    name: "host network overlaps the pod range",
    report: "https://github.com/cilium/cilium/issues/42383",
    plugin: "flannel",
    cause: "A second interface of w2, lan1, is on subnets inside w1's pod range, and its routes win over the tunnel's.",
    stage: async () => {
      const prefix = await podPrefix("w1");
      await onW2(
        "ip link add lan1 type bridge",
        `ip address add ${prefix}.126/25 dev lan1`,
        `ip address add ${prefix}.254/25 dev lan1`,
        "ip link set lan1 up",
      );
    },
    fix: () => onW2("ip link del lan1"),
  },
  {
    name: "CNI plugin's token no longer valid",
    report: "https://github.com/projectcalico/calico/issues/8777",
    plugin: "calico",
    cause: "The API server refuses the token in calico-kubeconfig on w2, so the CNI plugin cannot set up pods there.",
    stage: () =>
      onW2(
        `cp -p ${calicoKubeconfig} ${saved}`,
        `sed -i 's/token: .*/token: out-of-date/' ${calicoKubeconfig}`,
        `grep -q out-of-date ${calicoKubeconfig}`,
      ),
    fix: () => onW2(`cat ${saved} >${calicoKubeconfig}`, `rm ${saved}`),
  },
  {
    name: "no default route for proxy ARP",
    report: "https://github.com/projectcalico/calico/issues/3270",
    plugin: "calico",
    cause: "w2 has no default route, so it does not answer its pods' ARP requests for their gateway.",
    // The route for Services keeps the API in reach of the node's own agents.
    stage: () =>
      onW2(
        `ip -4 route show default | cut -d ' ' -f 2- >${saved}`,
        `test -s ${saved}`,
        `ip route add 10.96.0.0/12 $(cat ${saved})`,
        "ip route del default",
      ),
    fix: () => onW2(`ip route replace default $(cat ${saved})`, "ip route del 10.96.0.0/12", `rm ${saved}`),
  },
  {
    name: "IP forwarding turned off",
    report: "https://github.com/projectcalico/cni-plugin/issues/283",
    plugin: "calico",
    cause: "net.ipv4.ip_forward is 0 on w2, so it does not pass traffic from other nodes on to its pods.",
    stage: () => onW2("echo 0 >/proc/sys/net/ipv4/ip_forward"),
    fix: () => onW2("echo 1 >/proc/sys/net/ipv4/ip_forward"),
  },
  {
    name: "reverse path filter on pod interfaces",
    report: "https://github.com/cilium/cilium/issues/10645",
    plugin: "cilium",
    cause: "Every lxc interface on w2 gets a strict rp_filter, which drops what pods send through the host's stack.",
    // The loop stands in for udev, which applies the host's sysctl files to each new interface.
    stage: () =>
      onW2(
        `cat >${saved} <<'END'`,
        "while sleep 0.1; do",
        '  for file in /proc/sys/net/ipv4/conf/lxc*/rp_filter; do echo 1 >"$file"; done 2>/dev/null',
        "done",
        "END",
        `systemd-run --collect --unit interface-defaults /bin/sh ${saved}`,
      ),
    fix: () =>
      onW2(
        "systemctl stop interface-defaults",
        'for file in /proc/sys/net/ipv4/conf/lxc*/rp_filter; do echo 0 >"$file" || true; done',
        `rm ${saved}`,
      ),
  },
  {
    name: "deny rule for one port denies all egress",
    report: "https://github.com/cilium/cilium/issues/14992",
    plugin: "cilium",
    cause: "A CiliumClusterwideNetworkPolicy that only denies one port puts every pod's egress into default deny.",
    stage: async () => {
      await kubectl("create --filename -", {
        apiVersion: "cilium.io/v2",
        kind: "CiliumClusterwideNetworkPolicy",
        metadata: { name: "no-smtp" },
        spec: { endpointSelector: {}, egressDeny: [{ toPorts: [{ ports: [{ port: "25", protocol: "TCP" }] }] }] },
      });
      await sleep(3000);
    },
    fix: async () => {
      await kubectl("delete ciliumclusterwidenetworkpolicy no-smtp");
      // CoreDNS was cut off from the API too, and would be slow to reconnect.
      await restartDns();
    },
  },
];
