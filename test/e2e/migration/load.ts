// A client that opens a connection every 100 ms to a pod that stays, and one to the application, whose pods move.
import { expect } from "vitest";
import { imageNames } from "../../lab/build/images";
import { waitUntil } from "../../lab/process";
import { coreOnly, get, kubectl } from "../harness";
import { serve } from "./workload";

async function start(name: string, nodeName: string, script: string) {
  const containers = [{ name, image: imageNames.busybox, command: ["sh", "-c", script] }];
  const spec = { nodeName, restartPolicy: "Never", terminationGracePeriodSeconds: 1, containers };
  await kubectl("create --filename -", {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, labels: { load: name } },
    spec,
  });
  await kubectl(`wait pod/${name} --for condition=Ready --timeout 90s`);
}

async function tally() {
  const lines = (await kubectl("logs client")).split("\n");
  return (word: string) => lines.filter((line) => line.startsWith(word)).length;
}

/** On a starved machine both targets are slow at once. A lost packet costs one connection whole seconds. */
async function slowConnections() {
  const all = [...(await kubectl("logs client")).matchAll(/^(.*) at (\d+) took (\d+) (.*)/gm)];
  const slow = all.filter(([, outcome, , took]) => outcome!.startsWith("lost") || Number(took) >= 50);
  const since = (at: unknown) => (Number(at) - Number(all[0]![2])) / 100;
  return slow.map(([, outcome, at, took, why]) => `${since(at)} s: ${outcome}, ${took}0 ms ${why}`).join("\n");
}

/** Runs `work` under load, and fails if any connection is lost. The two pods have no controller, so their nodes stay. */
export async function withoutLoss<T>(what: string, [clientOn, serverOn]: [string, string], work: () => Promise<T>) {
  await start("server", serverOn, serve);
  const targets = { pod: (await get("pod server")).status.podIP, service: (await get("service shop")).spec.clusterIP };
  const now = "read -r now _ </proc/uptime; now=${now%.*}${now#*.}";
  const opens = Object.entries(targets).map(
    ([name, address]) => `{
      ${now}; began=$now
      why=$(timeout 3 wget -q -O /dev/null http://${address}/cgi-bin/who 2>&1) && outcome=${name} || outcome="lost ${name}"
      ${now}; echo "$outcome at $began took $((now - began)) $why"
    } &`,
  );
  await start("client", clientOn, `while sleep 0.1; do ${opens.join(" ")} done`);
  try {
    await waitUntil("the first connections", async () => (await tally())("service") > 10);
    const [before, began] = [await tally(), Date.now()];
    const result = await work();
    const [atEnd, seconds] = [await tally(), Math.round((Date.now() - began) / 1000)];
    // Long enough for a connection that was opened at the very end to time out.
    await waitUntil("the last connections", async () => (await tally())("pod") > atEnd("pod") + 35);
    const after = await tally();
    const count = (word: string) => after(word) - before(word);
    const [toPod, toService] = ["pod", "service"].map(
      (it) => `${count(`lost ${it}`)} of ${count(it) + count(`lost ${it}`)}`,
    );
    console.log(`${what}: ${seconds} s; lost ${toPod} connections to a pod, and ${toService} to the Service`);
    if (count("lost") > 0) console.log(await slowConnections());
    // Three agents that compile at once can starve a small machine for longer than a connection waits.
    const allowed = coreOnly ? count("pod") / 50 : 0;
    expect.soft(count("lost"), what).toBeLessThanOrEqual(allowed);
    return result;
  } finally {
    await kubectl("delete pods --selector load");
  }
}
