import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { clusterSchema } from "../config/cluster";
import { hostsSchema } from "../config/hosts";
import { section } from "../config/section";
import { declareHostCommand } from "../remote/command";
import { sshSchema } from "../remote/settings";
import { declareProbe } from "../rollout/probe";
import { planProbe } from "../rollout/probe-plan";
import { rolloutSchema } from "../rollout/settings";
import { openCluster, Planned } from "../target/open";
import { declareStep } from "../target/step";
import { Unrecorded } from "../target/unrecorded";
import { type JoinPlan, planJoins } from "./plan";
import { joinSchema } from "./settings";

const schema = section({
  /** Default: the current context of `$KUBECONFIG` or `~/.kube/config`. */
  cluster: clusterSchema.prefault({}),
  /** The machines, by name. */
  hosts: hostsSchema,
  ssh: sshSchema.prefault({}),
  join: joinSchema.prefault({}),
  /** Its `gate`, `probe` and `nodeTimeout` decide when a new node is admitted. */
  rollout: rolloutSchema.prefault({}),
});

export type NodeJoinArgs = z.input<typeof schema>;

/** Issues a token, joins the hosts side by side, and revokes it. Returns the joins. */
function declareJoins(name: string, { target, plan }: Planned<JoinPlan>, parent: pulumi.Resource): pulumi.Resource[] {
  const issue = { step: "issueToken", input: plan.token, secret: true } as const;
  const token = declareStep(`${name}-token`, target, issue, { parent, dependsOn: target.claim });
  const joins = plan.hosts.map((host) =>
    declareHostCommand(`${name}-${host.name}`, host.work, { parent, dependsOn: token }),
  );
  const revoke = { step: "revokeTokens", input: plan.token || plan.staleToken ? {} : undefined } as const;
  declareStep(`${name}-revoke`, target, revoke, { parent, dependsOn: [token, ...joins] });
  return joins;
}

/** Joins the workers that the cluster lacks, and opens each to workloads once traffic flows on it. */
export class NodeJoin extends pulumi.ComponentResource<unknown> {
  constructor(name: string, args: NodeJoinArgs | Planned<JoinPlan>, opts?: pulumi.ComponentResourceOptions) {
    super("weft:index:NodeJoin", name, new Unrecorded(args), opts);
  }

  protected override async initialize(
    { value: args }: Unrecorded<NodeJoinArgs | Planned<JoinPlan>>,
    _opts: unknown,
    name: string,
  ): Promise<void> {
    if (args instanceof Planned) {
      declareJoins(name, args, this);
      return;
    }

    const { target, plan } = await openCluster(name, this, {
      schema,
      args,
      parts: ["hosts"],
      plan: (settings, survey) => {
        const joins = planJoins(settings, [], survey);
        return { joins, probe: planProbe([], joins.joining, survey) };
      },
    });
    const joins = declareJoins(name, new Planned(target, plan.joins), this);
    const probe = declareProbe(`${name}-probe`, target, plan.probe.registered, { parent: this, after: [] });
    declareProbe(`${name}-admit`, target, plan.probe.afterJoins, { parent: this, after: [probe, ...joins] });
  }
}
