import { describe, expect, test } from "vitest";
import type { LiveNetwork } from "../../../../components/contiv/inspect";
import { invocation, words } from "../../../../components/core/ssh/invocation";
import { infraNet, network, podNet } from "../../support/contiv";
import { Sandbox, source } from "../../support/files";

/** netctl, with netmaster's state in a file. A fault takes the next `times` calls that match it. */
const fakeNetctl = String.raw`
const fs = require("node:fs");
const state = JSON.parse(fs.readFileSync("state.json"));
const [, url, ...args] = process.argv.slice(2);
const call = url + " " + args.join(" ");
const flag = (name) => (args.includes(name) ? args[args.indexOf(name) + 1] : undefined);
const print = (list) => console.log(JSON.stringify(list, null, state.indent));
const commands = {
  "global info": () => print([state.global]),
  "global set": () => (state.global = { fwdMode: flag("--fwd-mode"), pvtSubnet: flag("--private-subnet") ?? "172.19.0.0/16" }),
  "tenant ls": () => print(state.tenants.map((tenantName) => ({ tenantName }))),
  "tenant create": () => state.tenants.push(args[2]),
  "net ls": () => print(state.networks.filter((each) => args.includes("--all") || each.tenantName === "default")),
  "net create": () => state.networks.push({
    tenantName: flag("--tenant"), networkName: args.at(-1), nwType: flag("--nw-type"), encap: flag("--encap"),
    pktTag: Number(flag("--pkt-tag")) || undefined, subnet: flag("--subnet"), gateway: flag("--gateway"),
  }),
};
const fault = state.faults.find((each) => call.includes(each.on) && each.times-- > 0);
if (!fault || fault.acts) commands[args[0] + " " + args[1]]();
if (fault?.prints) console.log(fault.prints);
if (fault?.says) {
  console.error('time="Jan  1 00:00:00" level=error msg="' + fault.says + '\nmain.go:12\n" ');
  process.exitCode = 3;
}
fs.writeFileSync("state.json", JSON.stringify({ ...state, calls: [...state.calls, call] }));
`;

interface Fault {
  readonly on: string;
  readonly says?: string;
  readonly prints?: string;
  readonly times?: number;
  /** The write takes effect all the same. */
  readonly acts?: boolean;
}

interface Netmaster {
  readonly networks?: readonly object[];
  readonly tenants?: readonly string[];
  readonly faults?: readonly Fault[];
  readonly indent?: number | string;
}

const refused = "dial tcp 127.0.0.1:9999: connect: connection refused";
const pods = "default default-net data vxlan 0 10.244.0.0/16 10.244.0.1";
const infra = "default contivh1 infra vxlan 0 10.251.0.0/20 10.251.0.1";

function run(args: Parameters<typeof words>[0], { faults = [], ...netmaster }: Netmaster = {}) {
  const box = new Sandbox();
  const global = { fwdMode: "routing", pvtSubnet: "172.30.0.0/16" };
  const state = { global, networks: [], tenants: ["default"], indent: 2, calls: [] as string[], ...netmaster };
  box.write("state.json", JSON.stringify({ ...state, faults: faults.map((fault) => ({ times: 1, ...fault })) }));
  box.program("sleep", "");
  const netctl = box.program("netctl", `exec ${process.execPath} ${box.write("netctl.cjs", fakeNetctl)} "$@"`);
  const script = {
    file: source("components/contiv/netctl.sh"),
    args: words({ netctl, netmaster: ["first", "second"], patience: 30, ...args }),
    input: "",
    timeoutSeconds: 50,
  };
  const { command, stdin } = invocation(script, { user: "root", sudoPassword: undefined });
  const { status, stdout, stderr } = box.run(["sh", "-c", command], stdin);
  const after: typeof state = JSON.parse(box.read("state.json"));
  const writes = after.calls.filter((call) => / (set|create) /.test(call));
  return { status, said: stdout.trim(), stderr, writes, after };
}

describe("waiting", () => {
  test.each<Fault>([
    { on: "global", says: refused, times: 4 },
    { on: "global", says: "Leader not found", times: 4 },
    { on: "global", prints: "[]", times: 4 },
    { on: "global", prints: "<html>", times: 4 },
  ])("outlasts %j", (fault) => {
    expect(run({}, { faults: [fault] })).toMatchObject({ status: 0, said: "netmaster answers at first", writes: [] });
  });

  test("goes on with the second netmaster, and stays with it", () => {
    const { writes, after } = run({ network: pods }, { faults: [{ on: "first", says: refused, times: 99 }] });
    expect(writes).toEqual([expect.stringMatching(/^second net create/)]);
    expect(after.calls.filter((call) => call.startsWith("first"))).toHaveLength(1);
  });

  test("ends with what netmaster said, without the log's fields and the stack trace", () => {
    const { status, stderr } = run({ patience: "0" }, { faults: [{ on: "global", says: refused }] });
    expect([status, stderr.replace(/^.*?: /, "")]).toEqual([
      1,
      `netmaster has not answered in 0 s:\n  first: ${refused}\n`,
    ]);
  });
});

describe("the forwarding mode", () => {
  test("is not written when it is already so", () => {
    const outcome = run({ mode: "routing" }, { networks: [podNet] });
    expect(outcome).toMatchObject({ status: 0, said: "the forwarding mode is already routing", writes: [] });
  });

  test.each<[string, Fault[], number]>([
    ["at once", [], 1],
    ["though the answer is lost", [{ on: "global set", says: "EOF", acts: true }], 1],
    ["once there is a leader", [{ on: "global set", says: "502 Bad Gateway" }], 2],
  ])("changes %s, and the private subnet stays", (_, faults, count) => {
    const { said, writes, after } = run({ mode: "bridge" }, { faults });
    expect([said, writes.length]).toEqual(["changed the forwarding mode from routing to bridge", count]);
    expect(after.global).toEqual({ fwdMode: "bridge", pvtSubnet: "172.30.0.0/16" });
  });

  test("is not tried while any tenant has a network", () => {
    const { status, stderr, writes } = run({ mode: "bridge" }, { networks: [network("blue:web", "10.10.0.0/16")] });
    expect([status, writes]).toEqual([1, []]);
    expect(stderr).toMatch(/stays routing.*\n {2}blue:web \(10.10.0.0\/16\)\nSet weft:network.forwardingMode back/);
  });

  test("is tried once if Contiv refuses it", () => {
    const faults = [{ on: "global set", says: "please delete existing Bgp configs" }];
    const { status, stderr, writes } = run({ mode: "bridge" }, { faults });
    expect([status, writes.length]).toEqual([1, 1]);
    expect(stderr).toMatch(/from routing to bridge: please delete existing Bgp configs\n$/);
  });
});

describe("a network", () => {
  const kept = { status: 0, said: "default:default-net is already as the stack says (10.244.0.0/16)", writes: [] };

  test.each([0, 2, "\t"])("is found in JSON that is indented by %j, whatever the order of its fields", (indent) => {
    const reversed = Object.fromEntries(Object.entries(podNet).reverse());
    expect(run({ network: pods }, { indent, networks: [infraNet(), reversed] })).toMatchObject(kept);
  });

  test("is read by its own fields, and not by nested ones or by text that looks like JSON", () => {
    const links = { subnet: "10.1.0.0/16", list: [{ networkName: "other" }, "gateway"] };
    const networks = [{ before: links, ...podNet, links, cfgdTag: '"}],{"subnet":"\\', subnetv6: "fd00::/64" }];
    expect(run({ network: pods }, { networks })).toMatchObject(kept);
  });

  test.each<[string, object]>([
    ["default-net2", network("default:default-net2", "10.30.0.0/16")],
    ["another tenant's of that name", network("blue:default-net", "10.244.0.0/16")],
    ["one that links to that name", { ...infraNet(), links: podNet }],
  ])("is created beside %s", (_, other) => {
    const { said, after } = run({ network: pods }, { networks: [other] });
    expect([said, after.networks]).toEqual(["default:default-net is created (10.244.0.0/16)", [other, podNet]]);
  });

  test("gets its tenant first, which is created once", () => {
    const wanted = ["blue web data vlan 7 10.10.0.0/16 10.10.0.1", "blue db data vxlan 0 10.11.0.0/16 10.11.0.1"];
    const { status, writes, after } = run({ network: wanted }, { tenants: ["default", "blue2"] });
    expect([status, writes.length, writes[0]]).toEqual([0, 3, "first tenant create blue"]);
    expect(after.networks).toEqual([
      network("blue:web", "10.10.0.0/16", { encap: "vlan", pktTag: 7 }),
      network("blue:db", "10.11.0.0/16"),
    ]);
  });

  test.each<[string, Omit<Fault, "on">, number]>([
    ["the answer is lost", { says: "read: connection reset by peer", acts: true }, 1],
    ["another run gets ahead", { says: "Cant change network parameters after its created", acts: true }, 1],
    ["there is no leader at first", { says: "Leader not found" }, 2],
  ])("is there once if %s", (_, fault, count) => {
    const { status, writes, after } = run({ network: pods }, { faults: [{ on: "net create", ...fault }] });
    expect([status, writes.length, after.networks]).toEqual([0, count, [podNet]]);
  });

  test("that Contiv refuses is tried once, and shown with those that it has", () => {
    const says = "network videofeed conflicts with subnet 10.244.0.0/16";
    const networks = [network("default:other", "10.244.1.0/24")];
    const { status, stderr, writes } = run({ network: pods }, { networks, faults: [{ on: "net create", says }] });
    expect([status, writes.length]).toEqual([1, 1]);
    expect(stderr).toContain(`: ${says}\nIt has:\n  default:other (10.244.1.0/24)\n`);
  });

  test.each<[Partial<Record<keyof LiveNetwork, unknown>>, string]>([
    [{ subnet: "10.244.0.0/17" }, "data, vxlan, subnet 10.244.0.0/17, gateway 10.244.0.1"],
    [{ gateway: undefined }, "data, vxlan, subnet 10.244.0.0/16, gateway none"],
    [{ encap: "vlan", pktTag: 7 }, "data, vlan 7, subnet 10.244.0.0/16, gateway 10.244.0.1"],
  ])("that exists with %o is an error that shows both", (traits, found) => {
    const { status, stderr, writes } = run({ network: pods }, { networks: [infraNet(), { ...podNet, ...traits }] });
    expect([status, writes]).toEqual([1, []]);
    expect(stderr).toContain(
      `in Contiv:    ${found}\n  in the stack: data, vxlan, subnet 10.244.0.0/16, gateway 10.244.0.1\n`,
    );
  });

  test("that yields keeps other addresses, but not another type", () => {
    const old = infraNet("132.1.1.0/24");
    const yielding = { network: `${infra} yields` };
    expect(run(yielding, { networks: [old] }).said).toBe("default:contivh1 is kept as it is (132.1.1.0/24)");
    expect(run(yielding, { networks: [{ ...old, nwType: "data" }] }).status).toBe(1);
    expect(run({ network: infra }, { networks: [old] }).status).toBe(1);
  });
});
