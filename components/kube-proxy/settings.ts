import type { z } from "zod";
import { complain, section } from "../config/section";
import { choice, image, setting, version } from "../config/values";

export const kubeProxySchema = section({
  /** Default: the mode that runs, and for a new install, `iptables`. */
  mode: setting(choice("iptables", "ipvs", "nftables")).optional(),
  /** Default: the version that runs, and for a new install, the cluster's. */
  version: setting(version).optional(),
  /** A whole image name, in place of `version`. */
  image: setting(image).optional(),
}).superRefine((settings, context) => {
  if (settings.version && settings.image)
    complain(context, ["version"], "`image` is set too, and has a version of its own.", "Keep one of the two.");
});

export type KubeProxySettings = z.output<typeof kubeProxySchema>;
