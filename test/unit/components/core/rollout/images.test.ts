import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { needsOf } from "../../../../../cli/images/needs";
import { calicoInspection } from "../../../../../components/calico/inspect";
import { stackSchema } from "../../../../../components/cluster-network/settings";
import { contivInspection } from "../../../../../components/contiv/inspect";
import { type AgentPlan, isDue } from "../../../../../components/core/rollout/plan";
import { upstreamCalico } from "../../../../installs/calico";
import { kubesprayFlannel } from "../../../../installs/flannel";
import { afterRun, bare, calico, stored } from "../../../support/calico";
import * as legacy from "../../../support/contiv";
import {
  afterInstall,
  check,
  foreignKubeProxy,
  type Inspected,
  nodesUpTo,
  plan,
  type Plan,
} from "../../../support/facts";
import { stack } from "../../../support/hosts";
import { applied, pool } from "../../../support/installs";

const registry = "m.example:5000/k8s";
const mirror = { registry, pullSecrets: ["login"] };
const digest = `sha256:${"a".repeat(64)}`;
const flannel = "ghcr.io/flannel-io/flannel";

/** Every map in a plan, those in a static pod's manifest included. */
function mapsIn(value: any, found = new Set<any>()): any[] {
  if (typeof value === "string" && /^kind: Pod$/m.test(value)) mapsIn(parse(value.split("\0").at(-2) ?? value), found);
  else if (typeof value === "object" && value !== null && !found.has(value)) {
    // An adoption writes back what runs already, and so pulls nothing.
    if (value.action === "takeOver") return [...found];
    found.add(value);
    for (const [key, inner] of Object.entries(value)) {
      // Nothing pulls from words for people, or from the objects that a plan has only read.
      if (!["settings", "summary", "liveObjects"].includes(key)) mapsIn(inner, found);
    }
  }
  return [...found];
}

const imagesIn = (value: unknown): string[] => [
  ...new Set(mapsIn(value).flatMap(({ image }) => (typeof image === "string" ? image : []))),
];
const podOf = (planned: AgentPlan | undefined) => planned!.agent.daemonSet.spec!.template.spec!;
const ready = (cluster = bare()) => ({
  ...cluster,
  nodes: cluster.nodes.map((node) => ({ ...node, health: "ready" as const })),
});

const apiServer = {
  metadata: { name: "kube-apiserver-cp1", labels: { component: "kube-apiserver" } },
  spec: {
    nodeName: "cp1",
    containers: [{ name: "kube-apiserver", command: ["kube-apiserver", "--advertise-address=192.0.2.1"] }],
  },
};
const oldPool = stored("IPPool", "default-ipv4-ippool", { cidr: "10.244.0.0/16", vxlanMode: "Always" });
const local = { cluster: { apiEndpoint: "local" } };
const onEtcd = (plugin: string) => ({
  ...stack({ cp1: { roles: ["control-plane", "etcd"] } }),
  etcd: { endpoints: "https://192.0.2.1:2379" },
  network: { plugin, datastore: "etcd" },
});
const withProxy = (kubeProxy: object) => afterInstall(plan({ kubeProxy }, bare()), bare());

/** The settings, the cluster, and a text that the plan has only if it takes the path that is meant. */
const scenarios: Record<string, () => [object, Inspected, string]> = {
  "Flannel and a new kube-proxy": () => [{ kubeProxy: {} }, bare(), "flannel-cni-plugin"],
  "a kube-proxy that is adopted": () => [{ kubeProxy: {} }, bare(foreignKubeProxy()), "takeOver"],
  "a change of mode and version": () => [
    { kubeProxy: { mode: "ipvs", version: "v1.34.3" } },
    withProxy({ version: "v1.33.4" }),
    `${registry}/kube-proxy:v1.33.4`,
  ],
  "a handover": () => [{ kubeProxy: { handover: { unit: "kube-proxy" } } }, bare(), "weft/runs-kube-proxy"],
  "Flannel on etcd": () => [onEtcd("flannel"), bare(), "sign.sh"],
  "Calico with Typha": () => [calico({ typha: { replicas: 2 } }), bare(), "calico/typha"],
  "Calico on etcd": () => [onEtcd("calico"), bare(), "inEtcd"],
  "a cutover": () => [
    calico({ handover: { unit: "calico-node" } }),
    ready(bare({ objects: [oldPool] })),
    "take over from calico-node",
  ],
  Canal: () => [{ network: { plugin: "canal" } }, bare(), "kube-controllers"],
  "Canal on etcd": () => [onEtcd("canal"), bare(), "sign.sh"],
  "an adopted Flannel": () => [{}, applied(kubesprayFlannel()), "takeOver"],
  "an adopted Calico": () => [calico(), applied([...upstreamCalico({ typha: true }), pool()]), "takeOver"],
  "an uninstall": () => [{ network: { plugin: "flannel", state: "removed" } }, withProxy({}), '"uninstall":{'],
  Contiv: () => [legacy.contiv(), legacy.bare(), "run Contiv"],
  "an external plugin": () => [{ network: { plugin: "external" } }, ready(), "foreign"],
  "balancers and a join": () => [
    { ...local, ...stack({ w9: {} }), kubeProxy: {} },
    bare({ staticPods: [apiServer] }),
    "weft-api-balancer",
  ],
  "a removal": () => [stack({ w1: { state: "removed" } }), withProxy({}), "nodeRemoval"],
  "a busybox of one's own": () => [{ rollout: { probe: { image: "own/box:1" } } }, bare(), "k8s/own/box:1"],
};

describe.each(Object.entries(scenarios))("%s", (_, scenario) => {
  const planned = (images: object) => {
    const [args, cluster, sign] = scenario();
    const settings = stackSchema.parse({ network: { plugin: "flannel" }, ...args, images });
    const network = settings.network.withInspected({
      ...calicoInspection.unread,
      ...contivInspection.unread,
      ...cluster,
      ...cluster.contiv,
    });
    return { sign, whole: plan({ ...args, images }, cluster), needs: needsOf({ ...settings, network }, cluster) };
  };

  it("pulls nothing from outside the mirror, and nothing that `weft images` leaves out", () => {
    const { sign, whole, needs } = planned(mirror);
    expect(JSON.stringify(whole)).toContain(sign);
    expect(imagesIn(whole).filter((image) => !image.startsWith(`${registry}/`))).toEqual([]);
    // The list still has the images of a plugin that is uninstalled.
    const inUse = needs.images.filter(({ usedBy }) => !usedBy.some((user) => user === whole.uninstall?.plugin));
    expect(inUse.map(({ image }) => image)).toEqual(imagesIn(whole).sort((a, b) => a.localeCompare(b, "en")));
    expect(needs.images.map(({ source }) => source).sort()).toEqual(
      planned({})
        .needs.images.map(({ source }) => source)
        .sort(),
    );
  });

  it("gives the pull secret to every template and every step that makes pods", () => {
    const maps = mapsIn(planned(mirror).whole);
    const templates = maps.flatMap(({ template }) => template ?? []);
    const podOptions = maps.filter(({ image, timeoutMs, timeoutSeconds }) => image && (timeoutMs ?? timeoutSeconds));
    expect(podOptions.length).toBeGreaterThan(0);
    for (const { pullSecrets } of podOptions) expect(pullSecrets).toEqual(["login"]);
    for (const { spec } of templates) expect(spec.imagePullSecrets).toEqual([{ name: "login" }]);
  });
});

describe("a change of weft:images", () => {
  const args = { kubeProxy: {} };
  const plain = () => withProxy({});
  const mirrored = () => afterInstall(plan({ ...args, images: mirror }, plain()), plain());

  it("is a rollout that says what changes, and where the Secret must be", () => {
    const { notices, plan } = check({ ...args, images: mirror }, plain());
    expect(notices).toContain(`flannel: registry unset → ${registry}, pullSecrets unset → login; restarts on 3 nodes`);
    expect(notices).toContain("the pull secret login is in kube-flannel and kube-system");
    expect(notices).not.toContain("create namespace");
    expect(plan.kubeProxy!.waves.some(Boolean)).toBe(true);
    expect(check({ images: mirror }, bare()).notices).toContain("`kubectl create namespace kube-flannel`");
  });

  it("leaves nothing due, and the list as it was", () => {
    const again = check({ ...args, images: mirror }, mirrored());
    expect([again.plan.agents.some(isDue), again.notices]).toEqual([false, ""]);
    const settings = stackSchema.parse({ network: { plugin: "flannel" }, ...args, images: mirror });
    expect(needsOf(settings, mirrored())).toEqual(needsOf(settings, bare()));
  });

  it("goes back when it is dropped, and on to another registry", () => {
    const templates = ({ agents }: Plan) => agents.map(({ agent }) => agent.daemonSet);
    expect(templates(plan(args, mirrored()))).toEqual(templates(plan(args, plain())));
    expect(check(args, mirrored()).notices).toContain(`registry ${registry} → unset; restarts on 3 nodes`);
    const moved = plan({ ...args, images: { registry: "n.example" } }, mirrored());
    expect(imagesIn(podOf(moved.kubeProxy))).toEqual(["n.example/kube-proxy:v1.34.3"]);
  });

  it("reaches Calico's Deployments, and leaves them as they were when it is dropped", () => {
    const typha = { typha: { replicas: 2 } };
    const deployments = ({ objects }: Inspected) =>
      objects!.filter(({ collection }) => collection.endsWith("/deployments"));
    const before = afterRun(calico(typha));
    expect(check(calico(typha, { images: mirror }), before).notices).toMatch(
      /Deployment calico-typha: v[\d.]+, replicas 2, registry m.example:5000\/k8s, pullSecrets login/,
    );
    const after = afterRun(calico(typha, { images: mirror }), before);
    expect(imagesIn(deployments(after)).map((image) => image.startsWith(registry))).toEqual([true, true]);
    expect(deployments(afterRun(calico(typha), after))).toEqual(deployments(before));
  });

  it("has Contiv's nodes pull first, and forgets the mirror of its HAProxy", () => {
    const args = legacy.contiv({}, { images: mirror });
    expect(legacy.stepsOf(legacy.planned(args, legacy.afterRun()))).toContain("check");
    const back = legacy.planned(legacy.contiv(), legacy.afterRun(args));
    expect(imagesIn(back).filter((image) => image.startsWith(registry))).toEqual([]);
  });

  it("moves the balancers and moves them back, and warns that they can use no Secret", () => {
    const cluster = bare({ staticPods: [apiServer] });
    const first = check({ ...local, images: mirror }, cluster);
    expect(first.notices).toContain("The balancer is a static pod, and can use no pull secret.");
    const pod = parse(first.plan.hosts.endpoint.balancer!.manifest);
    expect(pod.spec.imagePullSecrets).toBeUndefined();

    pod.metadata.name = "weft-api-balancer-w1";
    const back = check(local, { ...cluster, staticPods: [apiServer, pod] });
    expect(back.plan.hosts.endpoint.balancer).toEqual(plan(local, cluster).hosts.endpoint.balancer);
    expect(back.notices).toMatch(/the balancers' image m.example\S+ → docker.io\/library\/haproxy/);
  });
});

describe("an adopted template", () => {
  const running = (imagePullSecrets: object[]) => {
    const proxy = foreignKubeProxy();
    Object.assign(proxy.daemonSets[0].spec.template.spec, { imagePullSecrets });
    return bare({ ...proxy, nodes: nodesUpTo(3) });
  };

  it("restarts nothing if it has the mirror and the Secret already", () => {
    const images = { registry: "example.com", pullSecrets: "login" };
    const { plan, notices } = check({ kubeProxy: {}, images }, running([{ name: "login" }]));
    expect(notices).toContain("kube-proxy: adopted as it runs; nothing restarts");
    expect([plan.kubeProxy!.agent.isTemplateUnchanged, plan.kubeProxy!.waves.some(Boolean)]).toEqual([true, false]);
  });

  it("is rolled otherwise, and keeps its own Secrets", () => {
    const images = { pullSecrets: ["login", "theirs"] };
    const { kubeProxy } = plan({ kubeProxy: {}, images }, running([{ name: "theirs" }]));
    expect([kubeProxy!.agent.isTemplateUnchanged, kubeProxy!.waves.some(Boolean)]).toEqual([false, true]);
    expect(podOf(kubeProxy).imagePullSecrets).toEqual([{ name: "theirs" }, { name: "login" }]);
  });
});

describe("overrides", () => {
  const at = (version: string, overrides: object) =>
    check({ network: { plugin: "flannel", version }, images: { overrides } });

  it("pin a digest, and keep the tag", () => {
    const { plan, problems, notices } = at("v0.28.4", {
      [`${flannel}:v0.28.4`]: digest,
      [`${flannel}:v0.27.0`]: digest,
    });
    expect(problems).toEqual([]);
    expect(podOf(plan.plugin).containers[0]!.image).toBe(`${flannel}:v0.28.4@${digest}`);
    expect(notices).toContain(`overrides ${flannel}:v0.28.4@${digest}`);
  });

  it.each([
    [{ [`${flannel}:v0.27.0`]: digest }, "This is for v0.27.0."],
    [{ [flannel]: `m.example/flannel:v0.27.0@${digest}` }, "This is for v0.27.0."],
    [{ [flannel]: "m.example/flannel:v0.27.0" }, "This is for v0.27.0."],
    [{ [flannel]: `m.example/flannel@${digest}` }, "this does not say which."],
    [{ [flannel]: "m.example/flannel", [`${flannel}:v0.27.0`]: digest }, "This is for v0.27.0."],
  ])("never outlive their version: %j", (overrides, words) => {
    const { problems, refusal } = at("v0.28.4", overrides);
    expect(problems).toHaveLength(1);
    expect(refusal).toContain(`${words} The stack needs ${flannel}:v0.28.4.`);
  });

  it.each(["ghcr.io/flannel-io/flanel", "flannel/flannel"])("that match nothing are refused: %s", (key) => {
    expect(at("v0.28.4", { [key]: "m.example/flannel" }).refusal).toContain(`Did you mean ${flannel}?`);
  });

  describe("of kube-proxy", () => {
    const pin = (version: string) => ({ overrides: { [`registry.k8s.io/kube-proxy:${version}`]: digest } });
    const upgrade = (images: object) =>
      check({ kubeProxy: { version: "v1.34.3" }, images }, withProxy({ version: "v1.33.4" }));

    it("are needed for the new version, and not for the one that is left", () => {
      expect(upgrade(pin("v1.34.3")).problems).toEqual([]);
      expect(upgrade(pin("v1.33.4")).refusal).toContain("The stack needs registry.k8s.io/kube-proxy:v1.34.3.");
    });

    it("leave its version checked", () => {
      const { refusal } = check({ kubeProxy: { version: "v1.35.0" }, images: { registry, ...pin("v1.35.0") } });
      expect(refusal).toContain("kube-proxy must not be newer than the API server");
    });
  });
});
