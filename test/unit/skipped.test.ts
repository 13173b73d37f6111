import * as pulumi from "@pulumi/pulumi";
import { expect, test } from "vitest";
import { refuseIfSkipped } from "../../components/core/resources/ordering";
import { unknownOutput } from "../../components/core/resources/engine";

async function urnAfter(stdin: pulumi.Output<string | undefined>) {
  let next: Promise<unknown> | undefined;
  const urn = { apply: (check: (urn: string) => Promise<unknown>) => (next = check("the urn")) };
  refuseIfSkipped({ urn, stdin } as any, "weft-wave-1", "this-run");
  return next!.catch((error: unknown) => (error as Error).message);
}

test("what depends on a due Command goes on once that has this run's input, or while a preview does not know", async () => {
  expect([await urnAfter(pulumi.output("{this-run}")), await urnAfter(unknownOutput())]).toEqual([
    "the urn",
    "the urn",
  ]);
});

test("it is refused if the engine has kept an earlier run's", async () => {
  expect(await urnAfter(pulumi.output("{earlier}"))).toMatch(
    /weft-wave-1 is due and has not run.*--target or --exclude/s,
  );
});
