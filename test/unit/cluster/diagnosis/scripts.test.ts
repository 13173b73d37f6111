import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { readHostState } from "../../../../cluster/diagnosis/host";
import { Sandbox, source } from "../../support/files";

describe("look.sh", () => {
  const ip = String.raw`case $* in
    *"link show up") printf '%s\n' \
      '2: eth0@if9: <UP> mtu 1500 qdisc noqueue \    link/ether 02:00:00:00:00:01 \    veth addrgenmode eui64' \
      '3: tunl0@NONE: <NOARP,UP> mtu 1480 qdisc noqueue \    link/ipip 0.0.0.0 \    ipip any remote any local any ttl inherit' \
      '4: flannel.1: <UP> mtu 1450 \    link/ether minmtu 68 \    vxlan id 1 local 10.1.0.2 dev eth0 srcport 0 0 dstport 8472 ttl auto' ;;
    *"address show"*) printf '%s\n' '2: eth0    inet 10.1.0.2/24 scope global eth0' '7: kube-ipvs0    inet 10.96.0.1/32 scope global' ;;
    *"link show dev eth0") echo '2: eth0@if9: <UP> mtu 1500 qdisc noqueue' ;;
    *"route get 10.244.1.5") echo '10.244.1.5 via 10.244.1.0 dev flannel.1 src 10.244.2.0' ;;
    "neigh show 10.244.1.0"*) echo '10.244.1.0 lladdr 02:00:00:00:00:07 PERMANENT' ;;
    *) echo "RTNETLINK answers: Network is unreachable" >&2; exit 2 ;;
  esac`;

  function machine() {
    const box = new Sandbox();
    box.program("ip", ip);
    box.program("sleep", "touch slept; [ ! -d later ] || cp later/* proc/net");
    // The test machine's own programs must not be asked.
    for (const tool of ["iptables", "ip6tables"]) {
      for (const backend of ["legacy", "nft"]) box.program(`${tool}-${backend}-save`, "touch asked");
    }
    box.program("nft", "touch asked");
    return box;
  }

  function look(box: Sandbox) {
    const args = [box.path("net.d"), box.path("proc"), "KUBE-|cali-", "3", "10.244.1.5", "10.244.9.9"];
    const { status, stdout, stderr } = box.run(["sh", source("cluster/diagnosis/look.sh"), ...args]);
    expect([status, stderr]).toEqual([0, ""]);
    return { stdout, ...readHostState(stdout) };
  }

  test("finds the tunnels, addresses and routes", () => {
    const box = machine();
    box.program("bridge", "echo 02:00:00:00:00:07 dst 10.1.0.7 self permanent");
    const { tunnels, addresses, routes, neighbours } = look(box);
    expect(tunnels).toEqual([
      { device: "tunl0", kind: "ipip", mtu: 1480 },
      { device: "flannel.1", kind: "vxlan", mtu: 1450, port: 8472, vni: 1, local: "10.1.0.2" },
    ]);
    expect(addresses).toEqual([{ device: "eth0", address: "10.1.0.2", mtu: 1500 }]);
    expect([...routes.values()]).toMatchObject([
      { device: "flannel.1", via: "10.244.1.0" },
      { device: undefined, text: expect.stringContaining("unreachable") },
    ]);
    expect([...neighbours]).toEqual([["10.244.1.5", { mac: "02:00:00:00:00:07", host: "10.1.0.7" }]]);
  });

  test("lists the CNI files as a runtime sorts them, and prints none of their contents", () => {
    const box = machine();
    box.write("net.d/a.conflist", '{"plugins": [{"type"\r\n: "calico", "token": "hush"}, {"type":"portmap"}]}');
    box.write("net.d/B old.json", '{"type": "bridge"}');
    for (const name of ["00-empty.conf", "00-kubeconfig", "01.conflist.retired", "02.conf/inner"]) {
      box.write(`net.d/${name}`);
    }
    const { cniFiles, stdout } = look(box);
    expect(cniFiles).toEqual([
      { name: "00-empty.conf", types: [] },
      { name: "B old.json", types: ["bridge"] },
      { name: "a.conflist", types: ["calico", "portmap"] },
    ]);
    expect(stdout).not.toContain("hush");
  });

  test("asks no back end whose modules are not loaded", () => {
    const box = machine();
    box.write("proc/net/ip_tables_names");
    box.write("proc/kallsyms", "0 T other\n");
    look(box);
    expect(existsSync(box.path("asked"))).toBe(false);
  });

  test("counts the cluster's rules, and keeps only the rules that drop while it watches", () => {
    const box = machine();
    box.write("proc/net/ip_tables_names", "filter\n");
    box.write("proc/kallsyms", "0 t nft_do_chain\t[nf_tables]\n");
    const prints = (name: string, ...lines: string[]) =>
      box.program(name, `n=10; [ ! -e slept ] || n=14\ncat <<END\n${lines.join("\n")}\nEND`);
    prints("iptables-legacy-save", "*filter", ":FORWARD DROP [$n:180]", "[70:0] -A INPUT -p udp --dport 4789 -j DROP");
    prints(
      "iptables-nft-save",
      "*filter",
      ":FORWARD ACCEPT [$n:0]",
      "[$n:60] -A KUBE-FORWARD -j ACCEPT",
      "[$n:900] -A cali-INPUT -p udp --dport 4789 -j DROP",
      "[$n:900] -A KUBE-SERVICES -d 10.244.9.9/32 -j REJECT",
      "[$n:500] -A INPUT -p udp --dport 8472 -j REJECT",
      "[0:0] -A INPUT -p udp --dport 8472 -j REJECT",
    );
    prints(
      "nft",
      "table ip filter {",
      "\tchain INPUT {",
      "\t\tudp dport 8472 counter packets $n bytes 0 reject",
      "table inet wall {",
      "\tchain input {",
      "\t\ttype filter hook input priority filter; policy drop;",
      "\t\tudp dport 4789 counter packets 5 bytes 0 drop",
      "\t\tudp dport 53 counter packets $n bytes $n drop",
      "\tchain filter-cali-INPUT {",
      "\t\tudp dport 4789 drop",
    );
    const { clusterRules, ruled, drops } = look(box);
    expect([clusterRules, ruled]).toEqual([{ legacy: 0, nft: 3 }, ["10.244.9.9"]]);
    expect(drops).toEqual([
      { backend: "legacy", packets: 4, rule: "-P FORWARD DROP" },
      { backend: "nft", packets: 4, rule: "-A KUBE-SERVICES -d 10.244.9.9/32 -j REJECT" },
      { backend: "nft", packets: 4, rule: "-A INPUT -p udp --dport 8472 -j REJECT" },
      { backend: "nftables", rule: "inet wall input: type filter hook input priority filter; policy drop;" },
      { backend: "nftables", packets: 4, rule: "inet wall input: udp dport 53 drop" },
    ]);
  });

  test("gives the kernel's settings, and how its counters grow", () => {
    const box = machine();
    for (const [folder, n] of [
      ["proc/net", 100],
      ["later", 107],
    ] as const) {
      box.write(`${folder}/snmp`, `Udp: NoPorts InCsumErrors\nUdp: ${n} ${n}\nTcp: MaxConn InCsumErrors\nTcp: -1 4\n`);
      box.write(
        `${folder}/dev`,
        `Inter-| Receive\nflannel.1:9 50 0 0 0 0 0 0 9 ${n} 0\n  eth0: 9 1 0 0 0 0 0 0 9 1 0\n`,
      );
    }
    box.write("proc/sys/net/ipv4/ip_forward", "0\n");
    const { counters, packets, sysctls } = look(box);
    expect([...counters, ...packets]).toEqual([
      ["Udp:InCsumErrors", 7],
      ["flannel.1", { received: 0, sent: 7 }],
    ]);
    expect([sysctls.get("ip_forward"), sysctls.get("bridge-nf-call-iptables")]).toEqual(["0", "absent"]);
  });
});

test("ping.sh finds the largest packet that returns, in both IP versions and despite a lost one", () => {
  const box = new Sandbox();
  box.program(
    "ping",
    `case $7 in
      open) [ -e lost ] || { touch lost; exit 1; } ;;
      narrow) [ $(($6 + 28)) -le 1337 ] ;;
      fd00::1) [ $(($6 + 48)) -le 1280 ] ;;
      *) exit 1 ;;
    esac`,
  );
  const targets = ["open=9000", "narrow=1500", "fd00::1=1500", "dead=1500"];
  expect(box.run(["sh", source("cluster/diagnosis/ping.sh"), "results", ...targets]).status).toBe(0);
  expect(box.read("results").trim().split("\n").sort()).toEqual(["dead 0", "fd00::1 1280", "narrow 1337", "open 9000"]);
});
