import type { z } from "zod";
import { complain, isMap, section } from "../config/section";
import { choice, image, Invalid, setting, text, version } from "../config/values";
import { handoverSchema } from "../rollout/handover-settings";
import { type ProxyConfig, withTypedValues } from "./config-file";
import type { Flags } from "./flags";
import { modes } from "./modes";

function proxyConfig(value: unknown): ProxyConfig {
  if (!isMap(value)) {
    throw new Invalid("This must be a map of KubeProxyConfiguration's fields.", "Write it like {conntrack: {min: 0}}.");
  }
  if ("mode" in value) throw new Invalid("The mode has a setting of its own.", "Move it to weft:kubeProxy.mode.");
  return withTypedValues(value);
}

const reservedFlags: Flags = {
  "proxy-mode": "Use weft:kubeProxy.mode.",
  config: "Use weft:kubeProxy.config.",
  cleanup: "Use weft:kubeProxy.mode: none.",
};

function flag([given, value]: [string, unknown]): [string, string] {
  const name = given.trim().replace(/^-+/, "");
  const written = value ?? "";
  const isSingle = typeof written === "string" || typeof written === "number" || typeof written === "boolean";
  if (!/^[a-z][\w-]*$/i.test(name) || !isSingle) {
    throw new Invalid(`"${given}" is not a flag with one value.`, "Write it like {v: 2}.");
  }
  if (Object.hasOwn(reservedFlags, name)) throw new Invalid(`Weft sets --${name} itself.`, reservedFlags[name] ?? "");
  return [name, String(written).trim()];
}

/** A map, or a list of `--name=value`. */
function extraArgs(value: unknown): Flags {
  const split = (word: unknown): [string, string] => {
    const [name = "", ...rest] = text(word).split("=");
    return [name, rest.length > 0 ? rest.join("=") : "true"];
  };
  return Object.fromEntries((isMap(value) ? Object.entries(value) : [value].flat().map(split)).map(flag));
}

export const kubeProxySchema = section({
  /** `none` removes kube-proxy and its rules. Default: the mode that runs, and for a new install, `iptables`. */
  mode: setting(choice(...modes, "none")).optional(),
  /** Default: the version that runs, and for a new install, the cluster's. */
  version: setting(version).optional(),
  /** A whole image name, in place of `version`. */
  image: setting(image).optional(),
  /** Fields of KubeProxyConfiguration, laid over the defaults. */
  config: setting(proxyConfig).optional(),
  /** Flags, laid over those that it has. An empty value removes one. */
  extraArgs: setting<Flags, Readonly<Record<string, string | number | boolean>> | readonly string[]>(
    extraArgs,
  ).optional(),
  /** Takes over, node by node, from a kube-proxy that runs as a systemd unit or a static pod. */
  handover: handoverSchema.optional(),
}).superRefine((settings, context) => {
  if (settings.version && settings.image) {
    complain(context, ["version"], "`image` is set too, and has a version of its own.", "Keep one of the two.");
  }
  if (settings.mode === "none" && settings.handover) {
    complain(context, ["handover"], "With mode none there is nothing to hand over to.", "Keep one of the two.");
  }
});

export type KubeProxySettings = z.output<typeof kubeProxySchema>;
