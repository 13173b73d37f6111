// What probe.sh does without BusyBox. The rest is in test/tools/.
import { expect, test } from "vitest";
import { Sandbox } from "../../support/files";
import { podIn } from "../../support/probe-pod";

test.each([
  ["the API's address", "10.96.0.1", []],
  ["not the DNS server's own", "10.96.0.10", undefined],
])("the answer from DNS must be %s", async (_, address, reply) => {
  const box = new Sandbox();
  box.program(
    "nslookup",
    '[ "$1" = kubernetes.default.svc.corp.test ] && printf "Address:\\t10.96.0.10:53\\nAddress: 10.96.0.1\\n"',
  );
  const resolvConf = box.write(
    "resolv.conf",
    "search kube-system.svc.corp.test svc.corp.test corp.test svc.host.test\n",
  );
  expect(await podIn(box, "stubs").ask("resolve", address, resolvConf)).toEqual(reply);
});

test.each([
  [8080, ["sh"]],
  [30_001, ["lc"]],
  [53, []],
])("the IPVS scheduler of port %i is %j", async (port, reply) => {
  const box = new Sandbox();
  const servers = [
    "UDP  0A60000A:0035 wlc",
    "TCP  0A600001:01BB rr",
    "  -> 0A63000B:1F90      Masq    1      0          0",
  ];
  const table = box.write(
    "ip_vs",
    [...servers, "TCP  0A600701:1F90 sh", "TCP  [fd00:0099:0000::0021]:7531 lc"].join("\n"),
  );
  expect(await podIn(box, "stubs").ask("scheduler", port, table)).toEqual(reply);
});

test.each([
  ["is held if it keeps echoing", "exec cat", []],
  ["is not held if nc hangs after one line", "sed -u '/^line/q'; exec sleep 2", undefined],
])("a connection %s", async (_, nc, reply) => {
  const box = new Sandbox();
  box.program("nc", `exec timeout 5 sh -c ${JSON.stringify(nc)}`);
  expect(await podIn(box, "stubs").ask("hold", "10.96.0.9", 8080)).toEqual(reply);
});
