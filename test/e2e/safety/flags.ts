import { expect, test } from "vitest";
import { on } from "../../lab/machine";
import {
  anotherCheckout,
  failed,
  get,
  inLab,
  kubectl,
  podIdentities,
  pulumiCommand,
  succeeded,
  thorough,
  up,
} from "../harness";
import { countingUnavailable, uids } from "../rollout/agents";
import { loginsOn, w1, w2 } from "../workers/machines";
import {
  current,
  editProxyConfig,
  expectAtRest,
  flannel,
  inSystem,
  patch,
  proxyConfigMap,
  proxyWith,
  pulumi,
  stack,
  upWith,
} from "./stack";

/** An edited, a replaced and a deleted object. */
async function meddle() {
  await kubectl(`set env ${flannel} BY=hand`);
  await patch("clusterrole flannel", [{ op: "remove", path: "/rules/0" }]);
  await editProxyConfig();
  await kubectl("delete clusterrolebinding flannel");
}

async function expectRepaired() {
  const objects = [await get(flannel), await get(await proxyConfigMap()), await get("clusterrolebinding flannel")];
  expect(JSON.stringify(objects.map(({ spec, data }) => [spec, data]))).not.toMatch(/"hand"|99s/);
  await expectAtRest();
}

const proxyTemplate = async () => (await get(`daemonset kube-proxy ${inSystem}`)).spec.template;
const proxySet = "**DaemonSet::weft-kube-proxy";

export function flags() {
  test("--target with nothing due changes nothing, whichever order the last run had", async () => {
    for (const target of [proxySet, "**::weft-join-w1"]) succeeded(await upWith(`--target ${target}`));
    await expectAtRest();
  });

  test("--target on a DaemonSet is refused, and writes no template", async () => {
    const before = [await proxyTemplate(), await uids("kube-proxy")];
    const change = stack({ kubeProxy: proxyWith("39s") });
    for (const verb of ["preview", "up --yes --skip-preview"]) {
      expect(failed(await pulumi(`${verb} --target ${proxySet}`, change))).toMatch(/wave-\d is due and has not run/);
    }
    expect([await proxyTemplate(), await uids("kube-proxy")]).toEqual(before);
    await expectAtRest();
  });

  test("--target on a reset, or on the deletion of its Node, is refused", thorough, async () => {
    const before = await podIdentities();
    for (const target of ["**::weft-join-w2:reset", "**::weft-join-depart"]) {
      expect(failed(await upWith(`--target ${target}`, stack({ hosts: { w2: { state: "removed" } } })))).toContain(
        "is due and has not run",
      );
    }
    expect(await podIdentities()).toEqual(before);
    succeeded(await up(stack()));
    await expectAtRest();
  });

  test("--exclude of a wave, a drain or a reset is refused", thorough, async ({ skip }) => {
    skip(!(await inLab(["pulumi", "up", "--help"])).output.includes("--exclude "), "this engine has no --exclude");
    const before = [await proxyTemplate(), await uids("kube-proxy")];
    const removal = stack({ hosts: { w2: { state: "removed" } } });
    const cases = [
      ["**-wave-1", stack({ kubeProxy: proxyWith("39s") })],
      ["**-drain", removal],
      ["**:reset", removal],
    ] as const;
    for (const [urn, change] of cases) {
      expect(failed(await upWith(`--exclude ${urn}`, change))).toContain("is due and has not run");
      expect([await proxyTemplate(), await uids("kube-proxy")]).toEqual(before);
    }
    expect((await on(w2, "systemctl is-active kubelet")).trim()).toBe("active");
    await meddle();
    expect(failed(await upWith("--exclude **-repair"))).toContain("weft-repair is due and has not run");
    succeeded(await up(stack()));
    await expectRepaired();
  });

  test("--refresh repairs an edited, a replaced and a deleted object, and the state stays whole", async () => {
    await meddle();
    succeeded(await upWith("--refresh"));
    await expectRepaired();
    succeeded(await pulumi("preview --refresh --expect-no-changes"));
  });

  test.each([
    ["pulumi refresh first", "", true],
    ["--parallel 1", "--parallel 1", false],
    ["--continue-on-error", "--continue-on-error", false],
    ["--replace of every Kubernetes object", "--replace **$kubernetes:**", false],
  ])("so does a run with %s", thorough, async (_, flag, refreshes) => {
    await meddle();
    if (refreshes) succeeded(await pulumi("refresh --yes --skip-preview"));
    succeeded(await upWith(flag));
    await expectRepaired();
  });

  test("--target on one of them is refused or repairs, and a plain run does the rest", thorough, async () => {
    await meddle();
    expect(failed(await upWith("--refresh --target **ConfigMap::weft-kube-proxy-config"))).toContain(
      "weft-repair is due and has not run",
    );
    succeeded(await up(stack()));
    await expectRepaired();
  });

  test("--replace of the steps, the hosts' Commands and the provider runs no old work again", thorough, async () => {
    const before = [await podIdentities(), await loginsOn(w1)];
    const replaced = ["**:remote:Command::**", "**-wave-*", "**-install", "**::weft-claim", "**::weft-join-*"];
    expect(succeeded(await upWith(replaced.map((urn) => `--replace ${urn}`).join(" ")))).toMatch(/\d+ replaced/);
    await expectAtRest();
    succeeded(await upWith("--replace **providers:kubernetes::weft"));
    expect([await podIdentities(), await loginsOn(w1)]).toEqual(before);
    await expectAtRest();
  });

  test("--replace of the pin is refused, with a remedy that works", thorough, async () => {
    const [remedy] = /kubectl .*weft-owners/.exec(failed(await upWith("--replace **::weft-pin")))!;
    succeeded(await inLab(remedy.split(" ")));
    succeeded(await up(stack()));
    await expectAtRest();
  });

  test("--continue-on-error goes no further than a wave that has failed", thorough, async () => {
    const before = [(await get(flannel)).spec, (await uids("flannel")).w2];
    const change = stack({
      network: { plugin: "flannel", interface: "lo" },
      hosts: { w2: { state: "removed" } },
      rollout: { canary: "w1" },
    });
    expect(failed(await upWith("--continue-on-error", change))).toMatch(/Restored the earlier flannel/);
    expect([(await get(flannel)).spec, (await uids("flannel")).w2]).toEqual(before);
    succeeded(await up(stack()));
    await expectAtRest();
  });

  test("--continue-on-error deletes no Node whose reset has failed", thorough, async () => {
    const { uid } = (await get("node w2")).metadata;
    await on(w2, "mv /usr/bin/kubeadm /root");
    const output = failed(await upWith("--continue-on-error", stack({ hosts: { w2: { state: "removed" } } })));
    await on(w2, "mv /root/kubeadm /usr/bin");
    expect([output, (await get("node w2")).metadata.uid]).toEqual([expect.stringContaining("it lacks kubeadm"), uid]);
    succeeded(await up(stack()));
    await expectAtRest();
  });

  test("a stack that is renamed in the middle of a rollout finishes it", thorough, async () => {
    current.kubeProxy = proxyWith("33s");
    succeeded(await up(stack({ rollout: { stopAfterWave: 1 } })));
    // A rename moves the stack's file too, so it is done where there is none.
    const cwd = anotherCheckout();
    const rename = async (from: string, to: string) =>
      succeeded(await inLab(["pulumi", "stack", "rename", to, "--stack", from], { cwd }));
    await rename("dev", "renamed");
    try {
      const [result, most] = await countingUnavailable("kube-proxy", () =>
        inLab(pulumiCommand("up --yes --skip-preview", stack(), "renamed")),
      );
      expect([succeeded(result), most]).toEqual([expect.stringContaining("the rollout goes on"), 1]);
    } finally {
      await rename("renamed", "dev");
    }
    succeeded(await up(stack()));
    await expectAtRest();
  });
}
