// Calico and Canal from the manifests of their makers and of Kubespray, which the lab does not have of its own.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { imageNames } from "../lab/build/images";
import { on } from "../lab/machine";
import { waitUntil } from "../lab/process";
import { gateway, worker } from "../lab/topology";
import { versions } from "../lab/versions";
import { manifest, manifestsFolder } from "../upstream/manifests";
import { adopts, applyAll, expectUninstalled, installCalico, type Scenario, variablesIn } from "./adoption/scenario";
import { cp1, deniedRequests, imagesOf, inSystem, w1, w2 } from "./calico/cluster";
import { hasCalico } from "./calico/images";
import { get, kubectl, useLab } from "./harness";

const version = versions.olderCalico;
const has = (folder: string, name: string) =>
  hasCalico(version, versions.calico) && existsSync(join(manifestsFolder ?? "/nowhere", folder, `${name}.yaml`));

const own = (kind: string, name: string, spec: object) => ({
  apiVersion: "crd.projectcalico.org/v1",
  kind,
  metadata: { name },
  spec,
});
const router = worker(3);
const peer = { peerIP: router.address, asNumber: 64600 };

/** BIRD, on a machine that is no node. */
async function startRouter() {
  const sessions = [cp1, w1, w2].map(
    ({ name, address }) =>
      `protocol bgp ${name} { local as ${peer.asNumber}; neighbor ${address} as 64512; graceful restart; export none; }`,
  );
  const input = [`router id ${router.address};`, "protocol device {}", ...sessions].join("\n");
  const run = `ctr --namespace k8s.io run --detach --privileged --net-host --mount type=bind,src=/srv,dst=/srv,options=rbind:rw`;
  await on(router, `mkdir -p /srv && cat >/srv/bird.conf`, { input });
  await on(
    router,
    `${run} quay.io/calico/node:${version} router bird -f -c /srv/bird.conf -s /srv/bird.ctl </dev/null >/dev/null`,
  );
}

async function routesAtRouter() {
  return on(router, "ctr --namespace k8s.io tasks exec --exec-id ask router birdcl -s /srv/bird.ctl show route all");
}

/** With a variable, a field of Felix and a BGP peer that someone has set by hand. */
function calico(objects: () => any[], name: string, variables: Record<string, string> = {}) {
  const daemonSet = `daemonset/${name} ${inSystem}`;
  const handSet = { CALICO_STARTUP_LOGLEVEL: "WARNING", ...variables };
  const install = async () => {
    const all = JSON.parse(
      JSON.stringify(objects()).replace(/docker\.io\/flannel\/flannel:[\w.]+/, imageNames.flannel),
    );
    await installCalico(all, name, handSet);
    await kubectl(`patch felixconfigurations default --type merge --patch {"spec":{"routeRefreshInterval":"45s"}}`);
    await applyAll([own("BGPPeer", "rack", peer)]);
  };
  const expectHandSet = async () => {
    expect(await variablesIn(daemonSet, "calico-node")).toMatchObject(handSet);
    expect((await get("felixconfigurations default")).spec.routeRefreshInterval).toBe("45s");
    expect((await get("bgppeers rack")).spec).toEqual(peer);
  };
  const said = [/variable CALICO_STARTUP_LOGLEVEL/, /v3\.30\.0/];
  // Felix never becomes Ready where the template looks for it.
  const harmful = { felix: { healthPort: 9, healthHost: gateway.address } };
  return {
    daemonSet,
    install,
    expectHandSet,
    said,
    harmful,
    variables: "calico_version: v3.30.0",
  } satisfies Partial<Scenario>;
}

function upgrade(app: string, ...deployments: string[]) {
  return {
    change: { version: versions.calico, mtu: 1400 },
    expectChanged: async () => {
      const images = await Promise.all([app, ...deployments].map(imagesOf));
      expect(images.flat().filter((image) => !image.endsWith(versions.calico))).toEqual([]);
      expect(await deniedRequests()).toEqual([]);
    },
  };
}

describe("upstream's Calico, with BGP and Typha", { skip: !has(version, "calico-typha") }, () => {
  useLab("--workers", "3");
  // The lab's kernel has no IP-in-IP.
  const install = calico(() => manifest(version, "calico-typha"), "calico-node", { CALICO_IPV4POOL_IPIP: "Never" });
  const bgp = { peers: { rack: { address: peer.peerIP, asNumber: peer.asNumber } } };
  const state = adopts({
    ...install,
    install: () => Promise.all([startRouter(), install.install()]),
    expectHandSet: async () => {
      await install.expectHandSet();
      await waitUntil("the router to hear of w1's pods", async () =>
        (await routesAtRouter()).includes(`via ${w1.address}`),
      );
    },
    ...upgrade("calico-node", "calico-typha", "calico-kube-controllers"),
    imported: { plugin: "calico", version, encapsulation: "none", typha: { replicas: 1 }, bgp },
  });

  test("state: removed takes all but the role and binding that serve Kubernetes' garbage collector", () =>
    expectUninstalled(state.stack, /calico/, ["calico-tier-getter", "calico-tier-getter"]));
});

describe("Kubespray's Calico, with VXLAN", { skip: !has("kubespray", "calico") }, () => {
  useLab();
  // The lab's nodes lack the bandwidth plugin.
  const withoutBandwidth = (_: string, value: unknown) =>
    typeof value === "string" ? value.replace(/,\s*\{\s*"type":\s*"bandwidth"[^}]*\}\s*\}/, "") : value;
  const install = calico(
    () => JSON.parse(JSON.stringify(manifest("kubespray", "calico"), withoutBandwidth)),
    "calico-node",
  );
  adopts({
    ...install,
    ...upgrade("calico-node", "calico-kube-controllers"),
    said: [...install.said, /BGPPeer rack/],
    imported: { plugin: "calico", version, encapsulation: "vxlan", felix: { DefaultEndpointToHostAction: "RETURN" } },
  });
});

describe("upstream's Canal", { skip: !has(version, "canal") }, () => {
  useLab();
  adopts({
    ...calico(() => manifest(version, "canal"), "canal"),
    ...upgrade("calico-kube-controllers"),
    variables: "kube_network_plugin: canal\ncalico_version: v3.30.0",
    imported: { plugin: "canal", version, flannelVersion: versions.flannel, backend: "vxlan" },
  });
});
