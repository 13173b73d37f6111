import * as pulumi from "@pulumi/pulumi";
import { settingPath } from "../core/config/diagnostics";
import { crowdedStack } from "../core/config/limits";
import { isSecretSetting, refusal } from "../core/resources/engine";
import type { ClusterNetworkArgs } from "./settings";

const namespace = "weft:";

/** Pulumi hands over maps as JSON and everything else as text. */
function decode(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** The stack file's `weft:` keys, as arguments for `ClusterNetwork`, which refuses a misspelt one. */
export function readStackConfig(): ClusterNetworkArgs {
  const config = pulumi.runtime.allConfig();
  const warning = crowdedStack(config);
  if (warning) void pulumi.log.warn(warning);
  if (isSecretSetting(`${namespace}agents`)) {
    const reason = "It holds a secret, which would be plain text in the DaemonSet and in Pulumi's state.";
    const remedy = "Put the value in a Secret beside the agent, and give the variable {secret: NAME, key: KEY}.";
    throw refusal([{ path: settingPath("agents"), reason, remedy }]);
  }
  const entries = Object.entries(config)
    .filter(([key]) => key.startsWith(namespace))
    .map(([key, text]) => [key.slice(namespace.length), decode(text)]);
  return Object.fromEntries(entries) as ClusterNetworkArgs;
}
