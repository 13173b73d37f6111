// What a stack takes from outside the cluster and the checkout.
import commandPackage from "@pulumi/command/package.json";
import kubernetesPackage from "@pulumi/kubernetes/package.json";
import tlsPackage from "@pulumi/tls/package.json";
import type { Facts } from "../../cluster/state/facts";
import { Failure } from "../../cluster/failure";
import { createPlanContext } from "../../components/core/plan/context";
import { describeProblems, settingPath } from "../../components/core/config/diagnostics";
import type { StackSettings } from "../../components/cluster-network/settings";
import type { ImageUse } from "../../components/core/plan/images";
import { podNamespaces } from "../../components/core/rollout/image-checks";
import { planNetwork } from "../../components/cluster-network/plan";

interface NeededImage {
  /** The upstream image, to copy to a mirror. */
  readonly source: string;
  /** The image as pod specs name it. */
  readonly image: string;
  readonly usedBy: readonly string[];
}

export interface Needs {
  readonly images: readonly NeededImage[];
  readonly plugins: readonly { readonly name: string; readonly version: string }[];
  readonly pullSecrets: readonly { readonly namespace: string; readonly name: string }[];
}

/** Pulumi asks for the plugin of every package that a program has, whether a run uses it or not. */
const plugins = [commandPackage, kubernetesPackage, tlsPackage].map(({ pulumi: { name, version } }) => ({
  name,
  version,
}));

function distinct(needs: readonly ImageUse[]): NeededImage[] {
  const byImage = new Map<string, NeededImage>();
  for (const { source, image, user } of needs.toSorted((a, b) => a.image.localeCompare(b.image, "en"))) {
    const known = byImage.get(image) ?? { source, image, usedBy: [] };
    byImage.set(image, { ...known, usedBy: [...new Set([...known.usedBy, user])] });
  }
  return [...byImage.values()];
}

/** Plans a run as `pulumi up` would. Only a problem in `weft:images` makes the list wrong. */
export function needsOf(settings: StackSettings, facts: Facts): Needs {
  const context = createPlanContext(settings, facts);
  const { agents } = planNetwork(settings, context);
  const problems = context.diagnostics.problems.filter(({ path }) => path.startsWith(settingPath("images")));
  if (problems.length > 0) throw new Failure(describeProblems(problems));
  return {
    images: distinct(context.images.needs),
    plugins,
    pullSecrets: podNamespaces(agents, context).flatMap((namespace) =>
      settings.images.pullSecrets.map((name) => ({ namespace, name })),
    ),
  };
}
