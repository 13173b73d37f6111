// Two clients on w1 of a server on w2. One holds a connection open; the other opens one every 100 ms.
import { expect } from "vitest";
import { imageNames } from "../../lab/build/images";
import { waitUntil } from "../../lab/process";
import { get, kubectl } from "../harness";

function pod(name: string, nodeName: string, script: string) {
  const containers = [{ name, image: imageNames.busybox, command: ["sh", "-c", script] }];
  const spec = { nodeName, restartPolicy: "Never", terminationGracePeriodSeconds: 0, containers };
  return { apiVersion: "v1", kind: "Pod", metadata: { name, labels: { traffic: name } }, spec };
}

async function tally() {
  const lines = (await kubectl("logs client")).split("\n");
  const counted = (word: string) => lines.filter((line) => line === word).length;
  return { opened: counted("opened"), lost: counted("lost"), echoed: counted("echoed") };
}

export async function startClients() {
  await kubectl(
    "create --filename -",
    pod("server", "w2", "echo opened >/tmp/index.html; httpd -h /tmp; exec nc -l -p 9000 -e cat"),
  );
  await kubectl("expose pod server --port 80,9000");
  await kubectl("wait pod/server --for condition=Ready --timeout 90s");
  const address = (await get("service server")).spec.clusterIP;
  const open = `timeout 3 wget -q -O - http://${address}/ 2>/dev/null`;
  const script = `
    until ${open}; do sleep 0.1; done
    while echo echoed; do sleep 0.5; done | nc ${address} 9000 &
    while sleep 0.1; do { ${open} || echo lost; } & done`;
  await kubectl("create --filename -", pod("client", "w1", script));
  await kubectl("wait pod/client --for condition=Ready --timeout 90s");
  await waitUntil("the first echo", async () => (await tally()).echoed > 0);
}

export const stopClients = () => kubectl("delete pods,services --selector traffic");

/** Reports and returns how many new connections were lost during `work`. The held one must survive it. */
export async function lossesDuring(what: string, work: () => Promise<unknown>) {
  const before = await tally();
  await work();
  const atEnd = await tally();
  // Long enough for a connection that was opened at the very end to time out.
  await waitUntil("the held connection", async () => (await tally()).echoed > atEnd.echoed + 7);
  const after = await tally();
  const [opened, lost] = [after.opened - before.opened, after.lost - before.lost];
  console.log(`${what}: the held connection survived, and ${lost} of ${opened + lost} new ones were lost`);
  expect(after.opened).toBeGreaterThan(atEnd.opened);
  return lost;
}
