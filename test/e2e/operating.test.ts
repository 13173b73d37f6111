// What an operator reads around a change: its plan, its diff, its Events, `weft status`, and the agents' metrics.
import { beforeAll, describe, expect, test } from "vitest";
import { on } from "../lab/machine";
import { versions } from "../lab/versions";
import { hasCalicoWithoutTypha } from "./calico/images";
import { useCiliumLab } from "./cilium/cluster";
import {
  encrypted,
  expectNoChanges,
  failed,
  get,
  impatient,
  inLab,
  kubectl,
  podIdentities,
  pulumiCommand,
  stackFile,
  succeeded,
  thorough,
  up,
  useLab,
} from "./harness";
import { weft } from "./looking/weft";
import { cp1, w1 } from "./rollout/agents";

const plan = (sections: Record<string, unknown>, ...flags: string[]) =>
  inLab(["weft", "plan", "--stack", "dev", "--config-file", stackFile(sections), ...flags]);

/** Scrapes w1's pod from another node, at the port that its annotation names. */
async function metricsOf(selector: string) {
  const { items } = await get(`pods --all-namespaces --selector ${selector} --field-selector spec.nodeName=w1`);
  const [{ metadata, status }] = items;
  return on(
    cp1,
    `curl -sS --retry 5 --retry-connrefused ${status.podIP}:${metadata.annotations["prometheus.io/port"]}/metrics`,
  );
}

describe("a change to Flannel and kube-proxy", thorough, () => {
  useLab();
  beforeAll(async () => void succeeded(await up()));

  test("has a plan that fits a screen, and shows no secret", async () => {
    expect(succeeded(await plan({}))).toBe("### Weft, stack dev: no changes\n");
    const secret = await encrypted("hush.example.com");
    const agents = { flannel: { env: { NOTE: "@all <{%b%}>" } } };
    const sections = { network: { plugin: "flannel", mtu: 1400 }, agents, images: { registry: secret } };
    expect(failed(await plan({ agents: { flannel: { env: { TOKEN: secret } } } }))).toContain("would be plain text");
    const markdown = succeeded(await plan(sections));
    expect(markdown).toMatch(/mtu unset → 1400.*`@all`.*restarts on 3 nodes.*In 2 waves/s);
    expect(markdown.split("<details>")[0]!.split("\n").length).toBeLessThan(25);
    const { stdout } = await plan(sections, "--json");
    expect(JSON.parse(stdout).changes.find(({ subject }: any) => subject === "flannel")).toMatchObject({
      kind: "restart",
      subject: "flannel",
      waves: [1, 2],
    });
    expect(markdown + stdout).not.toContain("hush");
    expect(failed(await plan({ network: { plugin: "flanel" } }))).toMatch(/has failed.*Did you mean flannel/s);
  });

  test.each([
    [{ network: { plugin: "flannel", mtu: 1400 } }, "1400"],
    [{ kubeProxy: { mode: "nftables" } }, "nftables"],
  ])("has a short diff: %j", async (sections, value) => {
    const diff = succeeded(await inLab(pulumiCommand("preview --diff", sections)));
    const lines = diff.split("\n");
    expect(diff).toContain(value);
    expect(lines.length).toBeLessThan(150);
    expect(lines.filter((line) => line.length > 400 && !line.includes("restarts on"))).toEqual([]);
  });

  const agents = {
    "kube-proxy": { metrics: true, labels: { team: "net" } },
    flannel: { resources: { limits: { cpu: 0.5, memory: "0.25Gi" } }, priorityClassName: "net", env: { A: "$(B)" } },
  };

  test("stops before any pod does, for a PriorityClass that is missing", async () => {
    const pods = await podIdentities();
    expect(failed(await up({ agents: { flannel: agents.flannel } }))).toContain("no PriorityClass net");
    expect(await podIdentities()).toEqual(pods);
    await kubectl("create priorityclass net --value 1000");
  });

  test("brings the stack's settings to the pods, shows in `weft status`, and leaves Events", async () => {
    succeeded(await up({ agents, rollout: { stopAfterWave: 1 } }));
    const status = await weft("incomplete", "status");
    expect(status).toMatch(/v1\.34\.3 +iptables.*as stopAfterWave asks.*metrics unset → 10249/s);
    succeeded(await up({ agents }));
    await expectNoChanges({ agents });
    await weft("healthy", "status");
    expect(await metricsOf("team=net")).toContain("kubeproxy_sync_proxy_rules_duration_seconds");
    const [pod] = (await get("pods --namespace kube-flannel")).items;
    expect([pod.spec.priority, pod.spec.containers[0].resources.limits]).toEqual([
      1000,
      { cpu: "500m", memory: "256Mi" },
    ]);
    expect(await on(w1, "cat /proc/$(pgrep flanneld)/environ")).toContain("A=$(B)\0");
    expect(await kubectl("describe node w1")).toMatch(
      /AgentChanging .* weft .*flannel: .*AgentChanged .*traffic flows/s,
    );
  });

  test("that fails is paused, and its rollback leaves Events", async () => {
    const harmful = {
      ...agents,
      flannel: { ...agents.flannel, resources: { requests: { memory: "6Mi" }, limits: { memory: "6Mi" } } },
    };
    failed(await up({ agents: harmful, rollout: { ...impatient, canary: w1.name, onFailure: "pause" } }));
    expect(await weft("faulty", "status")).toContain("is paused after a failure");
    succeeded(await up({ agents }));
    expect(await kubectl("describe node w1")).toMatch(/Warning +AgentChangeFailed .*AgentRolledBack/s);
  });
});

describe("Cilium", thorough, () => {
  useCiliumLab();

  test("serves metrics", async () => {
    succeeded(await up({ network: { plugin: "cilium" }, agents: { cilium: { metrics: true } } }));
    expect(await metricsOf("k8s-app=cilium")).toContain("cilium_endpoint_state");
  });
});

describe("Calico", { skip: thorough.skip || !hasCalicoWithoutTypha(versions.calico) }, () => {
  useLab();

  test("serves metrics", async () => {
    succeeded(
      await up({ network: { plugin: "calico", version: versions.calico }, agents: { calico: { metrics: 9300 } } }),
    );
    expect(await metricsOf("k8s-app=calico-node")).toContain("felix_active_local_endpoints");
  });
});
