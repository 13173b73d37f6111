// `--layout kubespray`: workers as Kubespray's node role leaves them before their join, in a cluster that it has hardened.
import { mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gte } from "semver";
import { stringify } from "yaml";
import { imageNames } from "./build/images";
import { on } from "./machine";
import { waitUntil } from "./process";
import { controlPlane, controlPlanesOf, type LabNode, type Shape } from "./topology";

/** The sections of a stack for such a cluster, as `weft import` would write them: the workers have a balancer already. */
export const kubespraySettings = {
  cluster: { context: "weft-lab", apiEndpoint: "local", localBalancer: { managed: false } },
};

const kube = "/etc/kubernetes";
const certificates = `${kube}/ssl`;

/** The unit reads none of kubeadm's files. Before the join it fails every ten seconds, so on a guest it waits. */
function kubeletUnit(isGuest: boolean) {
  const credentials = ["bootstrap-kubelet.conf", "kubelet.conf"];
  return [
    "[Unit]",
    "Description=Kubernetes node agent, with the flags and the config of its installer",
    "Requires=shield-sysctls.service",
    "Wants=containerd.service",
    "After=shield-sysctls.service containerd.service",
    ...(isGuest ? credentials.map((file) => `ConditionPathExists=|${kube}/${file}`) : []),
    "[Service]",
    `EnvironmentFile=-${kube}/kubelet.env`,
    "ExecStart=/usr/local/bin/kubelet \\\n\t$KUBELET_ADDRESS \\\n\t$KUBELET_HOSTNAME \\\n\t$KUBELET_ARGS",
    "Restart=always",
    "RestartSec=10s",
    "[Install]",
    "WantedBy=multi-user.target\n",
  ].join("\n");
}

function kubeletEnvironment(node: LabNode, { dualStack }: Shape) {
  const flags = [
    `--kubeconfig=${kube}/kubelet.conf`,
    `--bootstrap-kubeconfig=${kube}/bootstrap-kubelet.conf`,
    `--config=${kube}/kubelet-config.yaml`,
    "--node-labels=example.com/layout=kubespray",
  ];
  return [
    `KUBELET_ADDRESS="--node-ip=${node.address}${dualStack ? `,${node.address6}` : ""}"`,
    `KUBELET_HOSTNAME="--hostname-override=${node.name}"`,
    `KUBELET_ARGS="${flags.join(" \\\n")}"\n`,
  ].join("\n");
}

const kubeletConfig = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  authentication: { x509: { clientCAFile: `${certificates}/ca.crt` } },
  staticPodPath: `${kube}/manifests`,
  clusterDomain: "cluster.local",
  clusterDNS: ["10.96.0.10"],
  rotateCertificates: true,
  protectKernelDefaults: true,
  // The rest is what any kubelet of the lab needs: see kubeadm-config.ts.
  cgroupDriver: "cgroupfs",
  failSwapOn: false,
  imageGCHighThresholdPercent: 100,
  evictionHard: { "nodefs.available": "0%", "imagefs.available": "0%" },
};

/** The static pod has the name of Kubespray's nginx, but runs HAProxy, since the lab has no nginx. */
const balancerPod = {
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "nginx-proxy", namespace: "kube-system", labels: { "k8s-app": "kube-nginx" } },
  spec: {
    hostNetwork: true,
    priorityClassName: "system-node-critical",
    terminationGracePeriodSeconds: 1,
    containers: [
      {
        name: "nginx-proxy",
        image: imageNames.haproxy,
        command: ["haproxy", "-W", "-db", "-f", "/etc/nginx/balancer.cfg"],
        volumeMounts: [{ name: "config", mountPath: "/etc/nginx", readOnly: true }],
      },
    ],
    volumes: [{ name: "config", hostPath: { path: "/etc/nginx" } }],
  },
};

function balancerConfig(shape: Shape) {
  return [
    ...["global", "  maxconn 1000"],
    ...["listen api", "  bind 127.0.0.1:6443", "  timeout connect 5s", "  timeout client 1h", "  timeout server 1h"],
    ...controlPlanesOf(shape).map(({ name, address }) => `  server ${name} ${address}:6443 check`),
    "",
  ].join("\n");
}

/** @param root The file system of a worker that has not booted. */
export function layOutHost(node: LabNode, root: string, shape: Shape) {
  const files = {
    "/etc/systemd/system/kubelet.service": kubeletUnit(shape.guests.includes(node.name)),
    [`${kube}/kubelet.env`]: kubeletEnvironment(node, shape),
    [`${kube}/kubelet-config.yaml`]: stringify(kubeletConfig),
    [`${kube}/manifests/nginx-proxy.yml`]: stringify(balancerPod),
    "/etc/nginx/balancer.cfg": balancerConfig(shape),
    // Only a guest loads modules. flanneld does not start without this one.
    "/etc/modules-load.d/bridge.conf": "br_netfilter\n",
  };
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), text);
  }
  mkdirSync(join(root, certificates));
  symlinkSync(certificates, join(root, kube, "pki"));
  for (const name of ["kubeadm", "kubelet"]) renameSync(join(root, "usr/bin", name), join(root, "usr/local/bin", name));
}

const kubectl = `kubectl --kubeconfig ${kube}/admin.conf --namespace kube-system`;

const editConfigMap = (name: string, edit: string) =>
  `${kubectl} get configmap ${name} --output yaml | sed '${edit}' | ${kubectl} replace --filename -`;

/** Moves the certificates' folder, points kube-proxy at each node's balancer, and closes cluster-info to strangers. */
export async function layOutCluster(shape: Shape) {
  await Promise.all(controlPlanesOf(shape).map((node) => on(node, `ln -s pki ${certificates}`)));
  const release = shape.kubernetes.replace(/\.\d+$/, "");
  const kubeletConfigMap = gte(shape.kubernetes, "1.24.0") ? "kubelet-config" : `kubelet-config-${release}`;
  const commands = [
    editConfigMap(kubeletConfigMap, `s|${kube}/pki|${certificates}|`),
    editConfigMap("kubeadm-config", `s|certificatesDir: .*|certificatesDir: ${certificates}|`),
    `${kubectl} --namespace kube-public delete rolebinding kubeadm:bootstrap-signer-clusterinfo`,
  ];
  await on(controlPlane, commands.join(" && "));
  if (!shape.kubeProxy) return;

  // A kube-proxy exits when its ConfigMap changes, and that must not happen in the middle of a scenario.
  const pods = "pods --selector k8s-app=kube-proxy";
  const pointed = editConfigMap("kube-proxy", "s|server: https://.*|server: https://127.0.0.1:6443|");
  const deleted = await on(controlPlane, `${pointed} >/dev/null && ${kubectl} delete ${pods} --output name`);
  const running = `${kubectl} get ${pods} --field-selector status.phase=Running --output name`;
  const count = (names: string) => names.match(/^pod\//gm)?.length ?? 0;
  await waitUntil("kube-proxy to restart", async () => count(await on(controlPlane, running)) >= count(deleted));
}
