import { expect, test } from "vitest";
import { kubesprayCalico, upstreamCalico } from "../../../../installs/calico";
import { kubesprayFlannel, upstreamFlannel } from "../../../../installs/flannel";
import { check, plan } from "../../../support/facts";
import { afterAdoption, applied, pool } from "../../../support/installs";

const removed = (plugin: string, more: object = {}) => ({ network: { plugin, state: "removed", ...more } });

test.each<[string, string, () => any[]]>([
  ["upstream's", "flannel", () => upstreamFlannel()],
  ["Kubespray's", "flannel", () => kubesprayFlannel()],
  ["upstream's", "calico", () => [...upstreamCalico({ typha: true }), pool()]],
  ["Kubespray's", "calico", () => [...kubesprayCalico(), pool()]],
])("%s %s is removed only once it is adopted, and then with all that its manifests made", (_, plugin, manifests) => {
  const foreign = applied(manifests());
  expect(check(removed(plugin), foreign).refusal).toContain("Adopt it first");

  const { removal } = plan(removed(plugin), afterAdoption({ network: { plugin } }, foreign)).uninstall!.work!;
  const named = [...removal.written, ...removal.originals];
  const unnamed = manifests()
    .filter(({ kind }) =>
      ["ConfigMap", "Deployment", "Service", "PodDisruptionBudget", "ServiceAccount"].includes(kind),
    )
    .map(({ kind, metadata }) => `/namespaces/${metadata.namespace}/${kind.toLowerCase()}s/${metadata.name}`)
    .filter((end) => !named.some((path) => path.endsWith(end)));
  expect([unnamed, removal.accounts]).toEqual([[], []]);
});

test("an adopted plugin is not removed with other settings than it runs with", () => {
  const cluster = afterAdoption({ network: { plugin: "flannel" } }, applied(upstreamFlannel()));
  expect(check(removed("flannel", { vni: 7 }), cluster).refusal).toContain("The wrong things would be cleared");
});
