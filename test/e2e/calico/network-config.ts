// The Command that writes Flannel's network config, on the lab's etcd and on one that serves the v2 API too.
import { afterAll, beforeAll, expect, test } from "vitest";
import { configScript } from "../../../components/canal/network-config";
import { invocation } from "../../../components/core/ssh/invocation";
import { on } from "../../lab/machine";
import { attempt } from "../../lab/process";
import { sshCommand } from "../../lab/ssh";
import { failed, succeeded } from "../harness";
import { cp1, endpoints, etcdctl, etcdFiles, pki } from "./cluster";

const [withV2, down] = [`https://${cp1.address}:12379`, `https://${cp1.address}:1`];
const certificate = Object.entries(etcdFiles).map((pair) => pair.join("="));

const v2ctl = (words: string) =>
  on(
    cp1,
    `ETCDCTL_API=2 etcdctl --no-sync --endpoints ${withV2} --ca-file ${etcdFiles.ca} --cert-file ${etcdFiles.cert} --key-file ${etcdFiles.key} ${words}`,
  );

const apis = [
  {
    api: "v3",
    flannelVersion: "v0.28.4",
    members: endpoints,
    read: (key: string) => etcdctl(`get --print-value-only ${key}`),
    put: (key: string, value: string) => etcdctl(`put ${key} '${value}'`),
  },
  {
    api: "v2",
    flannelVersion: "v0.17.0",
    members: [withV2],
    read: (key: string) => v2ctl(`get ${key}`),
    put: (key: string, value: string) => v2ctl(`set ${key} '${value}'`),
  },
];

const network = (SubnetLen: number) => ({ Network: "10.244.0.0/16", SubnetLen, Backend: { Type: "vxlan" } });

function write(prefix: string, length: number, flannelVersion: string, members: string[], credentials = certificate) {
  const defaults = { SubnetLen: 24, Backend: { Type: "udp", VNI: 1 } };
  const config = { key: `${prefix}/config`, value: network(length), defaults, leasePrefix: `${prefix}/subnets/` };
  const { command, stdin } = invocation(configScript({ ...config, flannelVersion }, members, credentials), {
    user: "root",
    sudoPassword: undefined,
  });
  return attempt(sshCommand(cp1, [command]), { input: stdin });
}

export function networkConfig() {
  beforeAll(() =>
    on(
      cp1,
      `systemd-run --unit etcd-v2 --service-type notify etcd --data-dir /tmp/etcd-v2 --enable-v2 --client-cert-auth \
        --listen-peer-urls http://127.0.0.1:12380 --listen-client-urls ${withV2} --advertise-client-urls ${withV2} \
        --trusted-ca-file ${etcdFiles.ca} --cert-file ${pki}/etcd/server.crt --key-file ${pki}/etcd/server.key`,
    ),
  );
  afterAll(() => on(cp1, "systemctl stop etcd-v2"));

  test.each(apis)("$api: it writes once, and changes only what no lease depends on", async (each) => {
    const { flannelVersion, members, read, put } = each;
    const stored = async () => JSON.parse(await read("/one/config"));
    expect(succeeded(await write("/one", 24, flannelVersion, members))).toContain("wrote /one/config");
    expect(succeeded(await write("/one", 24, flannelVersion, members))).toContain("is already as the stack says");
    succeeded(await write("/one", 25, flannelVersion, members));
    expect(await stored()).toEqual(network(25));

    await put("/one/subnets/10.244.1.0-25", "{}");
    expect(failed(await write("/one", 26, flannelVersion, members))).toMatch(
      /strand its leases \(1\): SubnetLen 25 → 26/,
    );
    expect(await stored()).toEqual(network(25));
  });

  test.each(apis)("$api: the same network in other words is left as it is", async (each) => {
    const theirs = '{ "backend": {"type": "vxlan", "vni": 1}, "network": "10.244.0.0/16" }';
    await each.put("/two/config", theirs);
    succeeded(await write("/two", 24, each.flannelVersion, each.members));
    expect((await each.read("/two/config")).trim()).toBe(theirs);
  });

  test.each(apis)("$api: a member that is down is passed over", async ({ flannelVersion, members, read }) => {
    succeeded(await write("/three", 24, flannelVersion, [down, ...members]));
    expect(JSON.parse(await read("/three/config"))).toEqual(network(24));
  });

  test("an etcd without the v2 API is explained to an old Flannel", async () => {
    expect(failed(await write("/four", 24, "v0.17.0", endpoints))).toMatch(/no member of etcd answers[^]*--enable-v2/);
  });

  test("a host with only the CA signs a certificate for itself", async () => {
    const authority = [`ca=${etcdFiles.ca}`, `ca-key=${pki}/etcd/ca.key`];
    expect(succeeded(await write("/five", 24, "v0.28.4", endpoints, authority))).toContain("wrote /five/config");
  });
}
