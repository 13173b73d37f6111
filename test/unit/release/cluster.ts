// A cluster as API objects, so that these tests meet the code only where a real cluster does.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { parse } from "yaml";
import { readFacts } from "../../../cluster/state/facts";
import { stackSchema } from "../../../components/cluster-network/settings";
import { describeProblems } from "../../../components/core/config/diagnostics";
import { createPlanContext } from "../../../components/core/plan/context";
import { withPluginConfigMaps } from "../../../components/core/plan/snapshot";
import { listOf, type Seen } from "../support/api-server";
import { foreignKubeProxy, planOf } from "../support/facts";
import { fixture, Sandbox } from "../support/files";
import { keptCluster } from "../support/kept-cluster";

/** By API path. */
export type Objects = Record<string, any>;

export const readFixture = (name: string) => parse(readFileSync(join(__dirname, name), "utf8"));

export const systemMap = (name: string) => `/api/v1/namespaces/kube-system/configmaps/${name}`;

export function byPath(manifests: any[]): Objects {
  const pathOf = ({ apiVersion, kind, metadata: { namespace, name } }: any) =>
    [
      apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`,
      ...(namespace ? ["namespaces", namespace] : []),
      `${kind.toLowerCase()}s`,
      name,
    ].join("/");
  return Object.fromEntries(manifests.map((each) => [pathOf(each), each]));
}

export function node(name: string, number: number, ready = "True", annotations = {}): Objects {
  const role = name.startsWith("cp") && { "node-role.kubernetes.io/control-plane": "" };
  const labels = { "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", ...role };
  const status = {
    addresses: [{ type: "InternalIP", address: `192.0.2.${number}` }],
    conditions: [{ type: "Ready", status: ready }],
    nodeInfo: { kubeletVersion: "v1.34.3" },
  };
  const spec = { podCIDRs: [`10.244.${number}.0/24`] };
  return { [`/api/v1/nodes/${name}`]: { metadata: { name, labels, annotations }, spec, status } };
}

/** A kube-proxy that Weft has not adopted. */
export function kubeadmProxy(): Objects {
  const { daemonSets, configMaps } = foreignKubeProxy();
  return byPath([
    { apiVersion: "apps/v1", kind: "DaemonSet", ...daemonSets[0] },
    { apiVersion: "v1", kind: "ConfigMap", ...configMaps[0] },
  ]);
}

function fromKubeadm(): Objects {
  const cluster = { server: "https://192.0.2.1:6443", "certificate-authority-data": btoa(fixture("ca-rsa.crt")) };
  return {
    "/api/v1/namespaces/kube-system": { metadata: { name: "kube-system", uid: "cluster-1" } },
    "/api/v1/namespaces/kube-public/configmaps/cluster-info": {
      data: { kubeconfig: JSON.stringify({ clusters: [{ cluster }] }), "jws-kubeconfig-abcdef": "" },
    },
    [systemMap("kubeadm-config")]: {
      metadata: { namespace: "kube-system", name: "kubeadm-config" },
      data: { ClusterConfiguration: "networking: {podSubnet: 10.244.0.0/16, serviceSubnet: 10.96.0.0/16}" },
    },
  };
}

/** Serves these objects, beside kubeadm's own, as the cluster of `$KUBECONFIG`. */
export async function serveCluster(initial: Objects, intercept?: (request: Seen) => unknown) {
  const cluster = await keptCluster({ ...fromKubeadm(), ...initial }, (request) => {
    const answer = intercept?.(request);
    if (answer || request.method !== "GET") return answer;
    if (request.path === "/version") return { gitVersion: "v1.34.3" };
    // The kept cluster cannot list across namespaces.
    if (request.path === "/apis/apps/v1/daemonsets") return listAt(/\/daemonsets\//);
    if (request.path === "/api/v1/configmaps") return listAt(/namespaces\/(?!kube-(system|public)\/).*\/configmaps\//);
    return undefined;
  });
  const objects: Map<string, any> = cluster.objects;
  const listAt = (paths: RegExp) => listOf([...objects].flatMap(([path, object]) => (paths.test(path) ? object : [])));
  const box = new Sandbox();
  vi.stubEnv("KUBECONFIG", box.write("kubeconfig", cluster.kubeconfig));

  /** What a run with this stack would do. A refusal is thrown. */
  async function plan(stack: object) {
    const settings = stackSchema.parse(stack);
    const facts = await readFacts(cluster.api);
    const context = createPlanContext(settings, {
      ...facts,
      configMaps: await withPluginConfigMaps(cluster.api, facts),
    });
    const planned = planOf({ ...settings, network: await settings.network.inspect(cluster.api) }, context);
    const { problems, notices } = context.diagnostics;
    if (problems.length > 0) throw new Error(describeProblems(problems));
    return { ...planned, notices: notices.map(({ text }) => text).join("\n") };
  }
  const ssh = { password: "not-a-real-password", knownHosts: box.write("known_hosts", "* ssh-ed25519 AAAA") };
  return { ...cluster, ssh, plan, facts: () => readFacts(cluster.api) };
}
