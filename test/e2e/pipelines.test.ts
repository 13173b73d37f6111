import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { kubeconfigFile } from "../lab/control-plane";
import { identityFile, knownHostsFile } from "../lab/ssh";
import { labEnvironment } from "../lab/toolchain";
import { examplePath } from "../unit/support/examples";
import {
  anotherCheckout,
  clusterFingerprint,
  devSettings,
  failed,
  get,
  inLab,
  kubectl,
  leftovers,
  scratch,
  scratchFile,
  stackFile,
  succeeded,
  taintsOf,
  thorough,
  transcript,
  useLab,
} from "./harness";
import { onGithub, onGitlab, type Project } from "./pipelines/runners";

describe("the example pipelines", thorough, () => {
  useLab();

  let project: Project;
  let readerKubeconfig: string;
  const runners = [onGithub, onGitlab];
  const ssh = { user: "ops", knownHosts: "known_hosts" };
  const first = { ssh, hosts: { w1: devSettings.hosts.w1 } };
  const second = { ssh, kubeProxy: { mode: "iptables", config: { conntrack: { tcpCloseWaitTimeout: "2h" } } } };
  const third = { ...second, network: { plugin: "flannel", mtu: 1400 } };

  const commit = (sections: Record<string, unknown>) =>
    copyFileSync(stackFile(sections), join(project.checkout, "Pulumi.prod.yaml"));

  /** With the lab's own kubeconfig and SSH files, in yet another checkout. */
  function asAdministrator(words: string) {
    const cwd = anotherCheckout();
    for (const name of ["Pulumi.prod.yaml", "known_hosts"]) copyFileSync(join(project.checkout, name), join(cwd, name));
    const env = { PULUMI_BACKEND_URL: `file://${project.backend}` };
    return inLab(["pulumi", ...words.split(" "), "--stack", "prod", "--non-interactive"], { cwd, env });
  }

  /** What a preview would do, but for what is new in each run: its steps' ids and its join token's. */
  function diffOf(json: string) {
    const random = /(?<=\\"run\\":\\")[\da-f-]+|(?<=\\"revoke\\":\[\\")\w+/g;
    const { steps, changeSummary, diagnostics } = JSON.parse(json.replace(random, ""));
    const changes = steps
      .filter(({ op }: any) => !["same", "refresh"].includes(op))
      .map(({ op, urn, diffReasons, newState }: any) => [
        urn,
        // The official provider gives its reasons in any order.
        { op, diffReasons: diffReasons?.toSorted(), inputs: newState?.inputs },
      ]);
    const said = diagnostics.filter(({ severity }: any) => severity === "info").map(({ message }: any) => message);
    return { changeSummary, changes: Object.fromEntries(changes), said: said.sort() };
  }

  async function expectSameDiff() {
    const before = await clusterFingerprint();
    const own = await asAdministrator("preview --json");
    succeeded(own);
    expect(diffOf(own.stdout).changeSummary.update).toBeGreaterThan(0);
    for (const run of runners) {
      const result = await run(project, "preview", 'pulumi preview --stack "$STACK" --non-interactive --json');
      succeeded(result);
      expect.soft(diffOf(result.stdout)).toEqual(diffOf(own.stdout));
    }
    expect(await clusterFingerprint()).toEqual(before);
  }

  const podsOf = async (selector: string): Promise<string[]> =>
    (await get(`pods --all-namespaces --selector ${selector}`)).items.map(({ metadata }: any) => metadata.uid);

  async function survivorsOf(selector: string, old: string[]) {
    return (await podsOf(selector)).filter((uid) => old.includes(uid)).length;
  }

  beforeAll(async () => {
    await kubectl(`apply --filename ${examplePath("pipelines/read-only-role.yaml")}`);
    const made = await inLab([examplePath("pipelines/read-only-kubeconfig.sh")]);
    succeeded(made);
    // The command has printed the token, as it is meant to.
    transcript.pop();
    readerKubeconfig = made.stdout;
    const shared = { PULUMI_CONFIG_PASSPHRASE: labEnvironment.PULUMI_CONFIG_PASSPHRASE! };
    const environments = {
      "weft-read": { ...shared, KUBECONFIG: readerKubeconfig },
      "weft-deploy": {
        ...shared,
        KUBECONFIG: readFileSync(kubeconfigFile, "utf8"),
        // The value is as a browser's form leaves it.
        SSH_PRIVATE_KEY: readFileSync(identityFile, "utf8").trim().replaceAll("\n", "\r\n"),
      },
    };
    project = { checkout: anotherCheckout(), backend: scratch(), environments };
    copyFileSync(knownHostsFile, join(project.checkout, "known_hosts"));
    commit(first);
    succeeded(await asAdministrator("stack init --no-select"));
  });

  test("a first install is previewed with the read-only role, and made by GitLab's job", async () => {
    expect.soft((await onGitlab(project, "preview")).output).toMatch(/flannel: installed.*\d+ resources of Weft's/s);
    succeeded(await onGitlab(project, "canary"));
    expect(await taintsOf("w1")).toEqual([]);
  });

  test("a new worker and a change to kube-proxy give the administrator's diff, with no SSH key or known_hosts", async () => {
    commit({ ...second, ssh: devSettings.ssh });
    const output = succeeded(await onGithub(project, "preview"));
    expect(output).toContain("join: `w2`");
    expect(output).toMatch(/Not checked.*the SSH logins .* no SSH key \(`weft:ssh.privateKey`\) and no host key/s);
    await expectSameDiff();
  });

  test("a join without them is refused, and writes nothing", async () => {
    commit({ ssh: devSettings.ssh });
    const before = await clusterFingerprint();
    expect(failed(await onGithub(project, "canary"))).toMatch(/That file cannot be read.*has no key for/s);
    expect(await clusterFingerprint()).toEqual(before);
  });

  test("GitHub's canary joins the worker and restarts one node; the rest follow", async () => {
    commit(second);
    const old = await podsOf("k8s-app=kube-proxy");
    succeeded(await onGithub(project, "canary"));
    expect([await survivorsOf("k8s-app=kube-proxy", old), await taintsOf("w2")]).toEqual([1, []]);
    succeeded(await onGithub(project, "rest"));
    expect([await survivorsOf("k8s-app=kube-proxy", old), await leftovers()]).toEqual([0, []]);
  });

  test("GitLab previews a change to Flannel and rolls it in two jobs, between which the drift check fails", async () => {
    commit(third);
    await expectSameDiff();
    const old = await podsOf("app=flannel");
    succeeded(await onGitlab(project, "canary"));
    expect(await survivorsOf("app=flannel", old)).toBe(2);
    expect(failed(await onGitlab(project, "drift"))).toContain("the rollout goes on");
    succeeded(await onGitlab(project, "rest"));
    expect(await survivorsOf("app=flannel", old)).toBe(0);
  });

  test("the drift check passes", async () => {
    for (const run of runners) succeeded(await run(project, "drift"));
  });

  test("it fails after an edit of an agent's RBAC or its DaemonSet, until the pipeline has run", async () => {
    const patch = JSON.stringify([{ op: "remove", path: "/rules/0" }]);
    await kubectl(`patch clusterrole flannel --type json --patch ${patch}`);
    expect
      .soft(failed(await onGithub(project, "drift")))
      .toMatch(/ClusterRole flannel has been changed.*no changes were expected/s);
    await kubectl("set env daemonset/kube-proxy --namespace kube-system BY=hand");
    expect.soft(failed(await onGitlab(project, "drift"))).toMatch(/kube-proxy: .*edit.*no changes were expected/s);
    succeeded(await onGithub(project, "canary"));
    succeeded(await onGithub(project, "drift"));
  });

  test("the role serves `weft images` and `weft import`, and may neither write nor read a Secret", async () => {
    const env = { KUBECONFIG: scratchFile(readerKubeconfig) };
    const options = { env, cwd: project.checkout };
    expect.soft((await inLab(["weft", "images", "--stack", "prod"], options)).stdout).toContain("flannel");
    expect.soft((await inLab(["weft", "import"], options)).stdout).toContain("plugin: flannel");
    for (const words of ["get secrets --namespace kube-system", "label node w1 a=b"]) {
      expect(failed(await inLab(["kubectl", ...words.split(" ")], { env }))).toContain("Forbidden");
    }
  });

  test("no log holds a credential, nor does the state that a pull request can decrypt", async () => {
    const state = succeeded(await asAdministrator("stack export --show-secrets"));
    expect(state).toContain("10.99.0.22");
    const credentials = [
      readFileSync(identityFile, "utf8").split("\n")[2]!,
      parse(readFileSync(kubeconfigFile, "utf8")).users[0].user["client-key-data"],
      parse(readerKubeconfig).users[0].user.token,
    ];
    expect(credentials.map((each) => transcript.join("\n").includes(each))).toEqual([false, false, false]);
  });
});
