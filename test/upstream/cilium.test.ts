// Weft's Cilium against upstream's chart, as `helm template` renders it with its default values.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { plan } from "../unit/support/facts";
import { asRelease } from "../installs/cilium";
import { applied, expectAdopted } from "../unit/support/installs";
import { permissionsOf } from "./manifests";

const folder = process.env.WEFT_CILIUM_MANIFESTS;
if (!folder) {
  throw new Error(
    "Set WEFT_CILIUM_MANIFESTS to a folder that has the rendered chart as VERSION.yaml. See docs/development/lab.md.",
  );
}

const releases = readdirSync(folder).flatMap((name) => /^(v?\d[\d.]+)\.yaml$/.exec(name)?.[1] ?? []);

describe.each(releases)("Cilium %s", (version) => {
  const theirs = parseAllDocuments(readFileSync(join(folder, `${version}.yaml`), "utf8")).map((each) => each.toJS());
  const { agent } = plan({ network: { plugin: "cilium", version } }).plugin;
  const ours: any[] = [agent.daemonSet, ...Object.values(agent.objects)];
  const counterpart = ({ kind, metadata }: any) =>
    theirs.find((each) => each.kind === kind && each.metadata.name === metadata.name);

  test.each(["cilium", "cilium-operator"])("%s has no right that the chart's lacks", (account) => {
    const [own, allowed] = [permissionsOf(ours, account), permissionsOf(theirs, account)];
    expect(own.size).toBeGreaterThan(50);
    expect([...own].filter((permission) => !allowed.has(permission))).toEqual([]);
  });

  test("every object has upstream's name, and upstream's selectors find its pods", () => {
    for (const object of ours.filter(({ immutable }) => !immutable)) {
      expect(counterpart(object), object.metadata.name).toBeDefined();
      if (object.spec) {
        expect(object.spec.template.metadata.labels).toMatchObject(counterpart(object).spec.selector.matchLabels);
      }
    }
  });

  test("its release is imported and adopted as it runs, and a change reaches the agent and the operator", async () => {
    const { stack, after } = await expectAdopted(applied(asRelease(theirs.filter(Boolean))), "cilium");
    const { daemonSet, objects } = plan({ network: { ...stack.network, mtu: 1400 } }, after).plugin.agent;
    const copy: any = objects["config-cilium-config"];
    expect(copy.data).toMatchObject({ mtu: "1400", "cni-exclusive": "true" });
    expect(daemonSet.spec!.template.spec!.initContainers![0]!.command!.at(-1)).toContain(copy.metadata.name);
    expect(JSON.stringify([daemonSet, objects.operator])).not.toContain('"cilium-config"');
  });

  test("the agent has no capability that the chart's lacks", () => {
    const capabilitiesOf = ({ spec }: any): string[] =>
      spec.template.spec.containers[0].securityContext.capabilities.add;
    expect(capabilitiesOf(counterpart(agent.daemonSet))).toEqual(
      expect.arrayContaining(capabilitiesOf(agent.daemonSet)),
    );
  });
});
