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
  const resolvConf = box.write("resolv.conf", "search kube-system.svc.corp.test svc.corp.test corp.test\n");
  expect(await podIn(box, "stubs").ask("resolve", address, resolvConf)).toEqual(reply);
});
