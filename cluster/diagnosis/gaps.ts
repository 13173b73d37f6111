/** Something that could not be looked at. */
export interface Gap {
  readonly subject: string;
  readonly reason: string;
  /** Empty if the gap concerns the whole cluster. */
  readonly nodes: readonly string[];
}

/** Collects gaps, and keeps the nodes that share one together. */
export class Gaps {
  private readonly found = new Map<string, Gap>();

  get all(): Gap[] {
    return [...this.found.values()];
  }

  add(subject: string, message: string, ...nodes: string[]): void {
    // The API names the pod that it refuses, which would make each node's reason a different one.
    const reason = message.replace(/\bweft-([a-z]+)-[\da-f]{6}-\d+/g, "weft-$1-…").replace(/\.$/, "");
    const key = `${subject}\n${reason}`;
    this.found.set(key, { subject, reason, nodes: [...new Set([...(this.found.get(key)?.nodes ?? []), ...nodes])] });
  }
}
