// Calico and Canal, with as much of the shapes that upstream's manifests and Kubespray give them as adoption reads.
import { configMap, fromField, fromKey, hostFolder, mounts, variables, workload } from "./parts";

export interface CalicoShape {
  version?: string;
  backend?: string;
  /** For calico-node, besides the usual. */
  env?: object[];
  typha?: boolean;
}

const namespace = "kube-system";
const apiAddress = [{ configMapRef: { name: "kubernetes-services-endpoint", optional: true } }];
const folders = { "cni-bin-dir": "/opt/cni/bin", "cni-net-dir": "/etc/cni/net.d" };

function deployment(name: string, image: string, serviceAccountName = name) {
  const pod = { serviceAccountName, containers: [{ name, image }] };
  return workload("Deployment", namespace, name, { "k8s-app": name }, pod, { replicas: 1 });
}

function install(
  name: string,
  { version = "v3.31.7", env = [], typha }: CalicoShape,
  parts: { config: Record<string, string>; installer: object[]; node: object[]; volumes?: object[]; more?: object[] },
): any[] {
  const isCombined = version.startsWith("v3.33.");
  const image = (part: string) => `docker.io/calico/${isCombined && part !== "node" ? "calico" : part}:${version}`;
  const ready = isCombined
    ? ["calico", "component", "node", "health", "--felix-ready"]
    : ["/bin/calico-node", "-felix-ready"];
  const configName = name === "calico-node" ? "calico-config" : "canal-config";
  const typhaName = typha ? [fromKey("FELIX_TYPHAK8SSERVICENAME", configName, "typha_service_name")] : [];
  const pod = {
    hostNetwork: true,
    serviceAccountName: name,
    tolerations: [{ operator: "Exists" }],
    initContainers: [
      {
        name: "install-cni",
        image: image("cni"),
        envFrom: apiAddress,
        env: parts.installer,
        volumeMounts: mounts({ "cni-bin-dir": "/host/opt/cni/bin", "cni-net-dir": "/host/etc/cni/net.d" }),
      },
    ],
    containers: [
      {
        name: "calico-node",
        image: image("node"),
        envFrom: apiAddress,
        env: [...parts.node, ...typhaName, ...variables({ FELIX_HEALTHENABLED: "true" }), ...env],
        readinessProbe: { exec: { command: ready } },
        volumeMounts: parts.volumes?.some((each: any) => each.name === "certs")
          ? mounts({ certs: "/calico-secrets" })
          : [],
      },
      ...(parts.more ?? []),
    ],
    volumes: [...Object.entries(folders).map(([volume, path]) => hostFolder(volume, path)), ...(parts.volumes ?? [])],
  };
  return [
    configMap(namespace, configName, { typha_service_name: typha ? "calico-typha" : "none", ...parts.config }),
    workload("DaemonSet", namespace, name, { "k8s-app": name }, pod),
    deployment("calico-kube-controllers", image("kube-controllers")),
    ...(typha ? [deployment("calico-typha", image("typha"), name)] : []),
  ];
}

const onKubernetes = variables({ DATASTORE_TYPE: "kubernetes" });
const withPlaceholder = (ipam: string) =>
  `{"name": "k8s-pod-network", "plugins": [{"type": "calico", "mtu": __CNI_MTU__, "ipam": {"type": "${ipam}"}}]}`;
const fromConfig = (config: string) => [
  fromKey("CNI_NETWORK_CONFIG", config, "cni_network_config"),
  fromKey("CNI_MTU", config, "veth_mtu"),
];

/** Most of its settings are keys of a ConfigMap. */
export function upstreamCalico(shape: CalicoShape = {}) {
  const key = (name: string, entry: string) => fromKey(name, "calico-config", entry);
  return install("calico-node", shape, {
    config: {
      calico_backend: shape.backend ?? "bird",
      veth_mtu: "0",
      cni_network_config: withPlaceholder("calico-ipam"),
    },
    installer: fromConfig("calico-config"),
    node: [...onKubernetes, key("CALICO_NETWORKING_BACKEND", "calico_backend"), key("FELIX_VXLANMTU", "veth_mtu")],
  });
}

/** @param shape.older Its CNI configuration is a file on each node. */
export function kubesprayCalico({ etcd, older, ...shape }: CalicoShape & { etcd?: boolean; older?: boolean } = {}) {
  const plugins = [{ type: "calico", mtu: 1440, ipam: { type: "calico-ipam" } }, { type: "bandwidth" }];
  const onEtcd = variables({
    ETCD_ENDPOINTS: "https://192.0.2.1:2379,https://192.0.2.2:2379",
    ETCD_CA_CERT_FILE: "/calico-secrets/ca_cert.crt",
    ETCD_CERT_FILE: "/calico-secrets/cert.crt",
    ETCD_KEY_FILE: "/calico-secrets/key.pem",
  });
  return install("calico-node", shape, {
    config: { cni_network_config: JSON.stringify({ name: "cni0", plugins }) },
    installer: older
      ? variables({ CNI_NETWORK_CONFIG_FILE: "/host/etc/cni/net.d/calico.conflist.template" })
      : [fromKey("CNI_NETWORK_CONFIG", "calico-config", "cni_network_config")],
    node: [
      ...(etcd ? onEtcd : onKubernetes),
      fromField("NODEIP", "status.hostIP"),
      ...variables({
        CALICO_NETWORKING_BACKEND: shape.backend ?? "vxlan",
        IP_AUTODETECTION_METHOD: "can-reach=$(NODEIP)",
        FELIX_DEFAULTENDPOINTTOHOSTACTION: "RETURN",
      }),
    ],
    volumes: etcd ? [hostFolder("certs", "/etc/calico/certs")] : [],
  });
}

/** @param shape.etcd As Kubespray had it: Calico on etcd with certificates from a Secret, and flanneld on the Nodes. */
export function canal({ etcd, ...shape }: CalicoShape & { etcd?: boolean } = {}) {
  const flanneld = {
    name: "kube-flannel",
    image: "docker.io/flannel/flannel:v0.24.4",
    command: ["/opt/bin/flanneld", "--ip-masq", "--kube-subnet-mgr"],
    env: [fromKey("FLANNELD_IFACE", "canal-config", "canal_iface")],
    volumeMounts: mounts({ "flannel-cfg": "/etc/kube-flannel/" }),
  };
  const files = ["ca", "cert", "key"].map((name) => [
    `ETCD_${name === "ca" ? "CA_CERT" : name.toUpperCase()}_FILE`,
    `/calico-secrets/etcd-${name}`,
  ]);
  const onEtcd = variables({ ETCD_ENDPOINTS: "https://192.0.2.1:2379", ...Object.fromEntries(files) });
  return install("canal", shape, {
    config: {
      canal_iface: "eth1",
      veth_mtu: "0",
      cni_network_config: withPlaceholder("host-local"),
      "net-conf.json": JSON.stringify({ Network: "10.244.0.0/16", Backend: { Type: "vxlan" } }),
    },
    installer: [...fromConfig("canal-config"), ...variables({ CNI_CONF_NAME: "10-canal.conflist" })],
    node: [...(etcd ? onEtcd : onKubernetes), ...variables({ CALICO_NETWORKING_BACKEND: "none" })],
    volumes: [
      { name: "flannel-cfg", configMap: { name: "canal-config" } },
      ...(etcd ? [{ name: "certs", secret: { secretName: "calico-etcd-secrets" } }] : []),
    ],
    more: [flanneld],
  });
}
