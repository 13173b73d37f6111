import { readdirSync, readlinkSync, statSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { begins, host, join, succeeds, waitsForCertificate } from "../../support/joining";
import { type Machine, ourCa, theirCa } from "../../support/machine";

test("joins, with the token in a private file that is gone afterwards, and leaves ca.crt readable", () => {
  const machine = host();
  expect(join(machine)).toMatchObject({ status: 0, stdout: "running kubeadm join (v1beta4)\njoined\n" });
  const { box } = machine;
  expect([parse(box.read("given")).discovery.tlsBootstrapToken, box.read("mode")]).toEqual([
    expect.stringMatching(/^weft/),
    "700\n",
  ]);
  expect(readdirSync(box.root).filter((name) => name.startsWith("tmp."))).toEqual([]);
  expect(statSync(box.path("etc/kubernetes/pki/ca.crt")).mode & 0o777).toBe(0o644);
  expect(machine.calls(/^chown/)).toEqual([`chown root:root ${box.path("etc/kubernetes/pki/ca.crt")}`]);
  expect(machine.files).not.toContain("node-kubeconfig.yaml");
});

test.each([
  ["v1.22.17", "v1beta3"],
  ["v1.30.14", "v1beta3"],
  ["v1.31.0", "v1beta4"],
  ["v1.37.0-rc.1", "v1beta4"],
])("gives kubeadm %s its configuration in %s", (version, api) => {
  const machine = host();
  machine.kubeadm(succeeds, version);
  expect(join(machine).status).toBe(0);
  expect(parse(machine.box.read("given")).apiVersion).toBe(`kubeadm.k8s.io/${api}`);
});

test("links the kubeconfig, and the CA where the kubelet expects it, and keeps the kubelet at the stack's endpoint", () => {
  const machine = host("cp our-ca etc/kubernetes/ssl/ca.crt; cp joined.conf etc/kubernetes/kubelet.conf");
  const cluster = { apiEndpoint: "api.example.com" };
  expect(join(machine, { linkKubeconfig: true, certDir: "/etc/kubernetes/ssl" }, { cluster }).status).toBe(0);
  const { box } = machine;
  expect(readlinkSync(box.path("etc/kubernetes/node-kubeconfig.yaml"))).toBe(box.path("etc/kubernetes/kubelet.conf"));
  expect(box.read("etc/kubernetes/pki/ca.crt")).toBe(ourCa);
  expect(box.read("etc/kubernetes/kubelet.conf")).toContain("    server: https://api.example.com:6443\n");
});

test("passes on what kubeadm warns of, but not what Weft has caused", () => {
  const lines = [
    "\t[WARNING DirAvailable--etc-kubernetes-manifests]: /etc/kubernetes/manifests is not empty",
    "\t[WARNING FileExisting-socat]: socat not found in system path",
    "W0102 10:00:00.000000  7 file.go:102] [discovery] Could not access the cluster-info ConfigMap for refreshing",
    "W0102 10:00:00.000000  7 utils.go:69] The recommended value is: [10.96.0.10]",
    "[kubelet-start] Starting the kubelet",
  ];
  expect(join(host(`echo '${lines.join("\n")}'; ${succeeds}`)).stdout.match(/^warning: .*/gm)).toEqual([
    "warning: kubeadm: FileExisting-socat: socat not found in system path",
    "warning: kubeadm: The recommended value is: [10.96.0.10]",
  ]);
});

describe("a failure", () => {
  const fails = `${waitsForCertificate}; echo "[ERROR Swap] near $(grep -o 'weft..\\.[a-z0-9]*' given)" >&2; exit 1`;

  test("gives kubeadm's reason without the token, is not retried, and is undone but for static pods", () => {
    const machine = host(fails);
    machine.box.write("etc/kubernetes/manifests/balancer.yaml");
    expect(join(machine, { ignorePreflightErrors: "Mem" })).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^w1: kubeadm join failed:\s+\[ERROR Swap\] near weft..\.\[secret\]\n$/),
    });
    expect(machine.calls(/^kubeadm/)).toHaveLength(1);
    expect(machine.box.read("arguments")).toMatch(
      /errors=DirAvailable--etc-kubernetes-manifests,FileAvailable-\S+ca.crt,Mem\n/,
    );
    expect(machine.files).toEqual(["manifests", "manifests/balancer.yaml", "pki"]);
  });

  test("is retried with every check off only when asked, and after the leftovers are gone", () => {
    const machine = host(`case $4 in *=all) ${succeeds} ;; *) ${fails} ;; esac`);
    expect(join(machine, { retryWithoutPreflight: true })).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("[ERROR Swap]"),
    });
    expect(machine.calls(/^kubeadm/)).toHaveLength(2);
  });

  test("on a kubelet that is someone else's neither stops it nor is retried", () => {
    const machine = host("echo '[ERROR Port-10250]: Port 10250 is in use'; exit 1");
    expect(join(machine, { retryWithoutPreflight: true }).status).toBe(1);
    expect(machine.calls(/^(kubeadm|systemctl)/)).toEqual(["kubeadm join"]);
  });

  test("after the kubelet has its credentials leaves them, for its Node may exist", () => {
    const machine = host(`${succeeds}; exit 1`);
    expect(join(machine).status).toBe(1);
    expect(machine.files).toContain("kubelet.conf");
    expect(machine.calls(/^systemctl/)).toEqual([]);
  });

  test("that late still finishes the host, since no later run comes back to it", () => {
    const machine = host(`${begins}; cp joined.conf etc/kubernetes/kubelet.conf; kill -KILL $$`);
    expect(join(machine, { linkKubeconfig: true }, { cluster: { apiEndpoint: "api.example.com" } }).status).toBe(1);
    expect(machine.files).toEqual(["kubelet.conf", "node-kubeconfig.yaml", "pki", "pki/ca.crt", "weft-node-name"]);
    expect(machine.box.read("etc/kubernetes/kubelet.conf")).toContain("server: https://api.example.com:6443");
  });

  test("leaves credentials that arrive while the kubelet is being stopped, and starts it again", () => {
    const machine = host(fails);
    machine.systemctl(`cd ${machine.box.root}; cp joined.conf etc/kubernetes/kubelet.conf`);
    expect(join(machine).status).toBe(1);
    expect(machine.files).toContain("kubelet.conf");
    expect(machine.calls(/^systemctl/)).toEqual(["systemctl stop kubelet", "systemctl start kubelet"]);
  });

  test.each([
    ["of kubeadm", fails, undefined],
    ["before kubeadm runs", succeeds, "v1.21.0"],
  ])("%s leaves no module to load at boot, since a reset would pass the host by", (_, kubeadm, version) => {
    const machine = host();
    machine.kubeadm(kubeadm, version);
    expect(join(machine).status).toBe(1);
    expect(machine.calls(/^modprobe/)).toEqual(["modprobe br_netfilter"]);
    expect(machine.has("etc/modules-load.d/weft-br_netfilter.conf")).toBe(false);
  });

  test("by a kill is not taken for a timeout", () => {
    expect(join(host(`${begins}; kill -KILL $$`)).stderr).toMatch(/join failed:\s+Something killed it\. .*\n$/);
  });

  test("by hanging is stopped and undone", () => {
    const machine = host(`${begins}; echo waiting for the kubelet; exec sleep 600`);
    expect(join(machine, { timeout: 5 }).stderr).toMatch(/waiting for the kubelet\s+It did not finish in 5 s/);
    expect(machine.files).toEqual(["pki"]);
  });
});

describe("a half-done join is finished", () => {
  test.each([
    ["before the kubelet started", begins],
    ["while the kubelet waited for its certificate", waitsForCertificate],
  ])("if it was killed %s", (_, before) => {
    const machine = host(`${before}; kill -KILL $(ps -o ppid= -p $PPID)`);
    expect(join(machine).status).not.toBe(0);
    expect(machine.files).toContain("bootstrap-kubelet.conf");
    machine.kubeadm(succeeds);
    expect(join(machine)).toMatchObject({ status: 0, stdout: expect.stringContaining("joined") });
  });

  test("if someone else began it, for this cluster", () => {
    const machine = host();
    machine.box.write("etc/kubernetes/pki/ca.crt", ourCa.replaceAll("\n", "\r\n"));
    machine.kubeletConf(ourCa, undefined, "etc/kubernetes/bootstrap-kubelet.conf");
    expect(join(machine).status).toBe(0);
  });
});

test("a machine that has its credentials registers again, with no reset and without its old block", () => {
  const machine = host();
  machine.kubeletConf(ourCa, "w1");
  machine.box.write("run/flannel/subnet.env");
  machine.box.write(
    "var/lib/kubelet/kubeadm-flags.env",
    'KUBELET_KUBEADM_ARGS="--node-labels=weft/joined=true --register-with-taints=weft/unverified:NoSchedule"',
  );
  machine.box.program("sleep", "");
  expect(join(machine).status).toBe(0);
  expect(machine.calls(/^(kubeadm|systemctl)/)).toEqual(["systemctl stop kubelet", "systemctl start kubelet"]);
  expect(machine.has("run/flannel")).toBe(false);
});

test.each<[string, (machine: Machine) => unknown, string]>([
  ["is in another cluster", (machine) => machine.kubeletConf(theirCa, "w1"), "belongs to another cluster"],
  [
    "has begun to join another",
    (machine) => machine.box.write("etc/kubernetes/pki/ca.crt", theirCa),
    "belongs to another cluster",
  ],
  [
    "has a kubeconfig that names no CA",
    (machine) => machine.box.write("etc/kubernetes/kubelet.conf"),
    "belongs to another cluster",
  ],
  ["is here under a longer name", (machine) => machine.kubeletConf(ourCa, "w10"), "set nodeName"],
  ["is here under a shorter name", (machine) => machine.kubeletConf(ourCa, "w"), "set nodeName"],
  [
    "is a control plane",
    (machine) => machine.box.write("etc/kubernetes/manifests/kube-apiserver.yaml"),
    "control plane",
  ],
])("a machine that %s is left as it is", (_, prepare, words) => {
  const machine = host();
  prepare(machine);
  const before = machine.files;
  expect(join(machine)).toMatchObject({ status: 1, stderr: expect.stringContaining(words) });
  expect([machine.files, machine.calls(/./)]).toEqual([before, []]);
});

test("loads a module that is missing, now and at every boot", () => {
  const machine = host();
  expect(join(machine).status).toBe(0);
  expect([machine.calls(), machine.box.read("etc/modules-load.d/weft-br_netfilter.conf")]).toEqual([
    ["modprobe br_netfilter", "kubeadm join"],
    "br_netfilter\n",
  ]);
});

test("names all that the machine lacks, and does not join it", () => {
  const machine = host();
  machine.noting("modprobe", "false");
  machine.box.run(["rm", "opt/cni/bin/bridge"]);
  machine.unit("");
  machine.box.program("ip", '[ "$5" != 192.0.2.21 ] || echo "2: eth0 inet $5/24"');
  const lacks = [
    "a systemd unit kubelet.service that is valid and not masked",
    machine.box.path("opt/cni/bin/bridge"),
    "the address fd00::21, which is its nodeIp",
    "the kernel module br_netfilter",
  ];
  expect(join(machine, {}, { own: { nodeIp: "192.0.2.21,fd00::21" } })).toMatchObject({
    status: 1,
    stderr: `w1: not joined, because it lacks:\n  ${lacks.join("\n  ")}\n`,
  });
  expect([machine.has("given"), machine.has("etc/modules-load.d")]).toEqual([false, false]);
});

test.each<[object, object, string]>([
  [{}, {}, "net.ipv4.ip_forward"],
  [{}, { apiEndpoint: "[fd00::1]:6443" }, "net.ipv6.conf.default.forwarding"],
  [{ ignorePreflightErrors: "FileContent--proc-sys-net-ipv4-ip_forward" }, {}, ""],
  [{ retryWithoutPreflight: true }, {}, ""],
])("with %j and %j, a machine that forwards nothing lacks '%s'", (settings, cluster, sysctl) => {
  const machine = host();
  for (const file of ["ipv4/ip_forward", "ipv6/conf/default/forwarding"]) machine.file(`proc/sys/net/${file}`, "0\n");
  const { stderr } = join(machine, settings, { cluster });
  expect(stderr).toBe(sysctl && `w1: not joined, because it lacks:\n  the sysctl ${sysctl}=1\n`);
});

test("while kubeadm runs, the next boot would delete what holds the token; afterwards nothing is left of that", () => {
  const machine = host(`cp etc/tmpfiles.d/weft-join.conf at-boot; dirname "$3" >work; ${succeeds}`);
  expect(join(machine).status).toBe(0);
  const { box } = machine;
  const paths = [
    box.read("work").trim(),
    box.path("etc/kubernetes/bootstrap-kubelet.conf"),
    box.path("etc/tmpfiles.d/weft-join.conf"),
  ];
  expect(box.read("at-boot")).toBe(paths.map((path) => `R! "${path}"\n`).join(""));
  expect(readdirSync(box.path("etc/tmpfiles.d"))).toEqual([]);
});
