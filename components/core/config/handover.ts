import { z } from "zod";
import type { OldService } from "../../../cluster/state/change";
import { complain, section } from "./section";
import { labelName } from "./selector";
import { absolutePath, matching, setting, text } from "./values";

function unitName(value: unknown): string {
  const name = matching(/^\w[\w:.@-]*$/, "a systemd unit's name", "kube-proxy.service")(value);
  return name.endsWith(".service") ? name : `${name}.service`;
}

function manifestPath(value: unknown): string {
  if (text(value).includes("/")) return absolutePath(value);
  const name = matching(/^\w[\w.-]*$/, "a manifest's name or path", "kube-proxy.yaml")(value);
  return `/etc/kubernetes/manifests/${name.includes(".") ? name : `${name}.yaml`}`;
}

export type HandoverSettings = OldService & {
  readonly label?: string | undefined;
  /** The agent's own default for the label. */
  readonly usualLabel?: string;
};

export const handoverSchema = section({
  /** The systemd service that does the job today. Give this or `staticPod`. */
  unit: setting(unitName).optional(),
  /** The manifest that does the job today: a path, or a name in `/etc/kubernetes/manifests`. */
  staticPod: setting(manifestPath).optional(),
  /**
   * The node label that decides which of the two runs. Default: `weft/runs-AGENT`; for Calico and Canal,
   * `projectcalico.org/ds-ready`.
   */
  label: setting(labelName).optional(),
}).transform(({ unit, staticPod, label }, context): HandoverSettings => {
  if (unit && !staticPod) return { unit, label };
  if (staticPod && !unit) return { staticPod, label };
  complain(context, [], "It takes over from exactly one thing.", "Give either unit or staticPod.");
  return z.NEVER;
});
