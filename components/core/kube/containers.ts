// Reads a container's variables, edits its flags, and gives it the node's credentials for etcd.
import { posix } from "node:path";
import type { V1Container, V1EnvVar, V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { commandLineOf, flagValue } from "../../../cluster/command-line";
import { literal } from "../../../cluster/scripts";
import type { EtcdFiles } from "../../../cluster/state/etcd";
import type { Flags } from "../config/flags";

/** What a container's variables hold. One that the kubelet fills in reads `$(its field)`, and one from a Secret is left out. */
export function variablesOf(
  { env = [], envFrom = [] }: V1Container,
  dataOf: (configMap: string) => Readonly<Record<string, string>> | undefined,
): Map<string, string> {
  const valueOf = ({ value, valueFrom }: V1EnvVar): string | undefined => {
    const { configMapKeyRef: source, fieldRef } = valueFrom ?? {};
    if (source) return dataOf(source.name ?? "")?.[source.key];
    return valueFrom ? fieldRef && `$(${fieldRef.fieldPath})` : (value ?? "");
  };
  const entries = [
    ...envFrom.flatMap(({ configMapRef, prefix = "" }) =>
      Object.entries(dataOf(configMapRef?.name ?? "") ?? {}).map(([name, value]) => [prefix + name, value] as const),
    ),
    ...env.map((variable) => [variable.name, valueOf(variable)] as const),
  ];
  return new Map(entries.filter((entry): entry is [string, string] => entry[1] !== undefined));
}

/** The text that a variable or an argument stands for, unless that differs from node to node. */
export function constantIn(written: string | undefined): string | undefined {
  return written?.replaceAll("$$", "").includes("$(") ? undefined : written?.replaceAll("$$", "$");
}

function withoutFlag(words: readonly string[], name: string): string[] {
  const isValue = (index: number): boolean => words[index - 1] === `--${name}` && !words[index]?.startsWith("-");
  return words.filter((word, index) => word !== `--${name}` && !word.startsWith(`--${name}=`) && !isValue(index));
}

/** An empty value removes a flag. An unchanged flag stays in place, so that agreeing with what runs changes nothing. */
export function withFlags(container: V1Container, flags: Flags): V1Container {
  let { command, args } = container;
  for (const [name, value] of Object.entries(flags).sort(([a], [b]) => (a < b ? -1 : 1))) {
    if (flagValue(commandLineOf({ command, args }), name) === (literal(value) || undefined)) continue;
    const added = value === "" ? [] : [`--${name}=${literal(value)}`];
    command = command && [...withoutFlag(command, name), ...(args ? [] : added)];
    args = args || !command ? [...withoutFlag(args ?? [], name), ...added] : undefined;
  }
  return { ...container, ...(command && { command }), ...(args && { args }) };
}

/** For an argument or a variable of a container that has `NODE_NAME`. */
export function pathInPod(path: string): string {
  return literal(path).replaceAll("{node}", () => "$(NODE_NAME)");
}

/** The folders of the node's credentials, at the same paths as on the node. A pod waits until they are there. */
export function etcdFolders(
  files: EtcdFiles | undefined,
  name = "etcd",
): { volumes: V1Volume[]; mounts: V1VolumeMount[] } {
  const folders = [...new Set((files ? [files.ca, files.cert, files.key] : []).map((file) => posix.dirname(file)))];
  return {
    volumes: folders.map((path, index) => ({ name: `${name}-${index}`, hostPath: { path, type: "Directory" } })),
    mounts: folders.map((mountPath, index) => ({ name: `${name}-${index}`, mountPath, readOnly: true })),
  };
}
