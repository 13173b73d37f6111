import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import type { KubeConfig } from "@kubernetes/client-node";
import { Failure, messageOf } from "../failure";
import { listOf } from "../wording";

/** How to reach a cluster. */
export interface Access {
  /** A path, or the text of a kubeconfig. */
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
}

export function expandHome(path: string): string {
  return path === "~" || path.startsWith("~/") ? join(homedir(), path.slice(1)) : path;
}

export function isKubeconfigText(kubeconfig: string): boolean {
  return kubeconfig.includes("\n") || kubeconfig.startsWith("{");
}

function existingFiles(kubeconfig: string | undefined): string[] {
  const fromEnvironment = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const candidates =
    kubeconfig === undefined && fromEnvironment.length > 0
      ? fromEnvironment
      : [expandHome(kubeconfig ?? "~/.kube/config")];
  const files = candidates.filter((file) => existsSync(file));
  if (files.length === 0) throw new Failure(`There is no kubeconfig at ${candidates.join(" or ")}.`);
  return files;
}

export async function loadKubeconfig({ kubeconfig, context }: Access): Promise<KubeConfig> {
  const { KubeConfig } = await import("@kubernetes/client-node");
  const load = (name: string, fill: (config: KubeConfig) => void): KubeConfig => {
    const config = new KubeConfig();
    try {
      fill(config);
      return config;
    } catch (error) {
      // After its first line a YAML error quotes the file, which holds credentials.
      throw new Failure(`${name} cannot be read: ${messageOf(error).split("\n")[0] ?? ""}`);
    }
  };
  const lenient = { onInvalidEntry: "filter" } as const;
  const parts =
    kubeconfig !== undefined && isKubeconfigText(kubeconfig)
      ? [load("The kubeconfig", (config) => config.loadFromString(kubeconfig, lenient))]
      : existingFiles(kubeconfig).map((file) => load(file, (config) => config.loadFromFile(file, lenient)));

  // The first file wins, as for kubectl and Pulumi's provider. The library's own merge prefers the last file's
  // context, which would check one cluster and write to another.
  const currentContext = context ?? parts.map((part) => part.currentContext).find(Boolean) ?? "";
  const merged = new KubeConfig();
  merged.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext,
  });

  if (!merged.getContextObject(currentContext)) {
    const wanted = currentContext ? `context "${currentContext}"` : "current context";
    throw new Failure(
      `The kubeconfig has no ${wanted}. It has: ${listOf(merged.contexts.map(({ name }) => name)) || "none"}.`,
    );
  }
  if (!merged.getCurrentCluster()) {
    throw new Failure(`Context "${currentContext}" names a cluster that the kubeconfig lacks.`);
  }
  return merged;
}
