import type { PodSettings } from "../config/agents";
import { type Diagnostics, settingPath } from "../config/diagnostics";
import { nearest } from "../config/values";

/** How an agent is made to serve Prometheus metrics. */
export interface Metrics {
  readonly usualPort: number;
  /** For the pod's first container. Unset if the agent's own plan turns metrics on. */
  readonly variables?: (port: number) => Readonly<Record<string, string>>;
}

/** The stack's `weft:agents`. It notes the agents that a plan asks about, and so knows which names are misspelt. */
export class PodChoices {
  private readonly planned = new Set<string>();

  constructor(private readonly given: readonly (PodSettings & { readonly name: string })[]) {}

  of(agent: string): PodSettings | undefined {
    this.planned.add(agent);
    return this.given.find(({ name }) => name === agent);
  }

  /** Unset unless the stack wants the agent's metrics. */
  metricsPort(agent: string, { usualPort }: Metrics): number | undefined {
    const { metrics = false } = this.of(agent) ?? {};
    if (typeof metrics === "number") return metrics;
    return metrics ? usualPort : undefined;
  }

  /** For when all agents have been planned. */
  refuseUnknown(diagnostics: Diagnostics): void {
    const planned = [...this.planned];
    for (const { name } of this.given.filter((each) => !this.planned.has(each.name))) {
      const guess = nearest(name, planned);
      diagnostics.refuse({
        path: settingPath("agents", name),
        reason: `The stack has no such agent. It has: ${planned.join(", ") || "none"}.`,
        remedy: guess ? `Did you mean ${guess}?` : "Leave it out.",
      });
    }
  }
}
