// A client that enters the cluster at the guest's NodePort. It runs on w2, since the guest has no time to spare for it.
import { join } from "node:path";
import { expect } from "vitest";
import { imageNames } from "../../lab/build/images";
import { on } from "../../lab/machine";
import { waitUntil } from "../../lab/process";
import { kubectl } from "../harness";
import { w1, w2 } from "../rollout/agents";

const nodePort = 30_900;

async function tally() {
  const lines = (await on(w2, "cat /run/client.log")).split("\n");
  const counted = (word: string) => lines.filter((line) => line === word).length;
  return { opened: counted("opened"), lost: counted("lost"), echoed: counted("echoed"), ended: counted("ended") };
}

/** Waits until new connections open and the held one echoes, for longer than a connection takes to time out. */
export async function expectServed() {
  const before = await tally();
  const isServed = async () => {
    const now = await tally();
    return now.echoed > before.echoed + 7 && now.opened > before.opened;
  };
  await waitUntil("the client to be served", isServed, 240);
}

export async function startClient() {
  const labels = { app: "echo" };
  const containers = [{ name: "echo", image: imageNames.busybox, command: ["nc", "-ll", "-p", "9000", "-e", "cat"] }];
  const items = [
    { apiVersion: "v1", kind: "Pod", metadata: { name: "echo", labels }, spec: { nodeName: "w2", containers } },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name: "echo" },
      spec: { type: "NodePort", selector: labels, ports: [{ port: 9000, nodePort }] },
    },
  ];
  await kubectl("create --filename -", { apiVersion: "v1", kind: "List", items });
  const start = `systemd-run --unit client --property StandardOutput=append:/run/client.log python3 /run/client.py ${w1.address} ${nodePort}`;
  await on(w2, `touch /run/client.log && cat >/run/client.py && ${start}`, { inputFile: join(__dirname, "client.py") });
  await expectServed();
}

/** Reports and returns what the client lost during `work`. */
export async function lossesDuring(what: string, work: () => Promise<unknown>) {
  // The held connection must be one of the present mode: one from an earlier mode has outlived that already.
  await on(w2, "systemctl restart client");
  await expectServed();
  const before = await tally();
  await work();
  await expectServed();
  const after = await tally();
  const [opened, lost, ended] = [after.opened - before.opened, after.lost - before.lost, after.ended - before.ended];
  expect(opened).toBeGreaterThan(0);
  console.log(
    `${what}: the held connection ${ended ? "ended" : "survived"}; ${lost} of ${opened + lost} new ones were lost`,
  );
  return { lost, ended };
}
