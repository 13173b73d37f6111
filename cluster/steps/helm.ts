import type { StepContext } from "../api/client";
import { paths } from "../api/paths";
import { type HelmRelease, helmRecordsOf } from "../state/helm";

/** Helm finds a release by the label `owner` of its Secrets. They stay, since they hold the only copy of its values. */
export async function hideFromHelm({ api, report }: StepContext, release: HelmRelease): Promise<void> {
  const { namespace, name } = release;
  const { items } = await api.listAs(paths.secrets(namespace), helmRecordsOf(release), (each) => each.metadata?.name);
  for (const secret of items) {
    await api.merge(paths.secrets(namespace, secret), { metadata: { labels: { owner: "weft" } } });
  }
  report(`Helm no longer has release ${name}`);
}
