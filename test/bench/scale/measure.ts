// The measurements. This runs beside the nodes, as under `lab exec`; its arguments are the parts to run.
import { setTimeout as sleep } from "node:timers/promises";
import { Api } from "../../../cluster/api/client";
import { paths } from "../../../cluster/api/paths";
import { saveHostRecords } from "../../../cluster/state/host-records";
import { readNodes } from "../../../cluster/state/nodes";
import { LabError, runMain } from "../../lab/process";
import { say, step } from "../../lab/progress";
import { simulatedName } from "./copies";
import { withKwok } from "./kwok";
import { metered } from "./meter";
import { describePreviews, describeRollouts, megabytes, type PreviewCase, type RolloutCase } from "./report";
import { Simulation } from "./simulation";
import { exportState, importState, jsonFile, preview, stackFile, up, withJoinsOf } from "./stack";

const parts = process.argv.slice(2);
const rounds = 3;
/** Lets the controllers finish with the new nodes. */
const restMs = 5000;
/** The same for both sizes. With a share of the nodes, work that is repeated for each batch would not show. */
const batchSize = 5;

const previews: PreviewCase[] = [];
const rollouts: RolloutCase[] = [];
/** What the last rollout has changed, which the stack must go on asking for. */
let changed = {};

async function timePreviews({ numbers }: Simulation, terms: Omit<PreviewCase, "runs">) {
  const file = stackFile(numbers, changed);
  await sleep(restMs);
  const runs = [];
  for (let round = 0; round < rounds; round++) runs.push(await preview(file));
  previews.push({ ...terms, runs });
  say(
    `${terms.title}: ${runs.map(({ seconds, bytes }) => `${seconds.toFixed(1)} s and ${megabytes(bytes)}`).join(", ")}`,
  );
}

/** Brings the stack's outputs up to date, which name every node. */
const catchUp = ({ numbers }: Simulation) => up(stackFile(numbers, changed));

async function timeJoinedByWeft(api: Api, simulation: Simulation) {
  const { numbers, nodes } = simulation;
  const eachHost = <T>(value: T) => Object.fromEntries(numbers.map((number) => [simulatedName(number), value]));
  const before = await exportState();
  await importState(withJoinsOf(numbers, before));
  await saveHostRecords(api, eachHost({ stage: "joined" } as const));
  await timePreviews(simulation, { title: `${nodes} nodes that Weft joined`, mostTimes: 2 });
  await api.merge(paths.configMaps("kube-system", "weft-hosts"), { data: eachHost(null) });
  await importState(before);
}

async function meterRollout(api: Api, simulation: Simulation) {
  const { numbers, nodes } = simulation;
  const records = async () => (await readNodes(api)).map(({ annotations }) => annotations["weft/probed-kube-proxy"]);
  const before = new Set(await records());
  changed = {
    "weft:kubeProxy": { config: { iptables: { syncPeriod: `${31 + rollouts.length}s` } } },
    "weft:rollout": { maxUnavailable: batchSize },
  };
  const roll = (kubeconfig: object) =>
    up(stackFile(numbers, changed), { KUBECONFIG: jsonFile("metered.json", kubeconfig) });
  const usage = await step(`Replacing kube-proxy on ${nodes} nodes`, () => withKwok(() => metered(roll)));
  await simulation.settle();
  if ((await records()).some((record) => before.has(record))) throw new LabError("The rollout has missed a node.");
  rollouts.push({ nodes, usage });
}

async function measure() {
  const api = await Api.connect({}, 60_000);
  await step("Joining the real workers", () => up(stackFile([])));
  const simulation = new Simulation(api, (await readNodes(api)).length);
  await simulation.settle();
  const [previewing, rolling] = [parts.includes("previews"), parts.includes("rollouts")];

  if (previewing) await timePreviews(simulation, { title: `${simulation.nodes} real nodes` });
  for (const nodes of rolling ? [50, 500] : [500]) {
    await simulation.growTo(nodes);
    await (rolling ? meterRollout(api, simulation) : catchUp(simulation));
  }
  console.log(`All nodes but three are simulated. Each is ${await simulation.nodeBytes()} bytes of JSON.`);
  if (rolling) console.log(`\n${describeRollouts(rollouts)}\n`);
  if (!previewing) return;
  await timePreviews(simulation, { title: "500 nodes that joined earlier", mostTimes: 1.5 });
  await timeJoinedByWeft(api, simulation);
  await simulation.growTo(5000);
  await catchUp(simulation);
  await timePreviews(simulation, { title: "5,000 nodes that joined earlier", mostTimes: 3, mostBytes: 1e9 });
  console.log(`\n${describePreviews(previews)}`);
}

runMain(async () => {
  await measure();
  return 0;
});
