// Nodes that exist only in the API.
import type { V1DaemonSet, V1Node, V1Pod } from "@kubernetes/client-node";
import type { Api } from "../../../cluster/api/client";
import { paths } from "../../../cluster/api/paths";
import { inBatches } from "../../../cluster/waiting";
import { waitUntil } from "../../lab/process";
import { say, step } from "../../lab/progress";
import { worker } from "../../lab/topology";
import { copyOfNode, copyOfPod, simulatedName } from "./copies";

const model = worker(1).name;
const sideBySide = 20;
const settleSeconds = 600;

export class Simulation {
  /** The numbers of the simulated nodes. */
  readonly numbers: number[] = [];

  constructor(
    private readonly api: Api,
    private readonly realNodes: number,
  ) {}

  get nodes() {
    return this.realNodes + this.numbers.length;
  }

  /** Returns when the cluster has so many nodes, each with a Ready pod of every DaemonSet. */
  async growTo(total: number) {
    const { api } = this;
    const node = await api.get<V1Node>(paths.nodes(model));
    const { items } = await api.list<V1Pod>(paths.pods(), { fieldSelector: `spec.nodeName=${model}` });
    const pods = items.filter(({ metadata }) => metadata?.ownerReferences?.[0]?.kind === "DaemonSet");
    const addPod = async (copy: V1Pod) => {
      const { namespace, name } = copy.metadata!;
      await api.create(paths.pods(namespace), copy);
      await api.merge(`${paths.pods(namespace, name)}/status`, { status: copy.status });
    };
    const add = async (number: number) => {
      // The pods come first. The controller would make the same, with twice the writes.
      await Promise.all(pods.map((pod) => addPod(copyOfPod(pod, number))));
      await api.create(paths.nodes(), copyOfNode(node, number));
    };
    const added = Array.from({ length: total - this.nodes }, (_, index) => this.numbers.length + index + 1);
    await step(`Simulating ${added.length} more nodes`, async () => {
      for (const batch of inBatches(added, sideBySide)) await Promise.all(batch.map(add));
      say("They are written; waiting for the DaemonSets' controller.");
      this.numbers.push(...added);
      await this.settle(() => this.finishStragglers(pods));
    });
  }

  /** The controller replaces a pod that it has seen before its Node, and no kubelet would end the one or start the other. */
  private async finishStragglers(models: V1Pod[]) {
    const numbers = new Map(this.numbers.map((number) => [simulatedName(number), number]));
    for (const { metadata = {}, spec, status } of (await this.api.list<V1Pod>(paths.pods())).items) {
      const number = numbers.get(spec?.nodeName ?? "");
      const original = models.find((each) => each.metadata?.generateName === metadata.generateName);
      if (!number || !original) continue;
      const path = paths.pods(metadata.namespace, metadata.name);
      if (metadata.deletionTimestamp) await this.api.delete(path, { gracePeriodSeconds: "0" });
      else if (status?.phase === "Pending") {
        await this.api.merge(`${path}/status`, { status: copyOfPod(original, number).status });
      }
    }
  }

  /** Returns when every node has a Ready pod of each DaemonSet's present template. */
  async settle(first?: () => Promise<void>) {
    const isWhole = ({ status }: V1DaemonSet) =>
      status?.numberReady === this.nodes && status.updatedNumberScheduled === this.nodes;
    const areWhole = async () => {
      await first?.();
      return (await this.api.list<V1DaemonSet>(paths.daemonSets())).items.every(isWhole);
    };
    await waitUntil(`the DaemonSets to be Ready on ${this.nodes} nodes`, areWhole, settleSeconds);
  }

  /** Of a simulated Node as JSON. */
  async nodeBytes() {
    return JSON.stringify(await this.api.get(paths.nodes(simulatedName(1)))).length;
  }
}
