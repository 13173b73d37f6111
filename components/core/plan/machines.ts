// The sections of a stack that an agent needs in order to work on hosts.
import type { PlanContext } from "./context";
import { settingPath } from "../config/diagnostics";
import { type Host, hostsSchema } from "../config/hosts";
import { etcdOf } from "./etcd";
import { etcdSchema, type EtcdSettings } from "../config/etcd";
import type { JoinSettings } from "../config/join";
import { Logins } from "../ssh/logins";
import { sshSchema, type SshSettings } from "../config/ssh";

export const machinesShape = {
  /** The control planes, by name. This component joins no worker. */
  hosts: hostsSchema.prefault({}),
  /** How to log in to them. */
  ssh: sshSchema.prefault({}),
  /** Without TLS, or with certificates that are already on the nodes. */
  etcd: etcdSchema.optional(),
};

export interface MachineSettings {
  readonly hosts: readonly Host[];
  readonly ssh: SshSettings;
  readonly etcd?: EtcdSettings | undefined;
}

/** The names of the hosts whose Commands would hold a password or a join token of the stack's. */
export function hostsWithSecrets({
  hosts = [],
  ssh,
  join,
}: Partial<MachineSettings> & { readonly join?: JoinSettings }): Set<string> {
  const hasSecrets = (host: Host): boolean => {
    const { password, sudoPassword, bastion } = { ...ssh, ...host.ssh };
    const own = [
      password,
      sudoPassword,
      typeof bastion === "object" ? bastion.password : undefined,
      host.join.token ?? join?.token,
    ];
    return own.some((secret) => secret !== undefined);
  };
  return new Set(hosts.filter(hasSecrets).map(({ name }) => name));
}

export function withMachines(
  { hosts, ssh, etcd }: MachineSettings,
  context: PlanContext,
): PlanContext & Required<Pick<PlanContext, "machines">> {
  const machines = { hosts, logins: new Logins(ssh, context.diagnostics) };
  return { ...context, etcd: etcd && etcdOf(etcd, context), machines };
}

/** For a component that is used alone, with no `NodeJoin` to bring the nodes their certificates. */
export function withMachinesAlone(settings: MachineSettings, found: PlanContext): PlanContext {
  const context = withMachines(settings, found);
  if (context.etcd?.generation !== undefined) {
    context.diagnostics.refuse({
      path: settingPath("etcd"),
      reason: "Used alone, this component issues no certificates for etcd.",
      remedy: "Use ClusterNetwork. Or set caCert, clientCert and clientKey to files that are on the nodes.",
    });
  }
  return context;
}
