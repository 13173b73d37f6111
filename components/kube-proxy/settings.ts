import type { z } from "zod";
import { complain, isMap, section } from "../config/section";
import { choice, image, Invalid, setting, version } from "../config/values";
import { type ProxyConfig, withTypedValues } from "./config-file";

function proxyConfig(value: unknown): ProxyConfig {
  if (!isMap(value)) {
    throw new Invalid("This must be a map of KubeProxyConfiguration's fields.", "Write it like {conntrack: {min: 0}}.");
  }
  if ("mode" in value) throw new Invalid("The mode has a setting of its own.", "Move it to weft:kubeProxy.mode.");
  return withTypedValues(value);
}

export const kubeProxySchema = section({
  /** Default: the mode that runs, and for a new install, `iptables`. */
  mode: setting(choice("iptables", "ipvs", "nftables")).optional(),
  /** Default: the version that runs, and for a new install, the cluster's. */
  version: setting(version).optional(),
  /** A whole image name, in place of `version`. */
  image: setting(image).optional(),
  /** Fields of KubeProxyConfiguration, laid over the defaults. */
  config: setting(proxyConfig).optional(),
}).superRefine((settings, context) => {
  if (settings.version && settings.image) {
    complain(context, ["version"], "`image` is set too, and has a version of its own.", "Keep one of the two.");
  }
});

export type KubeProxySettings = z.output<typeof kubeProxySchema>;
