import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse, stringify } from "yaml";
import { on } from "./machine";
import { home } from "./paths";
import { controlPlane, type Shape } from "./topology";
import { versions } from "./versions";

export const kubeconfigFile = join(home, ".kube/config");

/** Stack `dev` names this context, so that it cannot reach anyone's real cluster by accident. */
const context = "weft-lab";

const etcdUrl = `https://${controlPlane.address}:2379`;
const kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf --namespace kube-system";
const pki = "/etc/kubernetes/pki";

function kubeadmConfig({ dualStack, kubeProxy, ca }: Shape, etcd: object): string {
  const apiVersion = "kubeadm.k8s.io/v1beta4";
  const both = (v4: string, v6: string) => (dualStack ? `${v4},${v6}` : v4);
  const documents = [
    {
      apiVersion,
      kind: "InitConfiguration",
      localAPIEndpoint: { advertiseAddress: controlPlane.address },
      nodeRegistration: {
        imagePullPolicy: "Never",
        kubeletExtraArgs: [{ name: "node-ip", value: both(controlPlane.address, controlPlane.address6) }],
        // The kernel's configuration is not readable here, and Debian's etcd is older than kubeadm likes.
        ignorePreflightErrors: ["SystemVerification", "ExternalEtcdVersion", "NumCPU"],
      },
    },
    {
      apiVersion,
      kind: "ClusterConfiguration",
      kubernetesVersion: `v${versions.kubernetes}`,
      encryptionAlgorithm: ca === "rsa" ? "RSA-2048" : "ECDSA-P256",
      networking: {
        podSubnet: both("10.244.0.0/16", "fd00:244::/56"),
        serviceSubnet: both("10.96.0.0/16", "fd00:96::/112"),
      },
      controllerManager: { extraArgs: [{ name: "leader-elect", value: "false" }] },
      scheduler: { extraArgs: [{ name: "leader-elect", value: "false" }] },
      dns: { imageTag: `v${versions.coredns}` },
      proxy: { disabled: !kubeProxy },
      etcd,
    },
    {
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      cgroupDriver: "cgroupfs",
      failSwapOn: false,
      // The nodes see the machine's disk. An image that was collected could never be pulled again.
      imageGCHighThresholdPercent: 100,
      evictionHard: { "nodefs.available": "0%", "imagefs.available": "0%" },
    },
    // The size of the connection table belongs to the machine.
    { apiVersion: "kubeproxy.config.k8s.io/v1alpha1", kind: "KubeProxyConfiguration", conntrack: { maxPerCore: 0 } },
  ];
  return documents.map((document) => stringify(document)).join("---\n");
}

async function startEtcd(shape: Shape) {
  // kubeadm issues etcd's certificates only while it believes that it will run etcd itself.
  const certificates = ["etcd-ca", "etcd-server", "apiserver-etcd-client"];
  const script = [
    "cat >/run/etcd-certs.yaml",
    ...certificates.map((name) => `kubeadm init phase certs ${name} --config /run/etcd-certs.yaml`),
    `printf 'ETCD_%s_CLIENT_URLS=${etcdUrl}\\n' LISTEN ADVERTISE >/etc/default/etcd`,
    "systemctl enable --now etcd",
  ];
  await on(controlPlane, script.join(" && "), { input: kubeadmConfig(shape, { local: {} }) });
}

/** kubeadm's Corefile uses directives that the lab's older CoreDNS rejects. */
const corefile = `.:53 {
  errors
  health
  ready
  kubernetes cluster.local in-addr.arpa ip6.arpa
  forward . /etc/resolv.conf
}
`;

async function fetchKubeconfig() {
  const config = parse(await on(controlPlane, "cat /etc/kubernetes/admin.conf")) as { contexts: object[] };
  const contexts = config.contexts.map((entry) => ({ ...entry, name: context }));
  mkdirSync(dirname(kubeconfigFile), { recursive: true });
  writeFileSync(kubeconfigFile, stringify({ ...config, contexts, "current-context": context }), { mode: 0o600 });
}

/** Leaves what `kubeadm init` leaves: one NotReady node, kube-proxy, and CoreDNS waiting for a network. */
export async function initControlPlane(shape: Shape) {
  await startEtcd(shape);
  const external = {
    endpoints: [etcdUrl],
    caFile: `${pki}/etcd/ca.crt`,
    certFile: `${pki}/apiserver-etcd-client.crt`,
    keyFile: `${pki}/apiserver-etcd-client.key`,
  };
  await on(controlPlane, "cat >/etc/kubeadm.yaml && kubeadm init --config /etc/kubeadm.yaml", {
    input: kubeadmConfig(shape, { external }),
  });
  const patch = `${kubectl} patch configmap coredns --patch-file /dev/stdin`;
  await Promise.all([
    on(controlPlane, patch, { input: JSON.stringify({ data: { Corefile: corefile } }) }),
    fetchKubeconfig(),
  ]);
  // kubeadm returns while the controllers are still starting.
  await on(controlPlane, `${kubectl} wait --timeout 90s --for 'jsonpath={.spec.podCIDR}' node/${controlPlane.name}`);
  if (shape.kubeProxy) {
    await on(
      controlPlane,
      `${kubectl} wait --timeout 90s --for 'jsonpath={.status.numberReady}=1' daemonset/kube-proxy`,
    );
  }
}
