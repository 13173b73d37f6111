import { describe, expect, test } from "vitest";
import { listOf } from "../../support/api-server";
import { check } from "../../support/check";
import { daemonSet } from "../../support/facts";
import { closing, cutOff } from "../../support/network";
import { agentPod, flannel, hostAddress, type World } from "../../support/probed-cluster";

const onHost = (node: string, change: (report: string) => string) => (name: string, report: string) =>
  name === node ? change(report) : report;
const alsoSeen = (node: string, line: string) => onHost(node, (report) => `${line}\n${report}`);

describe("the cause", () => {
  const closed = cutOff("n0");
  const stray = "cni bridge, 05-stray.conflist";
  const elsewhere = (nodes: string[], address: (node: string) => string): World => ({
    node: ({ metadata }) => {
      if (nodes.includes(metadata.name)) {
        metadata.annotations["flannel.alpha.coreos.com/public-ip"] = address(metadata.name);
      }
    },
    host: (node, report) => (nodes.includes(node) ? `${report}\naddress eth1 ${address(node)} 1500` : report),
  });
  const silent = (lines: string) =>
    onHost("n0", (report) => `${lines}\n${report.replace("flannel.1 9 9", "flannel.1 0 9")}`);
  const firewalld = "drop nftables -1 inet firewalld filter_FORWARD: reject with icmpx admin-prohibited";
  const all = ["n0", "n1", "n2"];
  const proxy = daemonSet("kube-system", "kube-proxy");
  const dns = daemonSet("kube-system", "kube-dns");

  test.each<[string, World, string, RegExp]>([
    [
      "a rule that drops the tunnel's port",
      { closed, host: alsoSeen("n0", "drop nft 4 -A INPUT -p udp -m multiport --dports 53,8000:9000 -j DROP") },
      "blocked-port n0",
      /UDP port 8472, and iptables-nft has dropped 4 packets during the check: -A INPUT/,
    ],
    [
      "a port that is blocked between the hosts, whatever else they drop",
      { closed, host: silent("drop nft 40 -A INPUT -p tcp --dport 8472 -j DROP\ndrop nft 1 -P INPUT DROP") },
      "blocked-port n0",
      /has sent 9 packets into flannel.1, which needs UDP port 8472, and n0 has received none/,
    ],
    [
      "a policy that drops the tunnel",
      { closed, host: silent("drop legacy 12 -P INPUT DROP") },
      "blocked-port n0",
      /-P INPUT DROP/,
    ],
    [
      "a REJECT at the end of FORWARD, beside one at the end of INPUT that the tunnel gets past",
      { closed, host: alsoSeen("n0", "drop nft 50 -A INPUT -j REJECT\ndrop nft 7 -A FORWARD -j REJECT") },
      "firewall n0",
      /7 packets during the check: -A FORWARD -j REJECT/,
    ],
    [
      "nothing but rules for other traffic",
      {
        closed,
        host: alsoSeen(
          "n0",
          "drop nft 9 -A FORWARD -d 192.0.2.0/24 -j DROP\ndrop nft 9 -A FORWARD -p icmp -j DROP\ndrop nft 9 -A FORWARD -p tcp --dport 25 -j DROP",
        ),
      },
      "unknown n0",
      /hosts answer each other's pings; no firewall rule there was seen to drop/,
    ],
    [
      "a rule at the end that works with its other partners",
      { closed, host: (_, report) => `drop nft 2 -A FORWARD -s 10.244.0.0/16 -j DROP\n${report}` },
      "firewall n0",
      /-s 10.244.0.0/,
    ],
    [
      "a rejection in nftables, which has no counter",
      { closed, host: alsoSeen("n0", `${firewalld}\ncounter Icmp:OutDestUnreachs 6`) },
      "firewall n0",
      /rejected 6 packets.*filter_FORWARD: reject/,
    ],
    [
      "the same rule, with nothing rejected",
      { closed, host: alsoSeen("n0", firewalld) },
      "unknown n0",
      /no counter that could drop/,
    ],
    ["no forwarding", { closed, host: alsoSeen("n0", "sysctl ip_forward 0") }, "no-forwarding n0", /ip_forward is 0/],
    [
      "a full table of connections",
      { closed, host: alsoSeen("n0", "sysctl nf_conntrack_count 512\nsysctl nf_conntrack_max 512") },
      "conntrack-full n0",
      /512 entries/,
    ],
    ["martians", { closed, host: alsoSeen("n0", "counter TcpExt:IPReversePathFilter 8") }, "rp-filter n0", /8 packets/],
    ["checksums", { closed, host: alsoSeen("n0", "counter Udp:InCsumErrors 8") }, "bad-checksums n0", /ethtool/],
    [
      "another VNI",
      { closed, host: onHost("n0", (report) => report.replace("vxlan id 1", "vxlan id 2")) },
      "tunnel-mismatch n0",
      /VNI \d on n\d, and \d on n\d/,
    ],
    [
      "large packets that are lost on a path which is wide enough",
      { closed: closing("fullSize") },
      "unknown n0,n1,n2",
      /small packets pass/,
    ],
    ["hosts that answer no ping", { closed, ping: () => 0 }, "unknown n0", /No cause found[^]*do not answer/],
    [
      "a narrow path",
      { closed: closing("fullSize"), ping: () => 1400 },
      "mtu n0,n1,n2",
      /eth0 has MTU 1500, and flannel.1 1450; the largest ping between the hosts is 1400 bytes/,
    ],
    ["a stray CNI file", { closed, host: alsoSeen("n0", stray) }, "stray-cni-config n0", /before 10-flannel/],
    [
      "a stray CNI file, with a plugin that Weft does not know",
      { closed, host: alsoSeen("n0", stray), daemonSets: [] },
      "stray-cni-config n0",
      /05-stray.conflist \(bridge\)/,
    ],
    [
      "a stray CNI file on every node, whose pods then answer for each other",
      { podAddress: () => "10.88.0.2", host: (_, report) => `${stray}\n${report}` },
      "stray-cni-config n0,n1,n2",
      /a new pod got 10.88.0.2/,
    ],
    [
      "a stray CNI file on one of two nodes",
      { size: 2, closed: cutOff("n1"), host: alsoSeen("n1", stray) },
      "stray-cni-config n1",
      /05-stray/,
    ],
    [
      "a legacy FORWARD policy",
      { closed, host: alsoSeen("n0", "drop legacy 5 -P FORWARD DROP") },
      "mixed-iptables n0",
      /iptables-legacy has dropped 5 packets/,
    ],
    [
      "a FORWARD policy in the cluster's own back end",
      { closed, host: alsoSeen("n0", "drop nft 5 -P FORWARD DROP") },
      "firewall n0",
      /-P FORWARD DROP/,
    ],
    [
      "a Service that has no rules",
      { closed: closing("service", "n1"), host: onHost("n1", (report) => report.replaceAll("ruled", "")) },
      "service-rules n1",
      /has a rule for the Service's address/,
    ],
    [
      "an interface that peers cannot reach",
      { closed, ...elsewhere(["n0"], () => "10.7.0.1"), ping: (_, address) => (address === "10.7.0.1" ? 0 : 1500) },
      "wrong-interface n0",
      /10.7.0.1 \(eth1\), and not the Node's 10.1.0.0 \(eth0\); only the latter answers a ping from n1, n2/,
    ],
    [
      "an interface with the same address on every node",
      { closed: ({ path, from, to }) => path === "pod" && from !== to, ...elsewhere(all, () => "10.0.2.15") },
      "wrong-interface n0,n1,n2",
      /the same address is used by n1, n2/,
    ],
    [
      "a second network that is meant for pods",
      { closed, ...elsewhere(all, (node) => hostAddress(node).replace("10.1.", "10.7.")) },
      "unknown n0",
      /pings/,
    ],
    [
      "a missing route",
      {
        closed,
        daemonSets: [daemonSet("kube-system", "calico-node", {}, { nodeSelector: { no: "where" } })],
        host: (_, report) => report.replaceAll("via 10.244.255.1 dev flannel.1", "via 10.1.9.9 dev eth0"),
      },
      "no-route n0",
      /n\d has no route to the pods of n\d.* via 10.1.9.9 dev eth0.*routes come by BGP/,
    ],
    [
      "a route that is missing only on the way back",
      { size: 12, closed, host: onHost("n0", (report) => report.replaceAll("255.1 dev flannel.1", "9.9 dev eth0")) },
      "no-route n0",
      /n0 has no route to the pods of n\d+/,
    ],
    [
      "pods that fail even within their node",
      { closed: ({ path, from, to }) => path === "pod" && [from, to].includes("n0") },
      "unknown n0",
      /two pods on n0 do not even reach each other/,
    ],
    [
      "a plugin that is down",
      { closed, pods: all.map((node) => agentPod(flannel, node, node !== "n0")) },
      "agent-down n0",
      /kube-flannel-ds-n0 is not Ready/,
    ],
    [
      "a kube-proxy that is missing",
      { closed: closing("service", "n1"), daemonSets: [proxy], pods: [agentPod(proxy, "n0"), agentPod(proxy, "n2")] },
      "agent-down n1",
      /kube-system\/kube-proxy has no pod/,
    ],
    ["a Service alone", { closed: closing("service", "n1") }, "unknown n1", /Service +n1 --x--> 10.96.7.\d/],
    ["a NodePort alone", { closed: closing("nodePort", "n1") }, "unknown n1", /NodePort +n2 --x--> n1/],
    ["the API alone", { closed: closing("api", "n2") }, "unknown n2", /API +n2 --x--> 10.96.0.1/],
    [
      "DNS alone",
      { closed: closing("dns"), pods: [agentPod(dns, "n0", false)] },
      "dns n0,n1,n2",
      /no DNS pod is Ready/,
    ],
    [
      "DNS that runs only on a node that is cut off",
      {
        closed: (leg) => leg.path === "dns" || closed(leg),
        pods: [agentPod(dns, "n0"), ...all.map((node) => agentPod(flannel, node))],
      },
      "unknown n0",
      /DNS +n0, n1, n2 --x-->/,
    ],
    [
      "a runtime that cannot set up a pod's network",
      {
        podStatus: (node, role) => node === "n1" && !["job", "host"].includes(role) && { phase: "Pending" },
        intercept: ({ path }) =>
          path.endsWith("/events") &&
          listOf([{ message: `failed to setup network for sandbox "${"a".repeat(64)}": full` }]),
      },
      "no-pod-network n1",
      /for sandbox: full/,
    ],
  ])("of %s", async (_, world, cause, words) => {
    const { verdict, causes, text } = await check(world);
    expect([verdict, causes], text).toEqual(["faulty", [cause]]);
    expect(text).toMatch(words);
  });

  test("is not guessed without a look at the hosts", async () => {
    const { verdict, causes, requests } = await check({ closed }, { hosts: false });
    expect([verdict, causes]).toEqual(["faulty", ["unknown n0"]]);
    expect(JSON.stringify(requests)).not.toContain('"privileged"');
  });

  test("leaves full-size packets unknown on a node that small ones do not leave", async () => {
    expect((await check({ closed })).nodes.map(({ layers }) => layers.fullSize)).toEqual(["unknown", "ok", "ok"]);
  });

  test("keeps the Service's endpoints off a node that is cut off", async () => {
    const endpoints = (await check({ closed })).started.filter(
      ({ metadata }) => metadata.labels["weft/probe-endpoint"],
    );
    expect(endpoints.map(({ spec }) => spec.nodeName).sort()).toEqual(["n1", "n2"]);
  });

  test("is only a hazard while traffic flows, and Multus is none", async () => {
    const host = (node: string, report: string) =>
      `${node === "n0" ? stray : "cni multus,bridge, 00-multus.conf"}\n${report}`;
    const { verdict, hazards } = await check({ host });
    expect([verdict, hazards]).toMatchObject(["healthy", [{ kind: "stray-cni-config", nodes: ["n0"] }]]);
  });
});
