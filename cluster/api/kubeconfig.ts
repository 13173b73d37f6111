import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { Cluster, Context, User } from "@kubernetes/client-node";
import { parse } from "yaml";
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

/** One context of a kubeconfig, with its cluster and user. */
export interface SelectedContext {
  readonly context: string;
  readonly cluster: Cluster;
  readonly user: User;
}

interface Contents {
  readonly currentContext: string | undefined;
  readonly clusters: readonly Cluster[];
  readonly users: readonly User[];
  readonly contexts: readonly Context[];
}

/** @param file The kubeconfig's path, to which the paths in it are relative. */
async function readContents(file: string | undefined, text: () => string): Promise<Contents> {
  // The package's root loads every API group.
  const { newClusters, newContexts, newUsers } = await import("@kubernetes/client-node/dist/config_types.js");
  const lenient = { onInvalidEntry: "filter" } as const;
  const absolute = (path: string | undefined): string | undefined =>
    path && file ? resolve(dirname(file), path) : path;
  try {
    const document = (parse(text(), { merge: true, logLevel: "error" }) ?? {}) as Record<string, unknown>;
    return {
      currentContext: document["current-context"] as string | undefined,
      clusters: newClusters(document.clusters, lenient).map((each) => ({ ...each, caFile: absolute(each.caFile) })),
      users: newUsers(document.users, lenient).map((each) => ({
        ...each,
        certFile: absolute(each.certFile),
        keyFile: absolute(each.keyFile),
      })),
      contexts: newContexts(document.contexts, lenient),
    };
  } catch (error) {
    // After its first line a YAML error quotes the file, which holds credentials.
    throw new Failure(`${file ?? "The kubeconfig"} cannot be read: ${messageOf(error).split("\n")[0] ?? ""}`);
  }
}

export async function loadKubeconfig({ kubeconfig, context }: Access): Promise<SelectedContext> {
  const parts = await Promise.all(
    kubeconfig !== undefined && isKubeconfigText(kubeconfig)
      ? [readContents(undefined, () => kubeconfig)]
      : existingFiles(kubeconfig).map((file) => readContents(file, () => legacyHookDecode(readFileSync(file)))),
  );

  // The first file wins, as for kubectl and Pulumi's provider. The library's own merge prefers the last file's
  // context, which would check one cluster and write to another.
  const current = context ?? parts.map((part) => part.currentContext).find(Boolean) ?? "";
  const contexts = parts.flatMap((part) => part.contexts);
  const selected = contexts.find(({ name }) => name === current);
  if (!selected) {
    const wanted = current ? `context "${current}"` : "current context";
    throw new Failure(
      `The kubeconfig has no ${wanted}. It has: ${listOf(contexts.map(({ name }) => name)) || "none"}.`,
    );
  }
  const cluster = parts.flatMap((part) => part.clusters).find(({ name }) => name === selected.cluster);
  if (!cluster) throw new Failure(`Context "${current}" names a cluster that the kubeconfig lacks.`);
  const user = parts.flatMap((part) => part.users).find(({ name }) => name === selected.user);
  return { context: current, cluster, user: user ?? { name: "anonymous" } };
}
