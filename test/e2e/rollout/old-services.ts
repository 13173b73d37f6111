// The services that do an agent's job before a handover.
import { join } from "node:path";
import { tools } from "../../lab/build/conda";
import { on } from "../../lab/machine";
import { controlPlane, type LabNode } from "../../lab/topology";
import { kubectl } from "../harness";

export async function kubeconfigOf(namespace: string, account: string) {
  const token = (await kubectl(`create token ${account} --namespace ${namespace}`)).trim();
  const cluster = {
    server: `https://${controlPlane.address}:6443`,
    "certificate-authority": "/etc/kubernetes/pki/ca.crt",
  };
  const [name, context] = ["lab", { cluster: "lab", user: "lab" }];
  return JSON.stringify({
    "current-context": name,
    contexts: [{ name, context }],
    clusters: [{ name, cluster }],
    users: [{ name, user: { token } }],
  });
}

const unit = `[Service]
ExecStart=/usr/local/bin/kube-proxy --kubeconfig /etc/kube-proxy.conf --cluster-cidr 10.244.0.0/16 --conntrack-max-per-core 0
Restart=always
[Install]
WantedBy=multi-user.target
`;

export async function runProxyAsUnit(nodes: LabNode[]) {
  const kubeconfig = await kubeconfigOf("kube-system", "kube-proxy");
  const startOn = async (node: LabNode) => {
    await on(node, "install /dev/stdin /usr/local/bin/kube-proxy", {
      inputFile: join(tools.directory, "bin/kube-proxy"),
    });
    await on(node, "cat >/etc/kube-proxy.conf", { input: kubeconfig });
    await on(node, "cat >/etc/systemd/system/kube-proxy.service && systemctl enable --now kube-proxy", { input: unit });
  };
  await Promise.all(nodes.map(startOn));
}

export const unitOn = async (node: LabNode) =>
  (await on(node, "systemctl is-enabled kube-proxy; systemctl is-active kube-proxy || true")).split(/\s+/, 2).join(" ");
