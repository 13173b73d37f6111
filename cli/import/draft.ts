// What each source of an import gives.

/** One setting of the stack, and where it is from. */
export interface Claim {
  /** Such as `["network", "mtu"]` for `weft:network.mtu`. */
  readonly path: readonly string[];
  readonly value: unknown;
  /** Such as `group_vars/all.yml:12 (calico_mtu)` or `DaemonSet kube-system/calico-node`. */
  readonly source: string;
}

export interface Note {
  /** `lost`: the stack lacks something that the source says, and the import is incomplete. */
  readonly level: "info" | "warning" | "lost";
  /** `file:line`, or an object of the cluster. */
  readonly where?: string | undefined;
  readonly text: string;
  /** Left out where the live cluster supplies the setting. */
  readonly remedy?: string | undefined;
  /** The setting or section that an inventory's note is about. The live cluster's value supersedes the note. */
  readonly about?: readonly string[] | undefined;
}

export interface Draft {
  readonly claims: readonly Claim[];
  readonly notes: readonly Note[];
}
