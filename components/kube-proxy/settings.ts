import type { z } from "zod";
import { isMap } from "../../cluster/json";
import { flags, type Flags, type FlagsArgs } from "../core/config/flags";
import { handoverSchema } from "../core/config/handover";
import { complain, section } from "../core/config/section";
import { choice, image, Invalid, setting, version, yesOrNo } from "../core/config/values";
import { type ProxyConfig, withTypedValues } from "./config-file";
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

export const kubeProxySchema = section({
  /** `none` removes kube-proxy and its rules. Default: what runs; at first, `iptables`. */
  mode: setting(choice(...modes, "none")).optional(),
  /**
   * With `mode: none`: confirms that the network plugin starts without kube-proxy, where Weft cannot see how.
   * See docs/plugins/kube-proxy.md#removing-kube-proxy. Default: `false`.
   */
  pluginReachesApi: setting(yesOrNo).optional(),
  /** The image's tag. Default: what runs; at first, the cluster's. */
  version: setting(version).optional(),
  /** A whole image name, in place of `version`. */
  image: setting(image).optional(),
  /** Fields of KubeProxyConfiguration, laid over the defaults or the adopted ones. */
  config: setting(proxyConfig).optional(),
  /** Flags, laid over those that it has. An empty value removes one. Beside a config file few have any effect. */
  extraArgs: setting<Flags, FlagsArgs>(flags(reservedFlags)).optional(),
  /**
   * Takes over, node by node, from a kube-proxy that runs as a systemd unit or a static pod.
   * See docs/reference/rollouts.md#handover-from-a-unit-or-a-static-pod.
   */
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
