import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { source } from "../../support/files";
import { Machine, ourCa } from "../../support/machine";

const conf = "etc/kubernetes/kubelet.conf";
const manifest = "etc/kubernetes/manifests/balancer.yaml";

/** @param curl Cases for a `case` on curl's arguments. Any other request succeeds, and sees a new heartbeat. */
function node(curl = "", patience = 0) {
  const machine = new Machine();
  const { box } = machine;
  machine.kubeletConf(ourCa, "w1");
  box.program(
    "curl",
    `echo "curl: refused" >"$9"; case "$*" in ${curl} *revision) cat ${manifest} ;; *leases*) echo "\\"renewTime\\": \\"$(date +%N)\\"" ;; esac`,
  );
  const variables = {
    NODE: "w1",
    SERVER: "127.0.0.1:9",
    PORT: 9,
    HEALTH_PORT: 19,
    KUBE_DIR: box.path("etc/kubernetes"),
    MANIFEST_NAME: "manifests/balancer.yaml",
    STORE: box.path("store"),
    PATIENCE: patience,
    MANIFEST: "new",
    REVISION: "new",
    UPSTREAMS: "192.0.2.1:6443 192.0.2.2:6443",
  };
  const env = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  const run = (...verbs: string[]) => {
    const { status, stdout } = box.run(["env", ...env, "sh", source("cluster/nodes/api-endpoint.sh"), ...verbs]);
    return `${status} ${stdout.trim()}`;
  };
  return { machine, box, run };
}

test("installs the balancer though a control plane is down, and restarts the kubelet once", () => {
  const { machine, box, run } = node("*::192.0.2.1*) exit 7 ;;");
  expect(run("install", "point")).toBe("0 the balancer answers; the kubelet uses 127.0.0.1:9");
  expect(box.read(conf)).toContain("    server: https://127.0.0.1:9\nusers:");
  expect(run("point", "remove")).toBe("0 the kubelet already uses it; the balancer is gone");
  expect([machine.calls(), machine.files]).toEqual([["systemctl restart kubelet"], ["kubelet.conf", "manifests"]]);
});

test("waits for a new node's first heartbeat", () => {
  const { run } = node(
    `*leases*) [ -e asked ] || { touch asked; exit 22; }; echo "\\"renewTime\\": \\"$(date +%N)\\"" ;;`,
    30,
  );
  expect(run("point")).toBe("0 the kubelet uses 127.0.0.1:9");
});

test("installs nothing if one control plane's certificate would not do", () => {
  const { machine, run } = node("*::192.0.2.2*) exit 60 ;;");
  expect(run("install", "point")).toContain("1 the certificate of 192.0.2.2:6443 does not do for 127.0.0.1");
  expect([machine.calls(), machine.files]).toEqual([[], ["kubelet.conf"]]);
});

test("puts the earlier balancer back if the new one does not answer", () => {
  const { box, run } = node("*revision) exit 7 ;;");
  box.write(manifest, "old");
  expect(run("install")).toMatch(/^1 the balancer has not answered.*curl: refused/);
  expect(box.read(manifest)).toBe("old");
});

test("restores the kubelet's config if no heartbeat follows, also after a run that was killed", () => {
  const { machine, box, run } = node(`*leases*) echo '"renewTime": "then"' ;;`);
  const before = box.read(conf);
  machine.noting("systemctl", "kill -KILL $PPID");
  run("point");
  expect(box.read(conf)).not.toBe(before);
  machine.noting("systemctl");
  expect(run("point")).toContain("1 the kubelet has not come back");
  expect([box.read(conf), existsSync(box.path("store/kubelet.conf.before"))]).toEqual([before, false]);
});
