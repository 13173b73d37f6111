import type { V1Taint } from "@kubernetes/client-node";
import { z } from "zod";
import { isMap } from "../../../cluster/json";
import type { LabelsAndTaints } from "../../../cluster/state/labels-and-taints";
import type { Credential } from "./credentials";
import { joinSchema, type JoinSettings } from "./join";
import { type LabelsArgs, nodeLabels, nodeTaints, type TaintArgs } from "./labels-and-taints";
import { limits } from "./limits";
import { complain, delegate, isBlank, section } from "./section";
import { sshDestination, sshSchema, type SshSettings } from "./ssh";
import { address, choice, hostName, list, occasion, perFamily, setting, yesOrNo } from "./values";

const roles = ["worker", "control-plane", "etcd"] as const;
type Role = (typeof roles)[number];

const states = ["present", "removed", "dead"] as const;

const hostSchema = section({
  /** Where SSH connects: an address, a name, or an alias in `~/.ssh/config`. Default: the host's name. */
  address: setting<string, Credential>(sshDestination).optional(),
  /** Weft joins a host only if it is a worker and no control plane. Default: `[worker]`. */
  roles: setting<Role[], readonly Role[]>(list(choice(...roles))).optional(),
  /** The name of the host's Node. Default: the host's name. */
  nodeName: setting(hostName).optional(),
  /**
   * The address that the kubelet registers when the host joins, or one of each IP version. Default: the kubelet's
   * choice.
   */
  nodeIp: setting<string[], Credential | readonly string[]>(perFamily(address)).optional(),
  /** Of its Node, as a map or a list of `name=value`. Deleting one here removes it there. */
  labels: setting<Record<string, string>, LabelsArgs>(nodeLabels).optional(),
  /** Of its Node, like `dedicated=gpu:NoSchedule` or as in a manifest. Deleting one here removes it there. */
  taints: setting<V1Taint[], readonly (string | TaintArgs)[]>(nodeTaints).optional(),
  /** `removed` drains and resets it, and deletes its Node. `dead` only deletes the Node. Default: `present`. */
  state: setting(choice(...states)).optional(),
  /** A number or a date that the host has not had before drains and resets it, and joins it again. */
  rejoin: setting<string, string | number>(occasion).optional(),
  /** The host's removal or rejoin does not wait until the stack's other workers are admitted. Default: `false`. */
  leaveRegardless: setting(yesOrNo).optional(),
  /** Laid over the stack's, key by key. */
  ssh: sshSchema.optional(),
  /** Laid over the stack's, key by key. */
  join: joinSchema.optional(),
});

export type HostArgs = z.input<typeof hostSchema>;

export interface Host extends LabelsAndTaints {
  /** The host's name as the stack file spells it, for messages. */
  readonly key: string;
  readonly name: string;
  readonly address: string;
  readonly roles: readonly Role[];
  readonly nodeName: string;
  readonly nodeIp: readonly string[];
  readonly state: (typeof states)[number];
  readonly rejoin?: string | undefined;
  readonly leaveRegardless?: boolean | undefined;
  readonly ssh: SshSettings;
  readonly join: JoinSettings;
  /** The host as the stack has it, if its address and port are those that an SSH alias stands for. */
  readonly unresolved?: Host;
}

export function isWorker({ roles }: Host): boolean {
  return roles.includes("worker") && !roles.includes("control-plane");
}

function readHost(key: string, value: unknown, context: z.core.$RefinementCtx): Host[] {
  const name = delegate(setting(hostName), key, context, [key]);
  const given = delegate(hostSchema, isBlank(value) ? {} : value, context, [key]);
  if (name === undefined || given === undefined) return [];
  const defaults = {
    roles: ["worker"],
    nodeIp: [],
    labels: {},
    taints: [],
    state: "present",
    ssh: {},
    join: {},
  } as const;
  return [{ key, name, address: name, nodeName: name, ...defaults, ...given }];
}

/** Machines behind one address differ by their port or their bastion. */
function sshIdentity({ address, ssh: { port, bastion } }: Host): string {
  return `address ${address.toLowerCase()}${port ? `, port ${port}` : ""}${typeof bastion === "object" ? `, behind ${bastion.address}` : ""}`;
}

function refuseDuplicates(hosts: readonly Host[], context: z.core.$RefinementCtx): void {
  const seen = new Map<string, Host>();
  for (const host of hosts) {
    // A new machine may take over a dead one's addresses.
    const addresses =
      host.state === "dead" ? [] : [sshIdentity(host), ...host.nodeIp.map((ip) => `node address ${ip}`)];
    const identities = [`name ${host.name}`, `node name ${host.nodeName}`, ...addresses];
    const shared = identities.find((identity) => seen.has(identity));
    if (shared) {
      complain(
        context,
        [host.key],
        `Host ${seen.get(shared)?.key ?? ""} has the same ${shared}.`,
        "List each machine once.",
      );
    }
    for (const identity of identities) seen.set(identity, host);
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
  const listed = Object.keys(value).length;
  if (listed > limits.hosts) {
    const reason = `It lists ${listed} hosts, and Weft takes at most ${limits.hosts}.`;
    complain(
      context,
      [],
      reason,
      "Leave out those that have joined or are gone: deleting a line does nothing to a host.",
    );
    return z.NEVER;
  }
  const hosts = Object.entries(value).flatMap(([key, host]) => readHost(key, host, context));
  refuseDuplicates(hosts, context);
  return hosts;
});
