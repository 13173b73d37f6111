import { posix } from "node:path";
import type { V1Container } from "@kubernetes/client-node";
import { parse } from "yaml";
import { flagValue } from "../../cluster/ranges-in-use";
import type { Snapshot } from "../rollout/snapshot";

function mountedFile(container: V1Container, path: string, { volumes }: Snapshot): string | undefined {
  const mount = container.volumeMounts?.find(({ mountPath }) =>
    [posix.dirname(path), path].includes(mountPath.replace(/\/$/, "")),
  );
  return mount && volumes[mount.name]?.[mount.subPath ?? posix.basename(path)];
}

function modeIn(config: string | undefined): string | undefined {
  try {
    return config === undefined ? undefined : ((parse(config) as { mode?: string | null } | null)?.mode ?? "");
  } catch {
    return undefined;
  }
}

/** The mode and image of someone else's kube-proxy. The mode is `unknown` if its config is where Weft cannot read it. */
export function adoptedSettings(snapshot: Snapshot): { mode: string; image: string } {
  const containers = snapshot.daemonSet.spec?.template.spec?.containers ?? [];
  const container = containers.find(({ name }) => name === "kube-proxy") ?? containers[0] ?? { name: "" };
  // Some installers put the whole command line in one `sh -c` argument.
  const words = [...(container.command ?? []), ...(container.args ?? [])].flatMap((word) => word.split(/\s+/));
  const configPath = flagValue(words, "config");
  // With a config file kube-proxy ignores --proxy-mode.
  const mode =
    configPath === undefined
      ? (flagValue(words, "proxy-mode") ?? "")
      : modeIn(mountedFile(container, configPath, snapshot));
  return { mode: mode === "" ? "iptables" : (mode ?? "unknown"), image: container.image ?? "" };
}
