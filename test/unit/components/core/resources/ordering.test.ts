import * as pulumi from "@pulumi/pulumi";
import { beforeEach, describe, expect, test } from "vitest";
import { ClusterNetwork } from "../../../../../components";
import { unknownOutput } from "../../../../../components/core/resources/engine";
import { isOfEarlierRun, refuseIfSkipped, unfinishedAmong } from "../../../../../components/core/resources/ordering";
import { bareCluster, declared, liveNode } from "../../../support/program";

/** What the SDK makes of each of the engine's answers. */
const outcomes = {
  succeeded: { id: pulumi.output("1"), stdin: pulumi.output("{}"), stdout: pulumi.output("") },
  "failed to update": { id: pulumi.output("1"), stdin: unknownOutput(), stdout: unknownOutput() },
  "failed, or is only previewed": { id: unknownOutput(), stdin: unknownOutput(), stdout: unknownOutput() },
  "was never created": { id: unknownOutput(), stdin: pulumi.output("{}"), stdout: pulumi.output(undefined) },
  "was never created, by Pulumi 3.259": { id: unknownOutput(), stdin: pulumi.output("{}"), stdout: unknownOutput() },
};

describe("what depends on a due Command", () => {
  beforeEach(() =>
    pulumi.runtime.setMocks({ newResource: () => ({ id: "", state: {} }), call: () => ({}) }, "weft", "prod", false),
  );

  async function urnAfter(outcome: object, hasOldInput: pulumi.Output<boolean>) {
    let next: Promise<unknown> | undefined;
    const urn = { apply: (check: (urn: string) => Promise<unknown>) => (next = check("the urn")) };
    refuseIfSkipped({ urn, ...outcome } as any, "weft-wave-1", hasOldInput);
    return next!.catch((error: unknown) => (error as Error).message);
  }
  const refusal = /weft-wave-1 is due and has not run.*--target or --exclude/s;

  test.each([
    ["succeeded", pulumi.output(false)],
    ["failed to update", pulumi.output(false)],
    ["failed, or is only previewed", unknownOutput()],
  ] as const)("is left to the engine if that %s", async (outcome, hasOldInput) => {
    expect(await urnAfter(outcomes[outcome], hasOldInput)).toBe("the urn");
  });

  test("is refused if the engine has kept an earlier run's input, or has skipped the creation", async () => {
    expect(await urnAfter(outcomes.succeeded, pulumi.output(true))).toMatch(refusal);
    expect(await urnAfter(outcomes["was never created"], pulumi.output(false))).toMatch(refusal);
    expect(await urnAfter(outcomes["was never created, by Pulumi 3.259"], pulumi.output(false))).toMatch(refusal);
  });
});

test.each([
  ["another run's", '{"run":"earlier"}', true],
  ["this run's", '{"run":"current"}', false],
  ["an unknown secret, as the provider previews it", "", false],
  ["missing", undefined, false],
])("an input that is %s, %j, shows a skipped Command: %s", (_, stdin, isOld) => {
  expect(isOfEarlierRun(stdin, "current")).toBe(isOld);
});

test("a Command that comes first only in this run stays a dependency unless it has succeeded", async () => {
  const commands: any[] = Object.entries(outcomes).map(([name, own]) => ({ name, urn: pulumi.output(name), ...own }));
  expect((await unfinishedAmong(commands)).map(({ name }: any) => name)).toEqual(Object.keys(outcomes).slice(1));
});

test("state gets the same dependencies, whether a host joins beside the agents, after them, in a batch or not at all", async () => {
  const network = { plugin: "flannel" } as const;
  const worker = liveNode("w1", { "weft/joined": "true" });
  const metadata = { ...worker.metadata, annotations: { "weft/rejoins": "[]" } };
  const joined = [liveNode("cp1"), { ...worker, metadata }];
  const recorded = async (args: object, nodes?: typeof joined) => {
    const { ssh } = await bareCluster({ nodes });
    const stack = { network, kubeProxy: {}, hosts: { w1: {} }, ssh, ...args };
    const { get } = await declared((opts) => new ClusterNetwork("weft", stack, opts), { onlyRecorded: true });
    const names = ["weft-join-token", "weft-join-w1", "weft-join-revoke", "weft-join-late-revoke", "weft-join-depart"];
    return names.map((name) =>
      get(name)
        .before.filter((each) => !each.endsWith("-config"))
        .sort(),
    );
  };
  const sideBySide = await recorded({});
  expect(await recorded({ kubeProxy: { mode: "nftables" } })).toEqual(sideBySide);
  expect(await recorded({ hosts: { w1: { rejoin: 1 } } }, joined)).toEqual(sideBySide);
  expect(await recorded({}, joined)).toEqual(sideBySide);
});
