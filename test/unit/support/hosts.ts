import { vi } from "vitest";
import type { Facts } from "../../../cluster/state/facts";
import type { HostRecord } from "../../../cluster/state/host-records";
import { Sandbox } from "./files";

/** Settings with which every host can be logged in to. */
export function stack(hosts: object, ssh: object = {}, knownHosts = "* ssh-ed25519 AAAA") {
  vi.stubEnv("SSH_AUTH_SOCK", "/an/agent");
  return { hosts, ssh: { knownHosts: new Sandbox().write("known_hosts", knownHosts), ...ssh } };
}

/** The cluster once steps have written these records, one after the other. */
export function withRecords(cluster: Facts, ...records: (Record<string, HostRecord> | undefined)[]): Facts {
  const old = cluster.configMaps.find(({ metadata }) => metadata?.name === "weft-hosts");
  const written = records
    .flatMap((each) => Object.entries(each ?? {}))
    .map(([node, record]) => [node, JSON.stringify(record)]);
  const stored = {
    metadata: { namespace: "kube-system", name: "weft-hosts" },
    data: { ...old?.data, ...Object.fromEntries(written) },
  };
  return { ...cluster, configMaps: [...cluster.configMaps.filter((each) => each !== old), stored] };
}

export const due = (commands: readonly { name: string; work: unknown }[]) =>
  commands.filter(({ work }) => work).map(({ name }) => name);
