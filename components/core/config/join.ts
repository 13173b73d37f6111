import type { z } from "zod";
import { type Credential, unknownCredential } from "./credentials";
import { type Flags, flags, type FlagsArgs } from "./flags";
import { section } from "./section";
import { absolutePath, Invalid, list, matching, seconds, setting, text, yesOrNo } from "./values";

function checkName(value: unknown): string {
  const name = matching(/^[\w./-]+$/, "the name of a kubeadm preflight check", "Swap")(value);
  if (name.toLowerCase() !== "all") return name;
  throw new Invalid("That turns every check off.", "Name the checks, or set retryWithoutPreflight: true beside this.");
}

function criSocket(value: unknown): string {
  const socket = matching(/^(unix:\/\/)?\/\S+$/, "a socket", "unix:///run/containerd/containerd.sock")(value);
  return socket.replace(/^\//, "unix:///");
}

const reservedFlags: Flags = {
  "node-ip": "Give the host a nodeIp.",
  "hostname-override": "Give the host a nodeName.",
  "node-labels": "Give the host labels.",
  "register-with-taints": "Give the host taints.",
  "container-runtime-endpoint": "Use criSocket.",
};

/** kubeadm writes the flags to one line of an environment file, which systemd splits into words. */
function kubeletArgs(value: unknown): Flags {
  const given = flags(reservedFlags)(value);
  const unsafe = Object.keys(given).find((name) => /[\s"'\\]/.test(given[name] ?? ""));
  if (unsafe === undefined) return given;
  throw new Invalid(`--${unsafe} would not reach the kubelet whole.`, "Leave out spaces, quotes and backslashes.");
}

function token(value: unknown): string {
  if (value === unknownCredential || /^[a-z0-9]{6}\.[a-z0-9]{16}$/.test(text(value))) return text(value);
  throw new Invalid("That is not a bootstrap token.", "Give what `kubeadm token create` prints, as a secret.");
}

const duration = setting<number, number | string>(seconds(5, 3600));

/** Nothing has a default here, because a host's own settings are laid over the stack's. */
export const joinSchema = section({
  /** A folder to search for `kubeadm` before the usual ones. `/sbin` and the like are always searched. */
  binDir: setting(absolutePath).optional(),
  /** Where `ca.crt` goes. Default: the cluster's `certificatesDir`. */
  certDir: setting(absolutePath).optional(),
  /** The container runtime's socket. Default: the one that kubeadm finds. */
  criSocket: setting(criSocket).optional(),
  /** Flags for the kubelet of a host that joins. */
  kubeletArgs: setting<Flags, FlagsArgs>(kubeletArgs).optional(),
  /** A bootstrap token of yours, as a secret. Weft never revokes it. Default: one that lives for the run. */
  token: setting<string, Credential>(token).optional(),
  /** How long `kubeadm join` or `kubeadm reset` may take. Default: `5m`. */
  timeout: duration.optional(),
  /** How long to wait for a node's pods to leave before a removal gives up. Default: `5m`. */
  drainTimeout: duration.optional(),
  /** kubeadm's preflight checks that may fail, by name. */
  ignorePreflightErrors: setting<string[], readonly string[]>(list(checkName)).optional(),
  /** After a failed join, clear up and try once more with every preflight check off. Default: `false`. */
  retryWithoutPreflight: setting(yesOrNo).optional(),
  /** Link `/etc/kubernetes/node-kubeconfig.yaml` to `kubelet.conf`. No plugin of Weft's needs it. Default: `false`. */
  linkKubeconfig: setting(yesOrNo).optional(),
});

export type JoinSettings = z.output<typeof joinSchema>;

const defaults = { timeout: 300, drainTimeout: 300 };

export type HostJoinSettings = JoinSettings & typeof defaults;

export function joinSettingsOf(own: JoinSettings, stack: JoinSettings): HostJoinSettings {
  return { ...defaults, ...stack, ...own, kubeletArgs: { ...stack.kubeletArgs, ...own.kubeletArgs } };
}
