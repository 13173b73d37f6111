// What has changed in Flannel from v0.28.6 to v0.29.
import { describe, expect, test } from "vitest";
import { canal } from "../../../installs/calico";
import { upstreamFlannel } from "../../../installs/flannel";
import { afterRun, bare, podOf } from "../../support/calico";
import { check, plan } from "../../support/facts";
import { afterAdoption, applied, expectAdopted, imported } from "../../support/installs";

const flannel = (settings: object = {}) => ({ network: { plugin: "flannel", ...settings } });
const imageOf = (version: string) => `ghcr.io/flannel-io/flannel:${version}`;

/** In the shape of v0.29's manifest. */
function newest(change: (config: Record<string, string>) => void = () => undefined, version = "v0.29.0") {
  const objects = upstreamFlannel({ image: imageOf(version), flags: ["--healthz-port=8081"] });
  const { initContainers, containers } = objects.at(-1).spec.template.spec;
  initContainers[0].image = "ghcr.io/flannel-io/flannel-cni-plugin:v1.10.0-flannel1";
  initContainers[1].args = initContainers[1].command.slice(2);
  initContainers[1].command = ["/opt/bin/install-conf"];
  containers[0].ports = [{ name: "healthz", containerPort: 8081, protocol: "TCP" }];
  containers[0].readinessProbe = { httpGet: { path: "/readyz", port: "healthz" } };
  change(objects.at(-2).data);
  return objects;
}

test("Weft's own goes to v0.29 by flanneld's image alone", () => {
  const before = podOf(plan(flannel(), bare()));
  const after = podOf(plan(flannel({ version: "v0.29.0" }), afterRun(flannel())));
  expect(JSON.stringify(after)).toBe(JSON.stringify(before).replaceAll("v0.28.4", "v0.29.0"));
});

describe("upstream's v0.29", () => {
  test("is adopted as it runs, and Weft finds its CNI configuration", async () => {
    const { stack, after } = await expectAdopted(applied(newest()));
    expect(stack.network).toMatchObject({ version: "v0.29.0", backend: "vxlan" });
    const copy: any = plan(flannel({ mtu: 1400 }), after).plugin.agent.objects["config-kube-flannel-cfg"];
    expect(JSON.parse(copy.data["cni-conf.json"]).plugins[0].delegate.mtu).toBe(1400);
  });

  test("has the port of the balancer's health check, so that needs another", () => {
    const cluster = afterAdoption(flannel(), applied(newest()));
    const withBalancer = (localBalancer: object) =>
      check({ ...flannel(), cluster: { apiEndpoint: "local", localBalancer } }, cluster).refusal;
    expect(withBalancer({})).toMatch(/localBalancer.healthPort.*DaemonSet kube-flannel-ds has that port/s);
    expect(withBalancer({ healthPort: 8091 })).not.toContain("healthPort");
  });

  test.each([
    ["v0.28.9", ""],
    ["v0.28.8", "uses: the probe /readyz."],
    ["v0.28.4", "uses: the program install-conf, the probe /readyz."],
  ])("is taken back to %s only if that can start from its template", (version, words) => {
    const { problems } = check(flannel({ version }), afterAdoption(flannel(), applied(newest())));
    const expected = { reason: expect.stringContaining(words), remedy: "Use v0.28.9 or later." };
    expect(problems).toMatchObject(words ? [expected] : []);
  });

  test("without a back end runs VXLAN, where an earlier release runs UDP", async () => {
    const withoutBackend = (config: Record<string, string>) =>
      (config["net-conf.json"] = '{"Network":"10.244.0.0/16"}');
    const { stack, after } = await expectAdopted(applied(newest(withoutBackend)));
    expect(stack.network.backend).toBe("vxlan");
    const copy: any = plan(flannel({ mtu: 1400 }), after).plugin.agent.objects["config-kube-flannel-cfg"];
    expect(JSON.parse(copy.data["net-conf.json"]).Backend).toEqual({ Type: "vxlan", MTU: 1450 });
    expect(check(flannel({ version: "v0.28.9" }), after).refusal).toContain("VXLAN as the default back end");
    expect((await imported(applied(newest(withoutBackend, "v0.28.9")))).said).toContain('its back end is "udp"');
  });
});

describe("a host that joins needs br_netfilter", () => {
  const needsOf = (args: object, cluster = bare()) => plan(args, cluster).plugin.agent.hostNeeds!;

  test.each([
    ["v0.29.0", "bridge", true, true],
    ["v0.29.0", "ptp", false, false],
    ["v0.28.9", "ptp", false, true],
    ["v0.28.9", "ptp", true, false],
    ["v0.27.4", "ptp", true, true],
  ])("for an adopted %s with %s and EnableNFTables %s: %s", (version, type, EnableNFTables, isNeeded) => {
    const objects = newest((config) => {
      config["cni-conf.json"] = JSON.stringify({ plugins: [{ type: "flannel", delegate: { type } }] });
      config["net-conf.json"] = JSON.stringify({ ...JSON.parse(config["net-conf.json"]!), EnableNFTables });
    }, version);
    const { modules, executables } = needsOf(flannel(), applied(objects));
    expect(["br_netfilter" in modules, executables[0]]).toEqual([isNeeded, `/opt/cni/bin/${type}`]);
  });

  test("for Weft's own Flannel, and for Canal until v0.29", () => {
    const withCanal = (flannelVersion: string) => ({ network: { plugin: "canal", flannelVersion } });
    const needs = [
      needsOf(flannel({ version: "v0.29.0" })),
      needsOf(withCanal("v0.28.4")),
      needsOf(withCanal("v0.29.0")),
      needsOf(withCanal("v0.29.0"), applied(canal())),
    ];
    expect(needs.map(({ modules }) => "br_netfilter" in modules)).toEqual([true, true, false, false]);
  });
});
