import type { local, remote } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import type { StepName } from "../../../cluster/steps";
import type { KubeObject } from "../kube/objects";
import { declareObject, declareTlsSecret, type TlsSecret } from "./kubernetes";
import { type Command, unfinishedAmong } from "./ordering";
import { declareHostCommand, type HostCommandWork } from "./remote-command";
import { type ClusterConnection, declareStep, type Step } from "./step";

/** The resources that must have succeeded first. One that this stack does not have is `undefined`. */
export type After = pulumi.Resource | undefined | readonly After[];

function flatten(after: After): pulumi.Resource[] {
  return pulumi.Resource.isInstance(after) ? [after] : (after ?? []).flatMap(flatten);
}

/** Commands that come first in this run, and may come later in the next. See `unfinishedAmong`. */
interface ThisRun {
  readonly afterInThisRun?: readonly Command[];
}

async function dependencies(after: After, { afterInThisRun = [] }: ThisRun = {}): Promise<pulumi.Resource[]> {
  return [...flatten(after), ...(await unfinishedAmong(afterInThisRun))];
}

/**
 * Declares the children of one component. A child's name is the graph's name and the child's key, and stacks know it by
 * that, so a key never changes. Every child that writes also waits for the start of the run.
 */
export class Graph {
  constructor(
    readonly cluster: ClusterConnection,
    readonly name: string,
    readonly parent: pulumi.Resource,
  ) {}

  /** A child component, and the graph of its own children. */
  component(type: string, key: string, after?: After, thisRun?: ThisRun): Graph {
    const opts = { parent: this.parent, dependsOn: dependencies(after, thisRun) };
    return new Graph(this.cluster, this.nameOf(key), new pulumi.ComponentResource(type, this.nameOf(key), {}, opts));
  }

  /** The same component, for children whose keys all begin with `key`. */
  prefixed(key: string): Graph {
    return new Graph(this.cluster, this.nameOf(key), this.parent);
  }

  /** The same component, from another point of the run on. */
  with(changes: Partial<Pick<ClusterConnection, "start" | "afterword">>): Graph {
    return new Graph({ ...this.cluster, ...changes }, this.name, this.parent);
  }

  /** Work through the API: a local Command that runs a function of `cluster/steps/`. */
  step<Name extends StepName>(key: string, step: Step<Name>, after?: After, thisRun?: ThisRun): local.Command {
    return declareStep(this.nameOf(key), this.cluster, step, this.options(after, thisRun));
  }

  /** Work over SSH: a remote Command that runs a script. */
  hostCommand(
    key: string,
    work: HostCommandWork | undefined,
    after?: After,
    { host, afterInThisRun = [] }: ThisRun & { readonly host?: string } = {},
  ): remote.Command {
    const [previous = this.cluster.start] = flatten([afterInThisRun, after]);
    const placement = { ...this.options(after, { afterInThisRun }), previous, host };
    return declareHostCommand(this.nameOf(key), this.cluster, work, placement);
  }

  /** @param secret A ConfigMap's data is encrypted in state. */
  object(key: string, object: KubeObject, after?: After, { secret = false } = {}): pulumi.Resource {
    return declareObject(this.nameOf(key), object, this.cluster, this.options(after), secret);
  }

  tlsSecret(key: string, secret: TlsSecret, after?: After): pulumi.Resource {
    return declareTlsSecret(this.nameOf(key), secret, this.cluster, this.options(after));
  }

  /** An empty key gives the graph's own name. A key that begins with a colon cannot be mistaken for a host's name. */
  nameOf(key: string): string {
    return key === "" || key.startsWith(":") ? this.name + key : `${this.name}-${key}`;
  }

  private options(after: After, thisRun?: ThisRun): { parent: pulumi.Resource; dependsOn: Promise<pulumi.Resource[]> } {
    return { parent: this.parent, dependsOn: dependencies([this.cluster.start, after], thisRun) };
  }
}
