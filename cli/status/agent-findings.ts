import { isUnverified, namesOf } from "../../cluster/state/nodes";
import { count } from "../../cluster/wording";
import { nameNodes } from "../terminal";
import { adopted, type AgentOnNode, type AgentStatus, type RolloutState } from "./agents";
import { about, asFault, type Finding, unfinished } from "./finding";
import { isBusy, type Snapshot } from "./snapshot";

const orRollBack = "with the earlier settings, it rolls the change back";

const endings = {
  staged: ["has stopped, as stopAfterWave asks,", "`pulumi up` goes on, once stopAfterWave is raised or removed"],
  blocked: [
    "has stopped at a node that could not be drained or had no Ready agent,",
    "`pulumi up` goes on, once that is fixed",
  ],
  paused: ["is paused after a failure, as onFailure asks,", "`weft check` shows what fails. `pulumi up` tries again"],
  interrupted: ["was interrupted,", "Run `pulumi cancel` if the stack is still locked. Then `pulumi up` goes on"],
  unknown: ["has stopped,", "Run `pulumi cancel` if the stack is still locked. Then `pulumi up` goes on"],
} as const;

function describeRollout(rollout: RolloutState): Pick<Finding, "message" | "remedy"> {
  const { state, ending = "unknown", change, changed, unsettled, pending } = rollout;
  const progress = `${changed.length} of ${count(changed.length + pending.length, "node")} changed`;
  switch (state) {
    case "running":
      return { message: `a rollout is under way, with ${progress} (${change}).`, remedy: "Wait for that run." };
    case "stopped":
    case "halted": {
      const [what, remedy] = endings[ending];
      const notPassed = unsettled.length > 0 ? ` Not passed: ${nameNodes(unsettled)}.` : "";
      return {
        message: `a rollout ${what} with ${progress} (${change}).${notPassed}`,
        remedy: `${remedy}; ${orRollBack}.`,
      };
    }
    case "goingBack":
      return {
        message: `a rollback did not finish. Not back yet: ${nameNodes(changed)}.`,
        remedy: "Fix the cause if it failed, then run `pulumi up` with the earlier settings.",
      };
  }
}

function nodesWhere({ nodes }: AgentStatus, holds: (each: AgentOnNode) => boolean): string[] {
  return nodes.filter(holds).map(({ node }) => node);
}

function podFindings(snapshot: Snapshot, agent: AgentStatus): Finding[] {
  // A run that is restarting a pod, or waiting for a new node's, checks that pod itself.
  const awaited = [...(agent.rollout?.unsettled ?? []), ...namesOf(snapshot.nodes.filter(isUnverified))];
  const exempt = new Set(isBusy(snapshot) ? awaited : []);
  const failing = nodesWhere(agent, ({ node, pod }) => ["notReady", "missing"].includes(pod) && !exempt.has(node));
  const remedy = `See the events and logs of DaemonSet ${agent.daemonSet}'s pods there.`;
  return about(failing, "agent-not-ready", "no Ready pod on", remedy).map(asFault);
}

function rolloutFindings(agent: AgentStatus): Finding[] {
  const { rollout } = agent;
  if (rollout) {
    const { message, remedy } = describeRollout(rollout);
    return [{ ...unfinished("rollout", message, remedy), nodes: [...rollout.changed, ...rollout.pending] }];
  }
  const skipped = nodesWhere(agent, ({ behind }) => behind);
  const remedy = "`pulumi up` changes them once they are neither down nor excluded.";
  return about(skipped, "behind", "the last rollout skipped", remedy);
}

function editFindings(snapshot: Snapshot, { edit, rollout }: AgentStatus): Finding[] {
  // A rollback writes templates without recording their generation, so they would look edited.
  if (!edit || isBusy(snapshot) || rollout?.state === "goingBack") return [];
  const message = `${edit}, and a pod that starts now gets the edit.`;
  return [unfinished("edited", message, "`pulumi up` undoes it.")];
}

function probeFindings(agent: AgentStatus): Finding[] {
  const isDue = ({ behind, pod, revision }: AgentOnNode): boolean => !behind && pod === "ready" && revision !== adopted;
  const passed = (gate: AgentOnNode["probed"]): string[] =>
    nodesWhere(agent, (each) => isDue(each) && each.probed === gate);
  const onceGated = "`pulumi up` probes them once weft:rollout.gate is traffic.";
  return [
    ...about(passed("no"), "unprobed", "not probed at this revision on", "`pulumi up` probes them."),
    ...about(passed("readiness"), "unprobed", "Ready, with no traffic checked, on", onceGated),
  ];
}

export function agentFindings(snapshot: Snapshot, agent: AgentStatus): Finding[] {
  return [
    ...podFindings(snapshot, agent),
    ...rolloutFindings(agent),
    ...editFindings(snapshot, agent),
    ...probeFindings(agent),
  ].map((finding) => ({ ...finding, agent: agent.name, message: `${agent.name}: ${finding.message}` }));
}
