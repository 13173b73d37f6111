// The sections of a stack that an agent needs in order to work on hosts.
import type { Survey } from "../checks/survey";
import { settingPath } from "../config/findings";
import { type Host, hostsSchema } from "../config/hosts";
import { etcdOf } from "../etcd/plan";
import { etcdSchema, type EtcdSettings } from "../etcd/settings";
import type { JoinSettings } from "../node-join/settings";
import { Logins } from "./logins";
import { sshSchema, type SshSettings } from "./settings";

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

export function surveyMachines(
  { hosts, ssh, etcd }: MachineSettings,
  survey: Survey,
): Survey & Required<Pick<Survey, "machines">> {
  const machines = { hosts, logins: new Logins(ssh, survey.findings) };
  return { ...survey, etcd: etcd && etcdOf(etcd, survey), machines };
}

/** For a component that is used alone, with no `NodeJoin` to bring the nodes their certificates. */
export function surveyWithoutJoins(settings: MachineSettings, found: Survey): Survey {
  const survey = surveyMachines(settings, found);
  if (survey.etcd?.generation !== undefined) {
    survey.findings.refuse({
      path: settingPath("etcd"),
      reason: "Used alone, this component issues no certificates for etcd.",
      remedy: "Use ClusterNetwork. Or set caCert, clientCert and clientKey to files that are on the nodes.",
    });
  }
  return survey;
}
