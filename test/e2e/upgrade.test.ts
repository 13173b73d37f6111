// A stack that the last release deployed, and left in the middle of a rollout, goes on with this checkout.
import { beforeAll, expect, test } from "vitest";
import {
  checkoutAt,
  expectNoChanges,
  failed,
  fetchFrom,
  inLab,
  kubectl,
  leftovers,
  outputs,
  podIdentities,
  pulumiCommand,
  requireCommit,
  startWebPod,
  succeeded,
  transcript,
  up,
  useLab,
} from "./harness";
import { byNode } from "./rollout/agents";
import { loginsOn, w1 } from "./workers/machines";

/** Release 0.1.0. */
const release = "192e555de07711d9a22180051baf34e3d7fe665e";

// Before the lab, so that a shallow clone fails at once.
beforeAll(() => requireCommit(release));
useLab("--workers", "2");

const changed = { kubeProxy: { mode: "iptables", extraArgs: { v: 2 } } };

const hasChange = () => byNode("kube-proxy", (pod) => pod.spec.containers[0].command.includes("--v=2"));

/** Weft's own helper pods may take a moment to go after a run. */
async function lastingPods() {
  const lasting = /^(kube-flannel|coredns|web)-/;
  return (await podIdentities()).filter((pod) => lasting.test(pod)).sort();
}

const canaryPod = async () =>
  (await byNode("kube-proxy", ({ metadata, status }) => [metadata.uid, status.containerStatuses[0].restartCount])).w1;

let workload: string;

test("the release deploys, and stops a rollout of kube-proxy after its canary", async () => {
  const options = { cwd: await checkoutAt(release) };
  succeeded(await up({}, options));
  await kubectl("rollout status deployment/coredns --namespace kube-system --timeout 120s");
  const [, addresses] = await Promise.all([startWebPod("w1"), startWebPod("w2")]);
  workload = addresses[0]!;

  succeeded(await up({ ...changed, rollout: { stopAfterWave: 1, canary: "w1" } }, options));
  expect(await hasChange()).toEqual({ cp1: false, w1: true, w2: false });
});

test("--target is refused until a plain run has rewritten the release's state", async () => {
  const targeted = await inLab(pulumiCommand("up --yes --skip-preview --target **::weft-join-w1", changed));
  // A newer engine refuses by itself, before Weft can.
  expect(failed(targeted)).toMatch(/weft-repair( is due and has not run|' which .* not specified in --target)/);
  expect(await hasChange()).toEqual({ cp1: false, w1: true, w2: false });
});

test("this checkout finishes the rollout, and restarts neither the canary nor any other pod", async () => {
  const [others, canary] = [await lastingPods(), await canaryPod()];
  for (const name of ["kube-flannel", "coredns", "web"]) expect(others).toContainEqual(expect.stringContaining(name));

  expect(succeeded(await up(changed))).toContain("kube-proxy: the rollout goes on");
  expect(await hasChange()).toEqual({ cp1: true, w1: true, w2: true });
  expect((await outputs()).rollouts["kube-proxy"]).toMatchObject({ complete: true, pending: [], skipped: [] });
  expect(await canaryPod()).toEqual(canary);
  expect(await lastingPods()).toEqual(others);
  expect([await fetchFrom("w1", workload), await leftovers()]).toEqual(["w2", []]);
});

test("the next preview is empty", () => expectNoChanges(changed));

test("the changelog's command takes the SSH key of the release's joins out of the state", async () => {
  const hasKey = async () => {
    const { stdout } = await inLab(["pulumi", "stack", "export", "--show-secrets", "--stack", "dev"]);
    transcript.pop();
    return stdout.includes("PRIVATE KEY");
  };
  const before = [await hasKey(), await loginsOn(w1)];
  succeeded(await inLab(pulumiCommand("up --yes --skip-preview --replace **:remote:Command::**", changed)));
  expect([before[0], await hasKey(), await loginsOn(w1)]).toEqual([true, false, before[1]]);
  await expectNoChanges(changed);
});
