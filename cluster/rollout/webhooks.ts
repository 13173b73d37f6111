// A webhook that fails closed keeps every new pod out while its own pods have no network, those of a rollback too.
import type { V1EndpointSlice, V1ValidatingWebhook, V1ValidatingWebhookConfiguration } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";

function guardsNewPods({ failurePolicy, rules = [] }: V1ValidatingWebhook): boolean {
  const has = (values: readonly string[] | undefined, ...wanted: string[]): boolean =>
    values?.some((value) => value === "*" || wanted.includes(value)) ?? false;
  return (
    failurePolicy !== "Ignore" &&
    rules.some(
      (rule) =>
        has(rule.apiGroups, "") && has(rule.resources, "pods", "pods/*", "*/*") && has(rule.operations, "CREATE"),
    )
  );
}

/** The nodes that run such a webhook. A change comes to them once others have shown it to be good. */
export async function webhookNodes(api: Api): Promise<Set<string>> {
  const configurations = await Promise.all(
    paths.webhooks.map((path) => api.list<V1ValidatingWebhookConfiguration>(path)),
  );
  const services = configurations
    .flatMap(({ items }) => items.flatMap(({ webhooks = [] }) => webhooks))
    .filter(guardsNewPods)
    .flatMap(({ clientConfig }) => clientConfig.service ?? []);
  const slices = await Promise.all(
    services.map(({ namespace, name }) =>
      api.list<V1EndpointSlice>(paths.endpointSlices(namespace), {
        labelSelector: `kubernetes.io/service-name=${name}`,
      }),
    ),
  );
  // The API gives a slice without endpoints as null.
  const endpoints = slices.flatMap(({ items }) =>
    items.flatMap((slice) => (slice.endpoints as typeof slice.endpoints | null) ?? []),
  );
  return new Set(endpoints.flatMap(({ nodeName }) => nodeName ?? []));
}
