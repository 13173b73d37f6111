import { expect, test } from "vitest";
import { on } from "../../lab/machine";
import { waitUntil } from "../../lab/process";
import {
  clusterFingerprint,
  expectNoChanges,
  failed,
  inLab,
  leftovers,
  names,
  outputs,
  podIdentities,
  preview,
  succeeded,
  thorough,
  up,
} from "../harness";
import {
  contivStack,
  cp1,
  etcdKey,
  inSystem,
  logins,
  netctl,
  networks,
  podsOf,
  removeNetworks,
  storedGlobals,
  w1,
} from "./cluster";

const infra = "default:contivh1 infra vxlan 10.251.0.0/20 10.251.0.1";
const pods = "default:default-net data vxlan 10.244.0.0/16 10.244.0.1";
const lock = "contiv.io/lock/netmaster/leader";

export function firstRun(version: string) {
  const stack = contivStack(version);

  test("an etcd without the v2 API is explained, and nothing is installed", thorough, async () => {
    const { cp1: signer } = stack.hosts;
    const output = failed(await up({ ...stack, hosts: { cp1: signer }, etcd: { endpoints: [cp1.address] } }));
    expect(output).toMatch(/2379: it does not serve the v2 API\s+Contiv needs etcd's v2 API.*--enable-v2/);
    expect(await names(`daemonsets ${inSystem}`)).toEqual(["kube-proxy"]);
  });

  test("the first run waits for a netmaster that is slow to start, and then goes in order", async () => {
    await etcdKey(lock, `--request PUT --data value=${cp1.address}:1`);
    const running = up(stack);
    const status = "curl --silent --output /dev/null --write-out %{http_code} 127.0.0.1:9999/api/v1/networks/ || true";
    await Promise.race([running, waitUntil("netmaster to listen", async () => (await on(cp1, status)) === "502", 180)]);
    expect(await names(`daemonsets ${inSystem}`)).not.toContain("contiv-netplugin");
    await etcdKey(lock, `--request PUT --data value=${cp1.address}:1 --data ttl=5`);

    const output = succeeded(await running);
    const order = [
      "the images are on cp1, cp2",
      "netmaster answers",
      "the forwarding mode is already routing",
      "default:contivh1 is created",
      "contiv is Ready on cp1, cp2",
      "default:default-net is created",
      "traffic flows on cp1, cp2, w1",
    ];
    expect(output).toMatch(new RegExp(order.join("[^]*")));
    expect(output).not.toContain("restarting");
    for (const warning of ["is legacy", "no NetworkPolicy", "port 9999", "names as passwords"]) {
      expect(output).toContain(warning);
    }
    expect([await networks(), await leftovers()]).toEqual([[infra, pods], []]);
    expect((await outputs()).capacity).toEqual({ nodes: 3, nodesLeft: 4090, podAddressesPerNode: 21844 });
  });

  test("an unchanged run neither writes nor connects", async () => {
    const before = [await clusterFingerprint(), await logins()];
    const withoutSsh = { ...stack, ssh: { knownHosts: "/nowhere" } };
    await expectNoChanges(withoutSsh);
    succeeded(await up(withoutSsh));
    expect([await clusterFingerprint(), await logins()]).toEqual(before);
  });

  test("a node's way to etcd leads only to the v2 keys", async () => {
    const statusOf = (path: string) =>
      on(w1, `curl --silent --path-as-is --output /dev/null --write-out %{http_code} 127.0.0.1:6669${path}`);
    const paths = ["/v2/keys/contiv.io", "/v3/kv/range", "/v2/members", "/v2/keys/../../v3/kv/range"];
    expect(await Promise.all(paths.map(statusOf))).toEqual(["200", "403", "403", "403"]);
  });
}

export function existingNetworks(version: string) {
  const stack = contivStack(version);
  /** Keeps the API server from netmaster, so that only the Commands can find out what it has. */
  const blind = async (work: () => Promise<void>) => {
    const rule = (verb: string) =>
      on(
        cp1,
        `iptables --${verb} OUTPUT --protocol tcp --dport 9999 ! --destination 127.0.0.1 --match string --algo bm --string X-Forwarded-Uri --jump REJECT --reject-with tcp-reset`,
      );
    await rule("insert");
    await work().finally(() => rule("delete"));
  };

  test("a network with other settings, or one in the way, is refused in preview", async () => {
    await netctl("net rm default-net");
    await netctl("net create --subnet 10.244.1.0/24 other");
    const output = failed(await preview(contivStack(version, { infraSubnet: "10.250.0.0/24" })));
    expect(output).toMatch(
      /in Contiv: +infra, vxlan, subnet 10.251.0.0\/20.*\s+in the stack: infra, vxlan, subnet 10.250.0.0\/24/,
    );
    expect(output).toContain("10.244.0.0/16, overlaps network default:other (10.244.1.0/24)");
  });

  test("a preview that cannot ask netmaster says so, and the Command then finds the conflict", thorough, async () => {
    await blind(async () => {
      const output = failed(await up(contivStack(version, { infraSubnet: "10.251.0.0/20" })));
      expect(output).toContain("Not checked: Contiv's mode and networks");
      expect(output).toMatch(
        /refuses to create default:default-net .*: network other conflicts with subnet 10.244.0.0\/16/,
      );
    });
    expect(await networks()).toEqual([infra, "default:other data vxlan 10.244.1.0/24 "]);
  });

  test("default-net2 does not hide default-net, 132.1.1.0/24 is kept, and cp2 stands in for cp1", async () => {
    await removeNetworks();
    await netctl("net create --nw-type infra --subnet 132.1.1.0/24 --gateway 132.1.1.1 contivh1");
    await netctl("net create --subnet 10.10.0.0/24 default-net2");
    const before = [await podIdentities(), await logins()] as const;
    const tenants = { blue: { web: { subnet: "10.244.0.0/24" } } };
    // cp1's Node stays Ready, as it does for the first 40 s of an outage.
    const drop = (verb: string) => inLab(`ip rule ${verb} to ${cp1.address} ipproto tcp dport 22 prohibit`.split(" "));
    succeeded(await drop("add"));
    const output = succeeded(await up(contivStack(version, { tenants })).finally(() => drop("delete")));
    expect(output).toMatch(/contivh1 is kept as it is[^]*default-net is created[^]*traffic flows on cp1, cp2, w1/);
    expect(await networks()).toEqual([
      "blue:web data vxlan 10.244.0.0/24 10.244.0.1",
      "default:contivh1 infra vxlan 132.1.1.0/24 132.1.1.1",
      pods,
      "default:default-net2 data vxlan 10.10.0.0/24 ",
    ]);
    // Five scripts run on cp2, each after a trial login.
    expect([await podIdentities(), await logins()]).toEqual([before[0], [before[1][0], before[1][1]! + 2 * 5]]);
  });

  test("a mode change is refused while there are networks", thorough, async () => {
    const bridged = contivStack(version, { forwardingMode: "bridge", vlan: 7, uplinks: "eth1" });
    expect(failed(await preview(bridged))).toMatch(
      /in mode routing, and changes that only while it has no network. It has blue:web/,
    );
    const before = await podIdentities();
    await blind(async () => expect(failed(await up(bridged))).toContain("the forwarding mode stays routing"));
    expect([await podIdentities(), (await storedGlobals())["fwd-mode"]]).toEqual([before, "routing"]);
  });

  test("once they are gone it restarts netplugin, and keeps the private subnet", thorough, async () => {
    await removeNetworks();
    await netctl("global set --private-subnet 172.25.0.0/16");
    const before = await Promise.all(["netplugin", "ovs"].map(podsOf));
    const bridged = contivStack(version, { forwardingMode: "bridge", vlan: 7, uplinks: "eth1" });
    expect(succeeded(await up(bridged))).toMatch(
      /changed the forwarding mode from routing to bridge[^]*traffic flows on cp1, cp2, w1/,
    );
    expect(await storedGlobals()).toMatchObject({ "fwd-mode": "bridge", "pvt-subnet": "172.25.0.0/16" });
    expect(await netctl("global info --json")).toContain('"fwdMode": "bridge"');
    expect(await networks()).toEqual([infra, pods.replace("vxlan", "vlan")]);
    expect((await podsOf("netplugin")).filter((pod) => before[0]!.includes(pod))).toEqual([]);
    expect(await podsOf("ovs")).toEqual(before[1]);
    await expectNoChanges(bridged);
    await removeNetworks();
    succeeded(await up(stack));
  });

  test("a mode that was changed by hand is changed back, and that restarts netplugin too", thorough, async () => {
    await removeNetworks();
    await netctl("global set --fwd-mode bridge");
    expect(succeeded(await up(stack))).toMatch(
      /from bridge to routing[^]*restarting contiv on cp1, cp2, w1[^]*traffic flows on cp1, cp2, w1/,
    );
    await expectNoChanges(stack);
  });
}
