import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { cpu, memory } from "../../../../../components/core/config/quantities";
import { afterInstall, check, facts, foreignKubeProxy, plan } from "../../../support/facts";

const stack = (plugin: string, agents: object) => ({ network: { plugin }, kubeProxy: {}, agents });
const templateOf = (plugin: string, own: object) =>
  plan(stack(plugin, { [plugin]: own })).plugin.agent.daemonSet.spec!.template as any;

const refusalsOf = (args: object) =>
  check(args).problems.map(({ path, reason, remedy }) => `${path}: ${reason} ${remedy}`);

describe.each(["flannel", "calico", "canal", "cilium"])("%s", (plugin) => {
  test("gets what the stack adds, and keeps its own", () => {
    const before = templateOf(plugin, {});
    const { metadata, spec } = templateOf(plugin, {
      resources: { limits: { memory: "1.5Gi" } },
      env: { GOMEMLIMIT: "$(HOME) $$ $1", GOGC: 50 },
      tolerations: [{ key: "gpu", operator: "exists" }],
      priorityClassName: "network",
      labels: { team: "net" },
      annotations: { "example.com/note": "a: b" },
    });
    const [first, was] = [spec.containers[0], before.spec.containers[0]];
    expect(first.resources).toEqual({ ...was.resources, limits: { memory: "1536Mi" } });
    expect(first.env).toEqual([
      ...was.env,
      { name: "GOGC", value: "50" },
      { name: "GOMEMLIMIT", value: "$$(HOME) $$$ $1" },
    ]);
    expect(spec.tolerations).toEqual([...before.spec.tolerations, { key: "gpu", operator: "Exists" }]);
    expect([spec.priorityClassName, metadata.labels]).toEqual(["network", { ...before.metadata.labels, team: "net" }]);
    expect(metadata.annotations["example.com/note"]).toBe("a: b");
  });

  test("restarts for no empty section", () => {
    const running = afterInstall(plan(stack(plugin, {})));
    const { waves } = plan(stack(plugin, { [plugin]: { metrics: false, labels: {} } }), running).plugin;
    expect(waves.filter(Boolean)).toEqual([]);
  });
});

test("a variable can come from a Secret", () => {
  const { env } = templateOf("flannel", { env: { TOKEN: { secret: "login", key: "token" } } }).spec.containers[0];
  expect(env.at(-1)).toEqual({ name: "TOKEN", valueFrom: { secretKeyRef: { name: "login", key: "token" } } });
});

test("a change of one value is named as that", () => {
  const limited = (limit: string) =>
    stack("flannel", { flannel: { resources: { limits: { cpu: 1, memory: limit } } } });
  const { notices } = check(limited("1Gi"), afterInstall(plan(limited("512Mi"))));
  expect(notices).toMatch(/^flannel: resources.limits.memory 512Mi → 1Gi; restarts/);
});

test.each([
  ["calico", true, 9091, { name: "FELIX_PROMETHEUSMETRICSPORT", value: "9091" }],
  ["canal", "9200", 9200, { name: "FELIX_PROMETHEUSMETRICSENABLED", value: "true" }],
  ["cilium", "yes", 9962, { name: "CILIUM_PROMETHEUS_SERVE_ADDR", value: ":9962" }],
])("%s serves metrics", (plugin, metrics, port, variable) => {
  const { metadata, spec } = templateOf(plugin, { metrics });
  expect(spec.containers[0].env).toContainEqual(variable);
  expect(spec.containers[0].ports).toContainEqual(expect.objectContaining({ name: "metrics", containerPort: port }));
  expect(metadata.annotations["prometheus.io/port"]).toBe(String(port));
});

test("an adopted kube-proxy serves metrics, in a rollout", () => {
  const { agent, waves } = plan(
    stack("flannel", { "kube-proxy": { metrics: true } }),
    facts(foreignKubeProxy()),
  ).kubeProxy!;
  const [file] = Object.values<string>((agent.objects.config as any).data);
  expect(parse(file!)).toMatchObject({ metricsBindAddress: "0.0.0.0:10249", conntrack: { min: 5 } });
  expect([agent.isTemplateUnchanged, waves.some(Boolean)]).toEqual([false, true]);
});

test.each([
  [{ flanel: {} }, /weft:agents.flanel: .*It has: kube-proxy, flannel. Did you mean flannel/],
  [{ flannel: { metrics: true } }, /flannel has no metrics/],
  [{ flannel: { labels: { app: "mine" } } }, /labels.app: The pods have this label/],
  [{ flannel: { env: { POD_NAME: "x" } } }, /env.POD_NAME: .*has this variable/],
  [{ flannel: { resources: { limits: { cpu: "10m" } } } }, /would request 100m of cpu, and be limited to 10m/],
  [{ flannel: { containers: { nope: {} } } }, /containers.nope: .*It has: .*kube-flannel/],
])("%j is refused", (agents, words) => {
  expect(refusalsOf(stack("flannel", agents))).toEqual([expect.stringMatching(words)]);
});

test("amounts are written as the API server does, and a slip of a unit is refused", () => {
  expect([0.25, "1000m", "1.5", " 100m"].map(cpu)).toEqual(["250m", "1", "1500m", "100m"]);
  expect(["1024Mi", "0.5G", "64 Mi", 268435456].map(memory)).toEqual(["1Gi", "500M", "64Mi", "268435456"]);
  for (const slip of ["128", "128m", "128MB", "-1Gi"]) expect(() => memory(slip)).toThrow("not an amount");
  for (const slip of ["500", "1Gi", 0]) expect(() => cpu(slip)).toThrow("not an amount");
});
