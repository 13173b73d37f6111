import { resolve } from "node:path";
import { type Access, isKubeconfigText } from "../../cluster/api/kubeconfig";
import { Failure } from "../../cluster/failure";
import type { Json } from "../../cluster/json";
import { listOf } from "../../cluster/wording";
import { settingPath } from "../../components/core/config/diagnostics";
import type { Claim, Draft, Note } from "./draft";
import { readStandardInput } from "./files/text";
import { draftKismatic } from "./kismatic";
import { byDefault } from "./kubespray/defaults";
import { draftKubespray } from "./kubespray/draft";
import { optOutNotes } from "./kubespray/opt-out";
import { merge } from "./merge";
import { readPiped, readSource, type Source } from "./source";
import { makeStack } from "./stack";
import { fileContents } from "./stack-file";

export interface Imported {
  readonly verdict: "healthy" | "incomplete";
  /** The contents of the stack file. */
  readonly stack: Json;
  readonly notes: readonly Note[];
}

async function sourceAt(path: string | undefined, hasCluster: boolean): Promise<Source | undefined> {
  if (path === "-") return readPiped(await readStandardInput(), hasCluster);
  return path === undefined ? undefined : readSource(path, hasCluster);
}

function draftOf(source: Source | undefined): Draft {
  if (!source) return { claims: [], notes: [] };
  const draft =
    source.kind === "plan"
      ? draftKismatic(source.plan)
      : draftKubespray(source.inventory, source.name, source.hasFolder ?? false);
  return { claims: draft.claims, notes: [...source.notes, ...draft.notes] };
}

function accessClaims({ kubeconfig, context }: Access): Claim[] {
  if (kubeconfig !== undefined && isKubeconfigText(kubeconfig)) {
    throw new Failure("--kubeconfig takes a file's path, and not its text.");
  }
  const path = kubeconfig && (kubeconfig.startsWith("~/") ? kubeconfig : resolve(kubeconfig));
  return Object.entries({ kubeconfig: path, context }).flatMap(([key, value]) =>
    value ? { path: ["cluster", key], value, source: `--${key}` } : [],
  );
}

function unverified(claims: readonly Claim[]): Note[] {
  const labelsAndTaints = claims.filter(
    ({ path }) => path[0] === "hosts" && ["labels", "taints"].includes(path[2] ?? ""),
  );
  const hosts = [...new Set(labelsAndTaints.map(({ path }) => path[1] ?? ""))];
  const texts = [
    "The cluster was not read: running versions are not pinned, and a setting that differs from what runs would be rolled out. Add --kubeconfig for a stack that restarts nothing.",
    ...(hosts.length > 0 ? [`\`pulumi up\` gives the inventory's labels and taints to ${listOf(hosts)}.`] : []),
  ];
  return texts.map((text) => ({ level: "warning", text }));
}

function assumptions(claims: readonly Claim[]): Note[] {
  const names = claims.filter(({ source }) => source === byDefault).map(({ path }) => settingPath(...path));
  const text = `The inventory does not set these, so they are Kubespray's defaults: ${names.join(", ")}.`;
  return names.length > 0 ? [{ level: "info", text }] : [];
}

const levels: readonly Note["level"][] = ["lost", "warning", "info"];

/** @param readCluster Called only if the cluster is named, or there is nothing else to read. */
export async function importStack(
  inventory: string | undefined,
  access: Access,
  readCluster: (access: Access) => Promise<Draft>,
): Promise<Imported> {
  const given = accessClaims(access);
  const isLive = inventory === undefined || access.kubeconfig !== undefined || access.context !== undefined;
  const source = await sourceAt(inventory, isLive);
  const own = draftOf(source);
  const draft = isLive ? merge(own, await readCluster(access)) : own;
  const { settings, claims, notes: refused } = makeStack([...given, ...draft.claims]);
  const all = [
    ...draft.notes,
    ...refused,
    ...(isLive ? [] : unverified(claims)),
    ...assumptions(claims),
    ...(source && source.kind !== "plan" ? optOutNotes(settings) : []),
  ];
  const notes = levels.flatMap((level) =>
    all
      .filter((note) => note.level === level)
      .map(({ where, text, remedy }) => ({ level, where, text: remedy ? `${text} ${remedy}` : text })),
  );
  return { verdict: notes[0]?.level === "lost" ? "incomplete" : "healthy", stack: fileContents(settings), notes };
}

/** The stack for a cluster that has no network yet. */
export function newStack(plugin: string, access: Access): Imported {
  const { settings, notes } = makeStack([
    ...accessClaims(access),
    { path: ["network", "plugin"], value: plugin.toLowerCase(), source: "--plugin" },
    { path: ["kubeProxy"], value: {}, source: "Weft" },
  ]);
  const [refused] = notes;
  if (refused) throw new Failure(`${refused.where ?? ""}: ${refused.text.replace(/^Left out: \S+ /, "")}`);
  const text = `The stack installs ${plugin}, and adopts kube-proxy. List the workers to join under weft:hosts.`;
  return { verdict: "healthy", stack: fileContents(settings), notes: [{ level: "info", text }] };
}
