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

/** The client's kernel sends a SYN again only if a packet is lost, and not when the machine is merely starved. */
async function resentSyns() {
  const [names = [], values = []] = (await kubectl("exec client -- cat /proc/net/netstat"))
    .split("\n")
    .map((line) => line.split(" "));
  return Number(values[names.indexOf("TCPSynRetrans")]);
}

async function connectionsOver(seconds: number) {
  const all = [...(await kubectl("logs client")).matchAll(/^(.*) at \d+ took (\d+) (.*)/gm)];
  return all
    .filter(([, outcome, took]) => outcome!.startsWith("lost") || Number(took) >= 100 * seconds)
    .map(([, outcome, took, why]) => `${outcome} after ${took}0 ms ${why}`);
}

/** Runs `work` under load, and fails if any connection is lost. The two pods have no controller, so their nodes stay. */
export async function withoutLoss<T>(what: string, [clientOn, serverOn]: [string, string], work: () => Promise<T>) {
  await start("server", serverOn, serve);
  const targets = { pod: (await get("pod server")).status.podIP, service: (await get("service shop")).spec.clusterIP };
  const now = "read -r now _ </proc/uptime; now=${now%.*}${now#*.}";
  const opens = Object.entries(targets).map(
    ([name, address]) => `{
      ${now}; began=$now
      why=$(timeout 15 wget -q -O /dev/null http://${address}/cgi-bin/who 2>&1) && outcome=${name} || outcome="lost ${name}"
      ${now}; echo "$outcome at $began took $((now - began)) $why"
    } &`,
  );
  await start("client", clientOn, `while sleep 0.1; do ${opens.join(" ")} done`);
  try {
    await waitUntil("the first connections", async () => (await tally())("service") > 10);
    const [before, resentBefore, began] = [await tally(), await resentSyns(), Date.now()];
    const result = await work();
    const [atEnd, seconds] = [await tally(), Math.round((Date.now() - began) / 1000)];
    // Long enough for a connection that was opened at the very end to send its SYN again.
    await waitUntil("the last connections", async () => (await tally())("pod") > atEnd("pod") + 35);
    const after = await tally();
    const count = (word: string) => after(word) - before(word);
    const [toPod, toService] = ["pod", "service"].map(
      (it) => `${count(`lost ${it}`)} of ${count(it) + count(`lost ${it}`)}`,
    );
    const [slow, resent] = [await connectionsOver(3), (await resentSyns()) - resentBefore];
    console.log(
      `${what}: ${seconds} s; lost ${toPod} connections to a pod, and ${toService} to the Service; ` +
        `${slow.length} took over 3 s; ${resent} SYNs were sent again`,
    );
    // Three agents that start at once can starve a small machine until pods fail their readiness probes.
    const allowed = coreOnly ? count("pod") / 50 : 0;
    const lost = resent > 0 ? slow.length : count("lost");
    expect.soft(lost, [what, ...slow].join("\n")).toBeLessThanOrEqual(allowed);
    return result;
  } finally {
    await kubectl("delete pods --selector load");
  }
}
