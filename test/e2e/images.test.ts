import { afterAll, describe, expect, it } from "vitest";
import { imageNames } from "../lab/build/images";
import { on } from "../lab/machine";
import { controlPlane, worker } from "../lab/topology";
import {
  devSettings,
  expectNoChanges,
  failed,
  get,
  inLab,
  kubectl,
  leftovers,
  stackFile,
  succeeded,
  thorough,
  up,
  useLab,
} from "./harness";
import { createLogin, ctr, digestsOn, host, removeImages, startMirror, trustMirror } from "./images/mirror";
import { inTurn } from "./rotation";

describe("a mirror that asks for a login", inTurn("a mirror"), () => {
  useLab();

  const { busybox, flannel, flannelCni, haproxy, kubeProxy } = imageNames;
  const workers = [worker(1), worker(2)];
  const nodes = [controlPlane, ...workers];
  const images = { registry: `${host}/k8s`, pullSecrets: ["login"], overrides: {} as Record<string, string> };
  const cluster = { ...devSettings.cluster, apiEndpoint: "local" };
  let listed: { source: string; image: string }[] = [];
  let mirror: Awaited<ReturnType<typeof startMirror>> | undefined;
  afterAll(() => void mirror?.stop());

  const isWefts = (pod: string) => /^(weft|kube-flannel|kube-proxy)-/.test(pod);

  async function runningImages() {
    const pods = (await get("pods --all-namespaces")).items.filter(({ metadata }: any) => isWefts(metadata.name));
    const containers = pods.flatMap(({ spec }: any) => [...(spec.initContainers ?? []), ...spec.containers]);
    return new Set(containers.map(({ image }: any) => image));
  }

  it("is filled from `weft images`, which needs no passphrase", async () => {
    images.overrides[flannel] = (await digestsOn())[flannel]!;
    const command = ["weft", "images", "--config-file", stackFile({ cluster, images })];
    const result = await inLab(command, { env: { PULUMI_CONFIG_PASSPHRASE: undefined } });
    succeeded(result);
    const rows = result.stdout.split("\n").map((line) => line.split(/ +/));
    listed = rows.flatMap(([kind, source, image]) => (kind === "image" ? { source: source!, image: image! } : []));
    mirror = await startMirror(listed);
    await Promise.all(nodes.map(trustMirror));
    const upstream = [busybox, flannel, flannelCni, haproxy];
    await removeImages(controlPlane, upstream);
    await Promise.all(workers.map((node) => removeImages(node, [...upstream, kubeProxy])));
    expect(new Set(listed.map(({ source }) => source))).toEqual(
      new Set([busybox, `${flannel}@${images.overrides[flannel]}`, flannelCni, haproxy, kubeProxy]),
    );
  });

  it("stops a rollout before any restart, and names the Secret that is missing", thorough, async () => {
    const before = await kubectl("get pods --namespace kube-system --selector k8s-app=kube-proxy --output name");
    const output = failed(await up({ images, hosts: { cp1: devSettings.hosts.cp1 } }));
    expect(output).toContain("There is no Secret kube-system/login to pull with.");
    expect(output).toContain("`kubectl create namespace kube-flannel`");
    expect(await kubectl("get pods --namespace kube-system --selector k8s-app=kube-proxy --output name")).toBe(before);
  });

  it("names it on a first install too, in a namespace that was made by hand", thorough, async () => {
    await createLogin("kube-system", "login");
    await kubectl("create namespace kube-flannel");
    const output = failed(await up({ images }));
    expect(output).toContain("There is no Secret kube-flannel/login");
  });

  it("serves the agents, the probe and the balancers", async () => {
    for (const namespace of ["kube-system", "kube-flannel"]) await createLogin(namespace, "login");
    succeeded(await up({ cluster, images }));
    const expected = listed.map(({ image }) => image);
    expect(await runningImages()).toEqual(new Set(expected.filter((image) => !image.includes("busybox"))));
    expect(new Set(mirror!.served())).toEqual(new Set(mirror!.held));

    // The jobs and the probe's pods are gone, but their events are not.
    const events = (await get("events --all-namespaces --field-selector reason=Pulled")).items;
    const short = events.filter(({ involvedObject }: any) => involvedObject.name.startsWith("weft-"));
    const pulled = new Set(short.map(({ message }: any) => /"(.+?)"/.exec(message)![1]));
    expect(expected).toEqual(expect.arrayContaining([...pulled]));
    expect(pulled).toContain(`${images.registry}/library/busybox:1.37.0`);
    expect(await leftovers()).toEqual([]);
    await expectNoChanges({ cluster, images });
  });

  it("is left again when the section is dropped", thorough, async () => {
    for (const node of nodes) {
      const known = await digestsOn(node);
      for (const { source, image } of listed) {
        const copy = image.replace(/:[^:]+@/, "@");
        if (copy in known) await on(node, `${ctr} tag --force ${copy} ${source.replace(/@.*/, "")}`);
      }
    }
    mirror!.stop();
    succeeded(await up({ cluster, rollout: { waves: ["100%"], maxUnavailable: "100%" } }));
    expect(await runningImages()).toEqual(new Set([flannel, flannelCni, haproxy, kubeProxy]));
  });
});
