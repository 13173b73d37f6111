import type { z } from "zod";
import type { DiagnosisOptions } from "../../cluster/diagnosis/diagnose";
import { Failure } from "../../cluster/failure";
import type { Access } from "../../cluster/api/kubeconfig";
import { parseSettings } from "../../components/core/config/section";
import { absolutePath, seconds, setting } from "../../components/core/config/values";
import { imagesSchema } from "../../components/core/config/images";
import { rolloutSchema, defaultProbeSeconds } from "../../components/core/config/rollout";
import type { CommonOptions } from "../command";

export interface CheckOptions extends CommonOptions, Access {
  readonly namespace?: string;
  readonly image?: string;
  readonly pullSecret?: string[];
  readonly timeout: string;
  readonly startTimeout: string;
  readonly cniConfDir: string;
  readonly hosts: boolean;
  readonly all?: boolean;
}

function read<T>(flag: string, schema: z.ZodType<T>, input: unknown): T {
  const parsed = parseSettings(schema, input);
  if (!parsed.problems) return parsed.settings;
  const lines = parsed.problems.map(({ path, value, reason, remedy }) => {
    const name = flag || `--${path.split(".").at(-1) ?? ""}`;
    return `${name} ${JSON.stringify(value ?? "")}: ${reason} ${remedy}`;
  });
  throw new Failure(lines.join("\n"));
}

/** The options mean what the stack's settings of the same names do, and have their defaults. */
export function diagnosisOptionsOf(options: CheckOptions): DiagnosisOptions {
  const { namespace, image, timeout } = options;
  const { timeout: timeoutSeconds = defaultProbeSeconds, ...probe } = read("", rolloutSchema, {
    probe: { namespace, image, timeout },
  }).probe;
  const { pullSecrets } = read("--pull-secret", imagesSchema, { pullSecrets: options.pullSecret });
  return {
    probe: { ...probe, timeoutSeconds, pullSecrets },
    startSeconds: read("--start-timeout", setting(seconds(5, 3600)), options.startTimeout),
    cniConfDir: read("--cni-conf-dir", setting(absolutePath), options.cniConfDir),
    looksAtHosts: options.hosts,
  };
}
