import { posix } from "node:path";
import type { V1Container } from "@kubernetes/client-node";
import { parse } from "yaml";
import { flagValue } from "../../cluster/ranges-in-use";
import { isMap } from "../config/section";
import type { Snapshot } from "../rollout/snapshot";
import type { ProxyConfig } from "./config-file";

function mountedFile(container: V1Container, path: string, { volumes }: Snapshot): string | undefined {
  const mount = container.volumeMounts?.find(({ mountPath }) =>
    [posix.dirname(path), path].includes(mountPath.replace(/\/$/, "")),
  );
  return mount && volumes[mount.name]?.[mount.subPath ?? posix.basename(path)];
}

function parseConfig(text: string | undefined): ProxyConfig | undefined {
  try {
    const config: unknown = parse(text ?? "");
    return isMap(config) ? config : undefined;
  } catch {
    return undefined;
  }
}

export interface AdoptedProxy {
  /** `unknown` if its config file is where Weft cannot read it. */
  readonly mode: string;
  readonly image: string;
  readonly config: ProxyConfig;
}

/** How someone else's kube-proxy is set up. */
export function readAdopted(snapshot: Snapshot): AdoptedProxy {
  const containers = snapshot.daemonSet.spec?.template.spec?.containers ?? [];
  const container = containers.find(({ name }) => name === "kube-proxy") ?? containers[0] ?? { name: "" };
  // Some installers put the whole command line in one `sh -c` argument.
  const words = [...(container.command ?? []), ...(container.args ?? [])].flatMap((word) => word.split(/\s+/));
  const path = flagValue(words, "config");
  const config = path === undefined ? {} : parseConfig(mountedFile(container, path, snapshot));
  // With a config file kube-proxy ignores --proxy-mode.
  const stated = path === undefined ? flagValue(words, "proxy-mode") : config?.mode;
  const mode = typeof stated === "string" && stated !== "" ? stated : "iptables";
  return { mode: config ? mode : "unknown", image: container.image ?? "", config: config ?? {} };
}
