import { X509Certificate } from "node:crypto";
import { expect, test } from "vitest";
import { on } from "../../lab/machine";
import { controlPlane, controlPlaneNode, type LabNode } from "../../lab/topology";
import { selfSigned } from "../../unit/support/certificates";
import {
  devSettings,
  encrypted,
  everythingInPlain,
  expectNoChanges,
  failed,
  get,
  impatient,
  leftovers,
  names,
  preview,
  succeeded,
  thorough,
  up,
} from "../harness";
import { lossesDuring, startClients, stopClients } from "../rollout/clients";
import { endpoints, readEtcdCa, stack, w1, w2, w3, withCaInConfig } from "./stack";

const pki = "/etc/kubernetes/pki";
const nodes = [controlPlane, controlPlaneNode(2), w1, w2];
const etcdctl = (words: string) =>
  on(
    controlPlane,
    `etcdctl --endpoints ${endpoints[0]} --cacert ${pki}/etcd/ca.crt --cert ${pki}/apiserver-etcd-client.crt --key ${pki}/apiserver-etcd-client.key ${words}`,
  );
const leases = async () =>
  (await etcdctl("get --prefix /coreos.com/network/subnets")).match(/(?<="PublicIP":")[\d.]+/g)?.sort();
const certificateOf = async (node: LabNode) =>
  new X509Certificate(await on(node, "cat /var/lib/weft/etcd/current/client.crt"));
const certFlags = async () =>
  new Set(
    (await get("pods --namespace kube-flannel")).items.map(({ spec }: any) =>
      spec.containers[0].args.find((flag: string) => flag.startsWith("--etcd-certfile")),
    ),
  );

/** Starts from a new lab, with no stack deployed. */
export function etcd() {
  test("another network under the same key is refused and left", thorough, async () => {
    await etcdctl(`put /theirs/config '{"Network":"10.1.0.0/16"}'`);
    const output = failed(await up({ ...stack, etcd: { ...stack.etcd, prefix: "/theirs" } }));
    expect(output).toMatch(/describes another network.*10\.1\.0\.0\/16.*10\.244\.0\.0\/16/s);
    expect(await names("daemonsets --all-namespaces")).toEqual(["kube-proxy"]);
  });

  test("each node has a key of its own, no worker has the CA's, and traffic flows", async () => {
    expect(succeeded(await up(stack))).toContain("traffic flows on");
    const certificates = await Promise.all(nodes.map(certificateOf));
    expect(certificates.map(({ subject }) => subject)).toEqual(nodes.map(({ name }) => `CN=weft-node-${name}`));
    expect(new Set(certificates.map(({ publicKey }) => publicKey.export({ type: "spki", format: "pem" }))).size).toBe(
      4,
    );
    expect(await on(w1, "grep -rlI 'PRIVATE KEY' /etc/kubernetes /var/lib/weft /tmp /root; true")).toBe(
      "/var/lib/weft/etcd/1/client.key\n",
    );
    expect([await leases(), await leftovers()]).toEqual([nodes.map(({ address }) => address), []]);
    await expectNoChanges({ ...stack, ssh: { knownHosts: "/nowhere" } });
  });

  test("a renewal shows in preview, and restarts Flannel through the rollout with no loss", thorough, async () => {
    stack.etcd = { endpoints };
    expect(succeeded(await preview(stack))).toMatch(/renewed \(the first expires on \d{4}-/);
    await startClients();
    expect(await lossesDuring("renewal", async () => succeeded(await up(stack)))).toBe(0);
    await stopClients();
    expect(await certFlags()).toEqual(new Set(["--etcd-certfile=/var/lib/weft/etcd/2/client.crt"]));
    expect(Date.parse((await certificateOf(w1)).validTo) - Date.now()).toBeGreaterThan(364 * 86_400_000);
    await expectNoChanges(stack);
  });

  test("Kubespray's certificates are used as they are", thorough, async () => {
    const folder = "/etc/ssl/etcd/ssl";
    const copy = (from: string, to: string) => `install -D /var/lib/weft/etcd/current/${from} ${folder}/${to}`;
    for (const node of nodes) {
      await on(
        node,
        [
          copy("ca.crt", "ca.pem"),
          copy("client.crt", `node-${node.name}.pem`),
          copy("client.key", `node-${node.name}-key.pem`),
        ].join(" && "),
      );
    }
    const files = {
      caCert: `${folder}/ca.pem`,
      clientCert: `${folder}/node-{node}.pem`,
      clientKey: `${folder}/node-{node}-key.pem`,
    };
    succeeded(await up({ ...stack, etcd: { endpoints, ...files } }));
    expect(await certFlags()).toEqual(new Set([`--etcd-certfile=${folder}/node-$(NODE_NAME).pem`]));
  });

  test("certificates from a CA that etcd does not trust are rolled back", thorough, async () => {
    const before = await certFlags();
    const { cert, key } = selfSigned("/CN=another-ca");
    const rollout = { ...impatient, nodeTimeout: "20s" };
    failed(await up({ ...stack, etcd: { endpoints, caCert: cert, caKey: await encrypted(key) }, rollout }));
    expect(await certFlags()).toEqual(before);
  });

  test("the tls provider issues them from a CA in the config, with no SSH", thorough, async () => {
    const before = await certificateOf(w1);
    stack.etcd = await withCaInConfig();
    const noSsh = { ...stack, ssh: { knownHosts: "/nowhere" } };
    expect(succeeded(await up(noSsh))).toContain("signed with the stack's CA");
    expect((await certificateOf(w1)).publicKey.equals(before.publicKey)).toBe(false);
    expect([await leftovers(), await names("secrets --all-namespaces --selector weft/etcd-key")]).toEqual([[], []]);
    const nodeKey = await on(w1, "cat /var/lib/weft/etcd/current/client.key");
    const everything = await everythingInPlain([w1]);
    expect([await readEtcdCa("key"), nodeKey].filter((pem) => everything.includes(pem.split("\n")[2]!))).toEqual([]);
    await expectNoChanges(noSsh);
  });

  test("a new worker gets one too, and its lease goes when it is removed", thorough, async () => {
    const withW3 = (state: string) => ({
      ...stack,
      hosts: { ...devSettings.hosts, w3: { address: w3.address, state } },
    });
    expect(succeeded(await up(withW3("present")))).toContain("traffic flows on w3");
    expect(await leases()).toContain(w3.address);
    expect(succeeded(await up(withW3("removed")))).toContain("released 1 lease in etcd");
    expect([await leases(), await on(w3, "ls /var/lib/weft")]).toEqual([nodes.map(({ address }) => address), ""]);
    await expectNoChanges(withW3("removed"));
  });
}
