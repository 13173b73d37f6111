import { describe, expect, test } from "vitest";
import type { LiveNetwork } from "../../../../components/contiv/inspect";
import type { NetctlStep } from "../../../../components/contiv/netctl";
import { dualStack } from "../../support/calico";
import {
  afterRun,
  answers,
  bare,
  bridged,
  checked,
  contiv,
  controlPlanes,
  infraNet,
  network,
  planned,
  podNet,
  showing,
  stepsOf,
} from "../../support/contiv";

const having = (...networks: LiveNetwork[]) => showing(afterRun(), { netmaster: answers(networks) });
const tenant = (name: string, subnet: string, networkName = "web") => ({
  tenants: { [name]: { [networkName]: { subnet } } },
});

test.each<[object, NetctlStep, string[] | undefined]>([
  [{}, "contivh1", ["default contivh1 infra vxlan 0 10.251.0.0/20 10.251.0.1 yields"]],
  [{ infraSubnet: "10.9.0.0/24" }, "contivh1", ["default contivh1 infra vxlan 0 10.9.0.0/24 10.9.0.1"]],
  [{}, "default-net", ["default default-net data vxlan 0 10.244.0.0/16 10.244.0.1"]],
  [bridged, "default-net", ["default default-net data vlan 100 10.244.0.0/16 10.244.0.1"]],
  [{}, "networks", undefined],
  [tenant("blue", "10.10.0.128/25"), "networks", ["blue web data vxlan 0 10.10.0.128/25 10.10.0.129"]],
])("with %j, step %s is given %j", (settings, step, words) => {
  const args = planned(contiv(settings)).netctl.work!.scripts[step]?.args;
  expect(args?.filter((word) => word.startsWith("network="))).toEqual(words?.map((word) => `network=${word}`));
});

describe("a network that exists", () => {
  test("does not hide default-net by a longer name or under another tenant", () => {
    const others = [network("default:default-net2", "10.30.0.0/16"), network("blue:default-net", "10.244.0.0/16")];
    const { problems, notices } = checked(contiv(), having(infraNet(), ...others));
    expect(problems).toEqual([]);
    expect(notices).toContain("netctl creates default:default-net (10.244.0.0/16);");
  });

  test.each<[Partial<LiveNetwork>, string]>([
    [{ subnet: "10.244.0.0/17" }, "data, vxlan, subnet 10.244.0.0/17, gateway 10.244.0.1"],
    [{ gateway: "10.244.0.254" }, "data, vxlan, subnet 10.244.0.0/16, gateway 10.244.0.254"],
    [{ encap: "vlan", pktTag: 7 }, "data, vlan 7, subnet 10.244.0.0/16, gateway 10.244.0.1"],
    [{ nwType: "infra" }, "infra, vxlan, subnet 10.244.0.0/16, gateway 10.244.0.1"],
  ])("with %j is refused, and both are shown", (traits, words) => {
    const { refusal } = checked(contiv(), having(infraNet(), { ...podNet, ...traits }));
    expect(refusal).toContain(`in Contiv:    ${words}\n`);
    expect(refusal).toContain("in the stack: data, vxlan, subnet 10.244.0.0/16, gateway 10.244.0.1\n");
  });

  test("may have any VXLAN tag", () => {
    expect(stepsOf(planned(contiv(), having(infraNet(), { ...podNet, pktTag: 5 })))).toEqual([]);
  });

  test("is left alone when the stack does not name it", () => {
    const cluster = having(infraNet(), podNet, network("blue:web", "10.10.0.0/16"));
    expect(stepsOf(planned(contiv(), cluster))).toEqual([]);
  });
});

describe("an infra network at 132.1.1.0/24", () => {
  const old = () => having(infraNet("132.1.1.0/24"), podNet);

  test("is kept, with a warning, and its size is what counts", () => {
    const { plugin, plan, problems, notices } = checked(contiv(), old());
    expect([problems, stepsOf(plugin), plan.summary.capacity?.nodesLeft]).toEqual([[], [], 250]);
    expect(notices).toContain("132.1.1.0/24, which is public");
  });

  test("leaves the default range free for others", () => {
    expect(checked(contiv(tenant("default", "10.251.0.0/24")), old()).problems).toEqual([]);
  });

  test("is refused only if the stack names another", () => {
    expect(checked(contiv({ infraSubnet: "10.251.0.0/20" }), old()).refusal).toMatch(
      /weft:network.infraSubnet.*in Contiv: .*132.1.1.0\/24.*in the stack: .*10.251.0.0\/20/s,
    );
  });
});

describe("overlaps", () => {
  const two = { subnet: "10.10.0.0/16" };

  test.each<[object, string, string]>([
    [{ infraSubnet: "10.244.16.0/20" }, "infraSubnet", "network default:default-net (10.244.0.0/16)"],
    [{ infraSubnet: "10.96.0.0/20" }, "infraSubnet", "the Service range (10.96.0.0/16)"],
    [{ infraSubnet: "172.19.4.0/24" }, "infraSubnet", "Contiv's private subnet (172.19.0.0/16)"],
    [{ infraSubnet: "192.0.2.0/24" }, "infraSubnet", "cp1 (192.0.2.1), cp2 (192.0.2.2), w1 (192.0.2.3)"],
    [tenant("default", "10.244.1.0/24"), "tenants.default.web", "network default:default-net"],
    [tenant("blue", "10.251.0.0/24"), "tenants.blue.web", "network default:contivh1"],
    [{ tenants: { blue: { web: two, db: two } } }, "tenants.blue.db", "network blue:web"],
  ])("%j is refused at %s", (settings, path, words) => {
    expect(checked(contiv(settings)).problems).toMatchObject([
      { path: `weft:network.${path}`, reason: expect.stringContaining(`overlaps ${words}`) },
    ]);
  });

  test("between tenants are allowed", () => {
    expect(checked(contiv({ tenants: { blue: { web: two }, red: { web: two } } })).problems).toEqual([]);
  });

  test("include a host that has yet to join", () => {
    const hosts = { ...controlPlanes("cp1"), w2: { address: "10.251.0.9" } };
    expect(checked(contiv({}, { hosts })).refusal).toContain("overlaps w2 (10.251.0.9)");
  });

  test.each(["10.244.1.0/24", "10.244.1.10-10.244.1.20/24"])("include a network at %s that only Contiv has", (at) => {
    expect(checked(contiv(), having(infraNet(), network("default:other", at))).refusal).toMatch(
      /overlaps network default:other \(10.244.1.\d+\/24\).*\n.*netctl net rm/,
    );
  });

  test("go by the private subnet that netmaster reports", () => {
    const cluster = showing(afterRun(), { netmaster: { ...answers(), privateSubnet: "10.10.0.0/16" } });
    expect(checked(contiv(tenant("blue", "172.19.0.0/24")), cluster).problems).toEqual([]);
    expect(checked(contiv(tenant("blue", "10.10.0.0/24")), cluster).refusal).toContain("private subnet (10.10.0.0/16)");
  });
});

describe("room", () => {
  const joining = (count: number) => {
    const workers = Array.from({ length: count }, (_, index) => [`n${index}`, { address: `192.0.2.${index + 10}` }]);
    return contiv(
      { infraSubnet: "10.9.0.0/29" },
      { hosts: { ...controlPlanes("cp1"), ...Object.fromEntries(workers) } },
    );
  };

  test("is that of the infra network, and the nodes share the pod range", () => {
    const { plan, problems } = checked(joining(2));
    expect([problems, plan.summary.capacity]).toEqual([[], { nodes: 5, nodesLeft: 0, podAddressesPerNode: 13_106 }]);
  });

  test("must be there for the nodes that join too", () => {
    expect(checked(joining(3)).refusal).toMatch(/10.9.0.0\/29 has room for 5 nodes, and there are 6.\n.*wider range/);
    expect(checked(joining(3), having(infraNet("10.9.0.0/29"), podNet)).refusal).toContain("cannot widen a network");
  });
});

test.each(["contivh1", "default-net"])("a tenant's list may not hold default:%s", (name) => {
  expect(checked(contiv(tenant("default", "10.10.0.0/16", name))).refusal).toContain("Weft makes that one itself");
});

test("the cluster must show one IPv4 pod range", () => {
  const unknown = bare({ ranges: { ...bare().ranges, pods: undefined } });
  expect(checked(contiv(), unknown).refusal).toMatch(/weft:cluster.podCidr.*shows none/s);
  expect(checked(contiv({}, { hosts: controlPlanes("cp1") }), dualStack()).refusal).toContain(
    "shows 10.244.0.0/16 and fd00:244::/56",
  );
});

test("a kept infra network is not taken for the default one while netmaster cannot be asked", () => {
  const kept = having(infraNet("132.1.1.0/24"), podNet);
  const cluster = {
    ...kept,
    nodes: kept.nodes.map((each, index) => ({ ...each, addresses: [`10.251.0.${index + 1}`] })),
  };
  for (const each of [cluster, showing(cluster, { netmaster: "unreachable" })]) {
    expect(checked(contiv(), each).problems).toEqual([]);
  }
});

test("the private subnet, which netmaster may misreport, only brings a warning for what is already there", () => {
  const cluster = having(infraNet("172.19.4.0/24"), podNet);
  const { problems, notices } = checked(contiv(), {
    ...cluster,
    nodes: cluster.nodes.with(2, { ...cluster.nodes[2]!, addresses: ["172.19.0.5"] }),
  });
  expect([problems, notices]).toEqual([[], expect.stringContaining("172.19.0.0/16 hides w1 (172.19.0.5)")]);
});

test("without default-net, a tenant's pods still get a rollout and not a restart everywhere", () => {
  const steps = stepsOf(
    planned(contiv({ version: "1.2.1-b" }), having(infraNet(), network("blue:web", "10.10.0.0/24"))),
  );
  expect(steps.filter((step) => /^(roll|replace)/.test(step))).toEqual([
    "roll contiv-ovs",
    "roll contiv-netmaster",
    "roll contiv",
  ]);
});

test("a worker needs no block of the pod range", () => {
  const cluster = bare({ ranges: { ...bare().ranges, pods: ["10.244.0.0/24"] } });
  const small = { ...cluster, nodes: cluster.nodes.map((each) => ({ ...each, podCidrs: [] })) };
  expect(checked(contiv({}, { hosts: { ...controlPlanes("cp1"), w2: {} } }), small).problems).toEqual([]);
});

test("two networks may not be one VLAN, nor a gateway the broadcast address", () => {
  const web = { subnet: "10.10.0.0/24", vlan: bridged.vlan };
  expect(checked(contiv({ ...bridged, tenants: { blue: { web } } })).refusal).toContain(
    "default:default-net is the same VLAN",
  );
  expect(() => checked(contiv({ tenants: { blue: { web: { ...web, gateway: "10.10.0.255" } } } }))).toThrow(
    "no host of",
  );
});
