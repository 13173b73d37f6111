import { describe, expect, test } from "vitest";
import type { Facts } from "../../../../cluster/state/facts";
import { stackSchema } from "../../../../components/cluster-network/settings";
import { createPlanContext } from "../../../../components/core/plan/context";
import { withPluginConfigMaps } from "../../../../components/core/plan/snapshot";
import { planKubeProxyAlone } from "../../../../components/kube-proxy/plan";
import { listOf, serveApi } from "../../support/api-server";
import { bare, contiv } from "../../support/contiv";
import { check, daemonSet, facts, foreignKubeProxy } from "../../support/facts";

const name = "KUBERNETES_SERVICE_HOST";
const host = (value: string) => ({ env: [{ name, value }] });
const cilium = (container: object = {}) => daemonSet("kube-system", "cilium", container);
const configMap = (own: string, data: object, namespace = "kube-system") => ({
  metadata: { namespace, name: own },
  data: { KUBERNETES_SERVICE_PORT: "6443", ...data },
});
const fromMap = (own: string, prefix?: string) => ({ envFrom: [{ configMapRef: { name: own }, prefix }] });
const fromKey = (own: string) => ({ env: [{ name, valueFrom: { configMapKeyRef: { name: own, key: "address" } } }] });
const direct = configMap("direct", { [name]: "192.0.2.1", address: "192.0.2.2", SERVICE_HOST: "192.0.2.3" });

function withProxy(daemonSets: Facts["daemonSets"], configMaps: Facts["configMaps"] = [direct]) {
  const proxy = foreignKubeProxy();
  return { daemonSets: [...proxy.daemonSets, ...daemonSets], configMaps: [...proxy.configMaps, ...configMaps] };
}

const removal = (cluster: Partial<Facts>, kubeProxy: object = {}, network: object = { plugin: "external" }) =>
  check({ network, kubeProxy: { mode: "none", ...kubeProxy } }, facts(cluster));

describe("removing kube-proxy", () => {
  test.each<[object, string]>([
    [host("192.0.2.1"), "192.0.2.1"],
    [host("2001:db8::1"), "2001:db8::1"],
    [host("kubernetes.example.com"), "kubernetes.example.com"],
    [fromMap("direct"), "192.0.2.1"],
    [fromKey("direct"), "192.0.2.2"],
    [fromMap("direct", "KUBERNETES_"), "192.0.2.3"],
    [{ args: ["--kube-api-url=https://api.example.com:6443"] }, "api.example.com"],
    [{ args: ["--kube-api-url", "https://[2001:db8::1]:6443"] }, "2001:db8::1"],
    [{ env: [{ name: "FLANNELD_KUBE_API_URL", value: "https://192.0.2.1:6443" }] }, "192.0.2.1"],
    [{ command: ["agent", "--k8s-api-server-urls=https://192.0.2.1:6443,https://192.0.2.2:6443"] }, "192.0.2.1"],
    [{ args: ["--master=https://$(API):6443"], env: [{ name: "API", value: "192.0.2.1" }] }, "192.0.2.1"],
  ])("is allowed for a plugin with %j", (container, address) => {
    const { problems, notices } = removal(withProxy([cilium(container)]));
    expect(problems).toEqual([]);
    expect(notices).toContain(`reaches the API without it, at ${address}.`);
  });

  test.each<object>([
    {},
    host(""),
    host("10.96.0.1"),
    host("10.96.7.7"),
    host("kubernetes"),
    host("kubernetes.default.svc.cluster.local"),
    { args: ["--kube-api-url=https://$(KUBERNETES_SERVICE_HOST):$(KUBERNETES_SERVICE_PORT)"] },
    fromMap("absent"),
    fromKey("absent"),
    { ...fromMap("direct"), ...host("10.96.0.1") },
    { ...host("192.0.2.1"), args: ["--kube-api-url=https://kubernetes.default:443"] },
  ])("is refused for a plugin with %j", (container) => {
    expect(removal(withProxy([cilium(container)])).refusal).toMatch(
      /kube-system\/cilium reaches the API through its Service.*next reboot.*k8sServiceHost.*pluginReachesApi/s,
    );
  });

  test("is refused for an address in the IPv6 Service range", () => {
    const ranges = { ...facts().ranges, services: ["10.96.0.0/16", "fd00:96::/112"] };
    const plugin = cilium({ args: ["--master=https://[fd00:96::1]:443"] });
    expect(removal({ ...withProxy([plugin]), ranges }).refusal).toContain("through its Service");
  });

  test("is refused for a Canal whose flanneld alone lacks the address", () => {
    const canal = daemonSet("kube-system", "canal", fromMap("direct"));
    canal.spec.template.spec.containers.push({ name: "kube-flannel", args: ["--kube-subnet-mgr"] });
    expect(removal(withProxy([canal])).refusal).toContain("through its Service");
  });

  test("is allowed beside Weft's Flannel on etcd, which needs no API", () => {
    const stack = { network: { plugin: "flannel", datastore: "etcd" }, etcd: { endpoints: "http://192.0.2.1" } };
    const { problems, notices } = check({ ...stack, kubeProxy: { mode: "none" } }, facts(withProxy([])));
    expect([problems, notices]).toEqual([[], expect.stringContaining("the network plugin needs no API")]);
  });

  test("does not go by a ConfigMap of another namespace", () => {
    const plugin = daemonSet("calico-system", "calico-node", fromMap("direct"));
    expect(removal(withProxy([plugin])).refusal).toContain("through its Service");
  });

  test("waits until all of the plugin's pods have the address", () => {
    const updated = (updatedNumberScheduled: number) =>
      removal(
        withProxy([{ ...cilium(host("192.0.2.1")), status: { currentNumberScheduled: 3, updatedNumberScheduled } }]),
      );
    expect(updated(2).refusal).toContain("Let its rollout finish first");
    expect(updated(3).problems).toEqual([]);
  });

  test("needs the name of a DaemonSet that Weft does not know", () => {
    const cluster = withProxy([daemonSet("net", "own", host("192.0.2.1"))]);
    expect(removal(cluster).refusal).toMatch(/finds no DaemonSet.*weft:network.daemonSet/s);
    expect(removal(cluster, {}, { plugin: "external", daemonSet: "net/own" }).problems).toEqual([]);
  });

  test.each([[[cilium()]], [[]]])("goes ahead unchecked with pluginReachesApi, in case %#", (daemonSets) => {
    const { problems, notices } = removal(withProxy(daemonSets), { pluginReachesApi: true });
    expect(problems).toEqual([]);
    expect(notices).toContain("Not checked: that the network plugin starts without kube-proxy");
  });

  test("brings only a warning once it is gone", () => {
    const { problems, notices } = removal({ daemonSets: [cilium()] });
    expect(problems).toEqual([]);
    expect(notices).toContain("may not start after a reboot");
  });

  test.each([
    ["flannel", "kube-flannel"],
    ["calico", "kube-system"],
    ["canal", "kube-system"],
  ])("beside Weft's own %s takes a ConfigMap with the address in %s", (plugin, namespace) => {
    expect(removal(withProxy([]), {}, { plugin }).refusal).toContain(`${namespace}/kubernetes-services-endpoint`);
    const endpoint = configMap("kubernetes-services-endpoint", { [name]: "192.0.2.1" }, namespace);
    expect(removal(withProxy([], [endpoint]), {}, { plugin }).problems).toEqual([]);
  });

  test("beside Contiv takes nothing, since that always has the address", () => {
    expect(check(contiv({}, { kubeProxy: { mode: "none" } }), bare(withProxy([]))).problems).toEqual([]);
  });
});

describe("KubeProxy alone", () => {
  test.each([
    [{}, 1],
    [host("192.0.2.1"), 0],
  ])("finds the plugin by its name, and with %j has %i problems", (container, count) => {
    const settings = stackSchema.parse({ network: { plugin: "external" }, kubeProxy: { mode: "none" } });
    const context = createPlanContext(settings, facts(withProxy([cilium(container)])));
    planKubeProxyAlone(settings.kubeProxy!, context);
    expect(context.diagnostics.problems).toHaveLength(count);
  });
});

test("the ConfigMaps of a plugin outside kube-system are read once each", async () => {
  const onHost = { hostNetwork: true };
  const cluster = facts({
    daemonSets: [
      daemonSet("net", "a", { ...fromMap("direct"), ...fromKey("absent") }, onHost),
      daemonSet("net", "b", fromKey("direct"), onHost),
      daemonSet("logs", "shipper", fromMap("other")),
      daemonSet("kube-system", "cilium", fromMap("known"), onHost),
    ],
    configMaps: [direct],
  });
  const found = configMap("direct", {}, "net");
  const usual = configMap("kubernetes-services-endpoint", {}, "kube-flannel");
  const objects: Record<string, object> = { configmaps: listOf([usual]), direct: found };
  const { api, requests } = await serveApi(({ path }) => objects[path.split("/").at(-1)!] ?? 404);
  expect(await withPluginConfigMaps(api, cluster)).toEqual([direct, usual, found]);
  expect(requests.map(({ path }) => path).sort()).toEqual([
    "/api/v1/configmaps",
    ...["absent", "direct"].map((own) => `/api/v1/namespaces/net/configmaps/${own}`),
  ]);
});
