import { expect, test } from "vitest";
import { describeRollback } from "../../../../cluster/rollout/messages";
import { rollForward } from "../../../../cluster/rollout/roll-forward";
import { rollBack } from "../../../../cluster/rollout/roll-back";
import { rolloutOf, SimulatedCluster } from "../../support/simulated-cluster";

test("a rollback that fails stops before it takes more nodes down, and says where each node is", async () => {
  const cluster = new SimulatedCluster(7);
  cluster.works = (node, template) => !["w6 new", "w6 old", "w3 old"].includes(`${node} ${template}`);
  const run = cluster.run();
  const failed = [...(await rollForward(run, 2)).keys()];
  Object.assign(cluster.nodes[5]!, { health: "down" });
  expect(describeRollback("agent", await rollBack(run, failed), rolloutOf())).toMatchInlineSnapshot(`
    "The rollback did not succeed.
    Restored the earlier agent on w4: traffic flows.
    Restored the earlier agent, but it fails:
      w3, w6:
        no traffic
    Not restored:
      w5:
        it is down
    Still on the change, 2 nodes: w1, w2.
    agent was not changed on any other node.
    Fix the cause, then run \`pulumi up\` with the earlier settings to finish the rollback."
  `);
  expect(cluster.on("new")).toEqual(["w1", "w2", "w5"]);
});
