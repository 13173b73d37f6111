// What Weft writes into a cluster to recognise its own work. Running clusters hold these names: they never change.

export const systemNamespace = "kube-system";

/** Where Weft keeps files on a host. */
export const hostStore = "/var/lib/weft";

/** Where a container runtime looks for its CNI configuration. */
export const cniConfDir = "/etc/cni/net.d";

/** The agent that routes between the two plugins of a migration. */
export const migrationAgent = "weft-migration";

/** The one server-side-apply manager, shared by Pulumi's resources and the steps. */
export const fieldManager = "weft";

export const labels = {
  managedBy: "app.kubernetes.io/managed-by",
  /** On an agent's DaemonSet and its other objects: the agent's name. */
  agent: "weft/agent",
  /** On a Node that Weft joined. */
  joined: "weft/joined",
  /** On a join token's Secret. */
  token: "weft/join-token",
  /** On the Secret that carries a node's key for etcd to it. */
  etcdKey: "weft/etcd-key",
  /** On a rollout's journal: the agent's name. */
  journal: "weft/journal",
  /** On a Node, unless the stack names another label: `false` while the old service runs there, and then `true`. */
  handover: (agent: string): string => `weft/runs-${agent}`,
  /** On a Node that an agent has left, until it has left them all. */
  removed: (agent: string): string => `weft/removed-${agent}`,
  /** On a Node during a migration: the plugin that its pods are on. */
  network: "weft/network",
  /** On the short-lived pods and Services of a step: the object's role. */
  probe: "weft/probe",
  probeRun: "weft/probe-run",
  /** On the probe pods that are on the pod network. */
  probeServes: "weft/probe-serves",
  /** On the two probe pods that are the endpoints of the probe's Services. */
  probeEndpoint: "weft/probe-endpoint",
} as const;

export const managedByWeft = { [labels.managedBy]: "weft" } as const;

export const annotations = {
  /** On a DaemonSet, and on its pods unless its template is an adopted one: a hash of the pod template. */
  revision: "weft/revision",
  /** On a DaemonSet: the settings behind the template, as JSON. */
  settings: "weft/settings",
  /** On a DaemonSet: its generation as Weft left it. Any edit of its spec raises the generation. */
  generation: "weft/generation",
  /** On a Node: the DaemonSet and revision with which the node passed a gate. */
  probed: (agent: string): string => `weft/probed-${agent}`,
  /** On a CRD: a hash of the spec that Weft gave it. */
  definition: "weft/definition",
  /** On a global object that Weft created, and disabled because its change failed. */
  parked: "weft/parked",
  /** On a TLS Secret: the fingerprint of the certificate that Weft put there. */
  certificate: "weft/certificate",
  /** On a TLS Secret: when Weft wrote that certificate. */
  written: "weft/written",
  /** On a Node: the labels and taints that the stack has given it. */
  ownLabelsAndTaints: "weft/marks",
  /** On a Node that Weft has cordoned for its removal. */
  cordoned: "weft/cordoned",
  /** On a Node that a rollout has cordoned: the agent's name. */
  cordonedFor: "weft/cordoned-for",
  /** On a Node that has been drained for a reset, while its kubelet was alive. */
  drained: "weft/drained",
  /** On a Node: the `rejoin` values that its host has had, as JSON, in case the host records are lost. */
  rejoins: "weft/rejoins",
  /** On a Node that reaches the API through a load balancer on localhost. */
  apiRoute: "weft/api-route",
  /** On a Node: its client certificate for etcd. */
  etcdCertificate: "weft/etcd-certificate",
  /** On a new Node, until the probe has reported it: why it could not be prepared. */
  preparationError: "weft/trouble",
  /** On a Node, while it moves between the plugins of a migration: its baseline, as JSON. */
  moving: "weft/moving",
  /** On a Node, until it is cleaned: the plugin that has been uninstalled. */
  uncleaned: "weft/uncleaned",
} as const;

/** Replaces the agent's name in `annotations.probed` if another tool installs the network. */
export const foreignNetwork = "external";

/** Keeps workloads off a new node until it has passed the probe. */
export const unverifiedTaint = { key: "weft/unverified", effect: "NoSchedule" } as const;
