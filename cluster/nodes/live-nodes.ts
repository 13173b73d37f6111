import { type Api, type StepContext, unlessStatus } from "../api/client";
import { LiveList } from "../api/live-list";
import { paths } from "../api/paths";
import { describeNode, isLinux, type NodeFacts } from "../state/nodes";
import { waitFor } from "../waiting";

const registerMs = 60_000;

/** Keys to set, or with `null`, to remove. */
type KeyPatch = Readonly<Record<string, string | null>>;

/** The cluster's Nodes, kept current. */
export class LiveNodes {
  private constructor(
    private readonly api: Api,
    private readonly nodes: LiveList<NodeFacts>,
  ) {}

  static async follow({ api, signal }: StepContext): Promise<LiveNodes> {
    return new LiveNodes(api, await LiveList.followAs(api, paths.nodes(), {}, signal, describeNode));
  }

  /** The Linux nodes, since only they can run an agent. */
  get all(): NodeFacts[] {
    return this.nodes.items.filter(isLinux);
  }

  get(name: string): NodeFacts | undefined {
    return this.nodes.get(name);
  }

  /** Also true of a node that has been deleted. */
  isDown(name: string): boolean {
    return (this.get(name)?.health ?? "down") === "down";
  }

  /** A kubelet registers its Node a moment after `kubeadm join` has ended. One that never does is no error here. */
  async awaitRegistered(names: readonly string[], signal: AbortSignal): Promise<void> {
    await waitFor(() => names.every((name) => this.nodes.get(name)), { timeoutMs: registerMs, signal });
  }

  /** Patches these labels and annotations. A node that has been deleted is no error. */
  async patchMetadata(
    name: string,
    metadata: { readonly labels?: KeyPatch; readonly annotations?: KeyPatch },
  ): Promise<void> {
    await unlessStatus(this.api.merge(paths.nodes(name), { metadata }), 404);
  }
}
