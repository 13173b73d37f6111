import type { z } from "zod";
import { matching, setting } from "../core/config/values";

const place = matching(/^[a-z\d-]+\/[a-z\d.-]+$/, "a namespace and a name", "kube-system/cilium");

/** Weft only sends traffic through it, so it cannot be `removed`. See docs/reference/adoption.md#a-plugin-that-another-tool-installs. */
export const externalShape = {
  /** The plugin's DaemonSet, as `namespace/name`. Default: the one of a plugin that Weft knows by its name. */
  daemonSet: setting(place).optional(),
};

export type ExternalSettings = z.output<z.ZodObject<typeof externalShape>>;
