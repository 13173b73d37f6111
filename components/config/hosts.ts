import { z } from "zod";
import { complain, delegate, isBlank, isMap, section } from "./section";
import { address, choice, hostName, hostOrAddress, list, perFamily, setting } from "./values";

const roles = ["worker", "control-plane", "etcd"] as const;
type Role = (typeof roles)[number];

const hostSchema = section({
  /** Where SSH connects. Default: the host's name. */
  address: setting(hostOrAddress).optional(),
  /** Weft joins a host only if it is a worker and no control plane. Default: `[worker]`. */
  roles: setting<Role[], readonly Role[]>(list(choice(...roles))).optional(),
  /** Its Node's name. Default: the host's name. */
  nodeName: setting(hostName).optional(),
  /** The address that the kubelet registers when the host joins, or two for dual-stack. Default: the kubelet's choice. */
  nodeIp: setting<string[], string | readonly string[]>(perFamily(address)).optional(),
});

export type HostArgs = z.input<typeof hostSchema>;

export interface Host {
  /** As the stack file has it, for messages. */
  readonly key: string;
  readonly name: string;
  readonly address: string;
  readonly roles: readonly Role[];
  readonly nodeName: string;
  readonly nodeIp: readonly string[];
}

function readHost(key: string, value: unknown, context: z.core.$RefinementCtx): Host[] {
  const name = delegate(setting(hostName), key, context, [key]);
  const given = delegate(hostSchema, isBlank(value) ? {} : value, context, [key]);
  if (name === undefined || given === undefined) return [];
  return [{ key, name, address: name, roles: ["worker"], nodeName: name, nodeIp: [], ...given }];
}

function refuseTwins(hosts: readonly Host[], context: z.core.$RefinementCtx): void {
  const seen = new Map<string, Host>();
  for (const host of hosts) {
    const traits = [
      `name ${host.name}`,
      `node name ${host.nodeName}`,
      `address ${host.address}`,
      ...host.nodeIp.map((ip) => `node address ${ip}`),
    ];
    const shared = traits.find((trait) => seen.has(trait));
    if (shared) {
      complain(
        context,
        [host.key],
        `Host ${seen.get(shared)?.key ?? ""} has the same ${shared}.`,
        "List each machine once.",
      );
    }
    for (const trait of traits) seen.set(trait, host);
  }
}

export const hostsSchema = z.custom<Readonly<Record<string, HostArgs>>>().transform((value: unknown, context) => {
  if (!isMap(value)) {
    complain(
      context,
      [],
      "This must be a map from each host's name to its settings.",
      "Write it like {w1: {address: 10.0.0.21}}.",
    );
    return z.NEVER;
  }
  const hosts = Object.entries(value).flatMap(([key, host]) => readHost(key, host, context));
  refuseTwins(hosts, context);
  return hosts;
});
