import { expect, test } from "vitest";
import { baselineUserChecks, requireUserChecks } from "../../../../cluster/rollout/user-checks";
import { serveApi } from "../../support/api-server";
import { defaultPolicy, rolloutOf } from "../../support/simulated-cluster";

/** The checks `shop` and `mail`, on a cluster whose node failed these of the probe's checks before the change. */
async function checked(failed: string[] = []) {
  let down: string[] = [];
  const { api, context, reports } = await serveApi(({ path }) => (down.includes(path.slice(1)) ? 503 : {}));
  const policyWith = (failing: string[]) => {
    down = failing;
    const checks = ["shop", "mail"].map((name) => {
      const timeoutSeconds = failing.includes(name) ? 0.1 : 30;
      return { kind: "url" as const, name, url: `${api.server}/${name}`, timeoutSeconds };
    });
    return { ...defaultPolicy, checks };
  };
  const state = rolloutOf({ baselines: [{ node: "w1", failed }] });
  return {
    reports,
    before: (...failing: string[]) => baselineUserChecks(policyWith(failing), state, context),
    after: (...failing: string[]) => requireUserChecks(policyWith(failing), state, context.signal),
  };
}

test("a check that passed before the change must pass after it", async () => {
  const { before, after } = await checked();
  await before();
  await after();
  await expect(after("mail")).rejects.toThrow(/fails after the change\.\nmail:/);
});

test.each([[[]], [["dns"]]])("one that fails already stops a change that has only %j to repair", async (failed) => {
  await expect((await checked(failed)).before("shop")).rejects.toThrow(/fails before the change\.\nshop:/);
});

test("on a broken network it counts from when it first passes, and the others from the start", async () => {
  const { before, after, reports } = await checked(["pod/4"]);
  await before("shop");
  expect(reports).toEqual([expect.stringContaining("shop fails already")]);
  await after("shop");
  await expect(after("shop", "mail")).rejects.toThrow(/^(?!.*shop).*mail:/s);
  await after();
  await expect(after("shop")).rejects.toThrow("shop:");
});
