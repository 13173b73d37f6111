// Calico 3.33, whose images and commands are not those of the earlier lines.
import { describe, expect, test } from "vitest";
import { needsOf } from "../../../../cli/images/needs";
import { calicoInspection } from "../../../../components/calico/inspect";
import { stackSchema } from "../../../../components/cluster-network/settings";
import { canal, kubesprayCalico, upstreamCalico } from "../../../installs/calico";
import { afterRun, bare, calico, calicoNodeOf, type Cluster, podOf, specs, stepsOf } from "../../support/calico";
import { check, plan, type Plan, withJournal } from "../../support/facts";
import { afterAdoption, applied, expectAdopted, pool } from "../../support/installs";

const version = "v3.33.1";
const adopted = (objects: any[], stack: object = calico()) => afterAdoption(stack, applied([...objects, pool()]));
const deployed = ({ plugin }: Plan, key: string) => (plugin.agent.objects[key] as any).spec.template.spec.containers[0];
const component = (words: string) => ["/usr/bin/calico", "component", ...words.split(" ")];

/** What `weft images` lists of Calico, as `source → image` where the two differ. */
function imagesOf(args: object, cluster: Cluster) {
  const settings = stackSchema.parse(args);
  const network = settings.network.withInspected({ ...calicoInspection.unread, ...cluster });
  return needsOf({ ...settings, network }, cluster)
    .images.filter(({ image }) => image.includes(":v3."))
    .map(({ source, image }) => (source === image ? image : `${source} → ${image}`));
}

function expectStaged(planned: Plan) {
  const { initContainers = [], volumes } = podOf(planned);
  const at = initContainers.findIndex(({ name }) => name === "install-cni");
  const name = "cni-plugins-stage";
  expect(initContainers[at - 1]).toMatchObject({
    image: expect.stringMatching(/third-party-cni-plugins:v3\.33\.1$/),
    volumeMounts: [{ name, mountPath: "/stage" }],
  });
  expect(initContainers[at]).toMatchObject({ command: component("cni install"), securityContext: { runAsUser: 0 } });
  expect(initContainers[at]!.volumeMounts).toContainEqual({ name, mountPath: "/opt/cni/bin" });
  expect(volumes).toContainEqual({ name, emptyDir: {} });
}

test("no cluster gets it by default", () => {
  const { plan: planned, notices } = check(calico(), bare({ version: "v1.37.3" }));
  expect([calicoNodeOf(planned).image, notices]).toEqual([
    "quay.io/calico/node:v3.32.1",
    expect.stringContaining("is tested on Kubernetes 1.34 to 1.36"),
  ]);
  expect(check(calico({ version }), bare({ version: "v1.37.3" })).notices).not.toContain("is tested on");
});

describe.each(["calico", "canal"])("Weft's own %s", (plugin) => {
  const stack = (settings: object = {}, more: object = {}) =>
    calico({ plugin, version, typha: { replicas: 1 }, ...settings }, more);

  test("runs each part from the combined image, and installs the reference plugins", () => {
    const planned = plan(stack({ felix: { bpfEnabled: false } }), bare());
    expectStaged(planned);
    expect(podOf(planned).initContainers!.at(-1)!.command).toEqual(component("node init"));
    expect(deployed(planned, "typha").command).toEqual(component("typha"));
    expect(deployed(planned, "controllers")).toMatchObject({
      command: component("kube-controllers --health-port=9440"),
      readinessProbe: { httpGet: { port: 9440, path: "/readiness" } },
      livenessProbe: { httpGet: { port: 9440, path: "/liveness" } },
    });
  });

  test("is upgraded on the nodes first, from three images of a mirror", () => {
    const mirror = { images: { registry: "m.example" } };
    const before = afterRun(stack({ version: "v3.32.1" }, mirror));
    expect(stepsOf(plan(stack({}, mirror), before))).toEqual(["crds", "waves", "Typha", "controllers"]);
    expect(imagesOf(stack({}, mirror), before)).toEqual(
      ["calico", "node", "third-party-cni-plugins"].map(
        (name) => `quay.io/calico/${name}:${version} → m.example/calico/${name}:${version}`,
      ),
    );
  });

  test("goes back to the very template of 3.32, with Typha first", () => {
    const older = stack({ version: "v3.32.1" });
    const planned = plan(older, afterRun(stack(), afterRun(older)));
    expect(stepsOf(planned)).toEqual(["Typha", "waves", "controllers"]);
    expect(podOf(planned)).toEqual(podOf(plan(older, bare())));
  });

  test("is refused while an override names an image that is no more", () => {
    const images = { overrides: { "quay.io/calico/cni": "m.example/cni" } };
    expect(() => imagesOf(stack({}, { images }), bare())).toThrow(
      /no image from quay.io\/calico\/cni.*calico\/calico/s,
    );
  });
});

test("BIRD is checked by the new command", () => {
  const { readinessProbe, livenessProbe } = calicoNodeOf(plan(calico({ version, encapsulation: "none" }), bare()));
  expect([readinessProbe!.exec!.command, livenessProbe!.exec!.command]).toEqual([
    component("node health --felix-ready --bird-ready"),
    component("node health --felix-live --bird-live"),
  ]);
});

describe("an adopted 3.33", () => {
  test.each([upstreamCalico, canal])("is imported, and adopted as it runs (%#)", async (shape) => {
    const { stack } = await expectAdopted(applied([...shape({ version: "v3.33.0", typha: true }), pool()]));
    expect(stack.network.version).toBe("v3.33.0");
  });

  test("takes a patch release by its tags alone, and starts BGP with a flag that it knows", () => {
    const cluster = adopted(kubesprayCalico({ version: "v3.33.0" }));
    const planned = plan(calico({ version, encapsulation: "none" }), cluster);
    expect(podOf(planned).initContainers!.map(({ image }) => image)).toEqual([`docker.io/calico/calico:${version}`]);
    expect(calicoNodeOf(planned).readinessProbe!.exec!.command!.slice(-2)).toEqual(["--felix-ready", "--bird-ready"]);
  });

  test("is not taken to an earlier line", () => {
    expect(check(calico({ version: "v3.32.1" }), adopted(upstreamCalico({ version }))).refusal).toMatch(
      /weft:network.version.*no Calico before 3.33 has.*Stay on 3.33/s,
    );
  });
});

describe("an adopted 3.31 that is upgraded", () => {
  const exec = (line: string) => ({ exec: { command: line.split(" ") } });

  /** With the commands of Kubespray's and upstream's templates. */
  function install(change: (pod: any, controllers: any) => void = () => undefined) {
    const objects = kubesprayCalico({ typha: true });
    const [pod, controllers] = [objects[1].spec.template.spec, objects[2].spec.template.spec];
    const [installer, node] = [pod.initContainers[0], pod.containers[0]];
    installer.command = ["/opt/cni/bin/install"];
    pod.initContainers = [
      { name: "upgrade-ipam", image: installer.image, command: ["/opt/cni/bin/calico-ipam", "-upgrade"] },
      installer,
      { name: "mount-bpffs", image: node.image, command: ["calico-node", "-init", "-best-effort"] },
    ];
    node.lifecycle = { preStop: exec("/bin/calico-node -shutdown") };
    controllers.containers[0].readinessProbe = exec("/usr/bin/check-status -r");
    controllers.containers[0].livenessProbe = exec("/usr/bin/check-status -l");
    change(pod, controllers);
    return objects;
  }

  test("gets each command's new form, and its Deployments keep their user", () => {
    const planned = plan(calico({ version, encapsulation: "none" }), adopted(install()));
    expectStaged(planned);
    expect(podOf(planned).initContainers).toMatchObject([
      { command: ["/usr/bin/calico-ipam", "-upgrade"], securityContext: { runAsUser: 0 } },
      {},
      {},
      { command: component("node init --best-effort") },
    ]);
    expect(calicoNodeOf(planned)).not.toHaveProperty("command");
    expect(calicoNodeOf(planned)).toMatchObject({
      readinessProbe: { exec: { command: component("node health --felix-ready --bird-ready") } },
      lifecycle: { preStop: { exec: { command: component("node shutdown") } } },
    });
    const securityContext = { runAsUser: 999, runAsGroup: 0 };
    expect(deployed(planned, "typha")).toMatchObject({ command: component("typha"), securityContext });
    expect(deployed(planned, "controllers")).toMatchObject({
      command: component("kube-controllers --health-port=9440"),
      readinessProbe: { ...exec("/usr/bin/calico health --port=9440 --type=readiness"), timeoutSeconds: 10 },
      livenessProbe: exec("/usr/bin/calico health --port=9440 --type=liveness"),
      securityContext,
    });
  });

  test("keeps a user that the pod names", () => {
    const objects = install((_, controllers) => (controllers.securityContext = { runAsUser: 7 }));
    expect(deployed(plan(calico({ version }), adopted(objects)), "controllers").securityContext.runAsUser).toBe(7);
  });

  test("changes Canal's Calico, and leaves its flanneld", () => {
    const planned = plan(calico({ plugin: "canal", version }), adopted(canal(), calico({ plugin: "canal" })));
    expectStaged(planned);
    expect(podOf(planned).containers[1]).toEqual(canal()[1].spec.template.spec.containers[1]);
  });

  test.each([
    ["m.example/calico/cni", "m.example/calico/"],
    ["m.example/mirrored-calico-cni", "m.example/mirrored-calico-"],
    ["m.example/installer", "quay.io/calico/"],
  ])("with the installer from %s takes the new images from %s*, and the preview names them", (repository, prefix) => {
    const image = `${repository}:v3.31.7@sha256:${"a".repeat(64)}`;
    const cluster = adopted(
      install(({ initContainers }) => (initContainers[0].image = initContainers[1].image = image)),
    );
    const images = ["calico", "third-party-cni-plugins"].map((name) => `${prefix}${name}:${version}`);
    expect(imagesOf(calico({ version }), cluster)).toEqual([`docker.io/calico/node:${version}`, ...images]);
    expect(check(calico({ version }), cluster).notices).toContain(images.join(" and "));
  });

  test("is left alone by the next run, and goes back to the very template that was adopted", () => {
    const before = adopted(install());
    const after = afterAdoption(calico({ version }), before);
    for (const stack of [calico({ version }), calico()]) expect(stepsOf(plan(stack, after))).toEqual([]);

    const back = plan(calico({ version: "v3.31.7" }), after);
    expect(stepsOf(back)).toEqual(["Typha", "waves", "controllers"]);
    expect(podOf(back)).toEqual(install()[1].spec.template.spec);
    expect(specs(afterAdoption(calico({ version: "v3.31.7" }), after), "deployments")).toEqual(
      specs(before, "deployments"),
    );
  });

  test("is rolled back in the middle when the line is dropped", () => {
    const before = adopted(install());
    const rollout: any = { origin: before.daemonSets[0], target: "new", moved: [{ node: "w1" }], inFlight: [] };
    const { daemonSets } = afterAdoption(calico({ version }), before);
    const stopped = withJournal({ ...before, daemonSets }, "calico", { behind: [], rollout });
    expect(stepsOf(plan(calico(), stopped))).toEqual(["undo"]);
  });

  test.each<[string, (pod: any, controllers: any) => unknown]>([
    [
      "`sh -c /bin/calico-node -felix-ready` in container calico-node",
      ({ containers }) => (containers[0].readinessProbe.exec.command = ["sh", "-c", "/bin/calico-node -felix-ready"]),
    ],
    ["`calico-node -init -novel` in container mount-bpffs", (pod) => (pod.initContainers[2].command[2] = "-novel")],
    ["`/install-cni.sh` in container install-cni", (pod) => (pod.initContainers[1].command = ["/install-cni.sh"])],
    ["`--verbose` in container calico-kube-controllers", (_, { containers }) => (containers[0].args = ["--verbose"])],
    [
      "the image calico/pod2daemon-flexvol:v3.31.7 of container flexvol",
      (pod) => pod.initContainers.push({ name: "flexvol", image: "calico/pod2daemon-flexvol:v3.31.7" }),
    ],
  ])("is refused for %s, which 3.32 still takes", (words, change) => {
    const cluster = adopted(install(change));
    expect(check(calico({ version }), cluster).refusal).toContain(`nothing to replace ${words}.`);
    expect(check(calico({ version: "v3.32.1" }), cluster).problems).toEqual([]);
  });
});
