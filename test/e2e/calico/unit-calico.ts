// A real Calico that systemd runs, installed without Weft: on etcd with BGP, or on the Kubernetes datastore with VXLAN.
import { crdsFromTable } from "../../../components/calico/crds";
import { on } from "../../lab/machine";
import type { LabNode } from "../../lab/topology";
import { versions } from "../../lab/versions";
import { kubectl } from "../harness";
import { cp1, endpoints, inSystem, onEach, w1, w2 } from "./cluster";
import { copyCertificates, oldEtcdFiles, oldNameOf, startPolicyController, startUnit } from "./old-service";

const version = versions.olderCalico;
const { caCert, clientCert, clientKey } = oldEtcdFiles;
const etcd = {
  DATASTORE_TYPE: "etcdv3",
  ETCD_ENDPOINTS: endpoints[0],
  ETCD_CA_CERT_FILE: caCert,
  ETCD_CERT_FILE: clientCert,
  ETCD_KEY_FILE: clientKey,
};
const kubeconfig = "/etc/calico/certs/kubeconfig";
const api = { DATASTORE_TYPE: "kubernetes", KUBECONFIG: kubeconfig };
const ctr = "/usr/bin/ctr --namespace k8s.io";
const bind = (folder: string, inside = folder) => `--mount type=bind,src=${folder},dst=${inside},options=rbind:rw`;

async function installOldCalico(node: LabNode, onEtcd: boolean) {
  const [datastore, nodename] = onEtcd ? [etcd, oldNameOf(node)] : [api, node.name];
  await copyCertificates(node);
  await on(node, `cat >${kubeconfig}`, { input: await on(cp1, "cat /etc/kubernetes/admin.conf") });
  await on(
    node,
    `mkdir -p /var/run/calico /var/lib/calico /etc/cni/net.d
    ${ctr} run --rm ${bind("/opt/cni/bin", "/out")} quay.io/calico/cni:${version} copy cp calico calico-ipam /out`,
  );
  const plugin = {
    name: "k8s-pod-network",
    cniVersion: "0.3.1",
    type: "calico",
    nodename,
    ...Object.fromEntries(Object.entries(datastore).map(([name, value]) => [name.toLowerCase(), value])),
    ipam: { type: "calico-ipam" },
    policy: { type: "k8s" },
    kubernetes: { kubeconfig },
  };
  await on(node, "cat >/etc/cni/net.d/10-calico.conf", { input: JSON.stringify(plugin) });
  const variables = {
    ...datastore,
    NODENAME: nodename,
    IP: node.address,
    CALICO_IPV4POOL_CIDR: "10.244.0.0/16",
    CALICO_IPV4POOL_IPIP: "Never",
    ...(!onEtcd && { CALICO_IPV4POOL_VXLAN: "Always", CALICO_NETWORKING_BACKEND: "vxlan" }),
    CALICO_MANAGE_CNI: "false",
    CALICO_DISABLE_FILE_LOGGING: "true",
    FELIX_DEFAULTENDPOINTTOHOSTACTION: "ACCEPT",
    FELIX_IPV6SUPPORT: "false",
  };
  const flags = [
    ...Object.entries(variables).map(([name, value]) => `--env ${name}=${value}`),
    ...["/etc/calico/certs", "/var/run/calico", "/var/lib/calico"].map((folder) => bind(folder)),
  ];
  await startUnit(
    node,
    [
      `ExecStartPre=-${ctr} containers delete calico`,
      `ExecStart=${ctr} run --rm --privileged --net-host ${flags.join(" ")} quay.io/calico/node:${version} calico`,
      `ExecStop=-${ctr} tasks delete --force calico`,
    ].join("\n"),
  );
}

function createDefinitions() {
  const items = crdsFromTable(version).map((each) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    ...each,
  }));
  return kubectl("create --filename -", { apiVersion: "v1", kind: "List", items });
}

export async function buildOldCluster(onEtcd: boolean) {
  if (!onEtcd) await createDefinitions();
  const join = await on(cp1, "kubeadm token create --print-join-command");
  await onEach([w1, w2], join);
  for (const node of [cp1, w1, w2]) await installOldCalico(node, onEtcd);
  const variables = {
    ...api,
    ...(onEtcd && etcd),
    ENABLED_CONTROLLERS: onEtcd ? "policy,namespace,serviceaccount,workloadendpoint" : "node",
  };
  await startPolicyController({
    containers: [
      {
        name: "controller",
        image: `quay.io/calico/kube-controllers:${version}`,
        env: Object.entries(variables).map(([name, value]) => ({ name, value })),
        securityContext: { runAsUser: 0 },
        volumeMounts: [{ name: "certs", mountPath: "/etc/calico/certs" }],
      },
    ],
    volumes: [{ name: "certs", hostPath: { path: "/etc/calico/certs" } }],
  });
  await kubectl(`wait deployment/coredns ${inSystem} --for condition=Available --timeout 120s`);
}
