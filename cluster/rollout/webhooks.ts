// A webhook that fails closed blocks all new pods, even a rollback's, while its own pods have no network.
import type {
  V1Endpoint,
  V1EndpointSlice,
  V1Namespace,
  V1ValidatingWebhook,
  V1ValidatingWebhookConfiguration,
} from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { managedByWeft, systemNamespace } from "../names";
import type { NodeFacts } from "../state/nodes";
import { matchesSelector } from "../state/placement";

function blocksNewPods({ failurePolicy, rules = [] }: V1ValidatingWebhook): boolean {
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

interface BlockingWebhook {
  readonly webhook: V1ValidatingWebhook;
  readonly endpoints: readonly V1Endpoint[];
}

/** The blocking webhooks that run in the cluster. */
async function readBlockingWebhooks(api: Api): Promise<BlockingWebhook[]> {
  const configurations = await Promise.all(
    [paths.validatingWebhooks(), paths.mutatingWebhooks()].map((path) =>
      api.list<V1ValidatingWebhookConfiguration>(path),
    ),
  );
  const withEndpoints = async (webhook: V1ValidatingWebhook): Promise<BlockingWebhook[]> => {
    const { service } = webhook.clientConfig;
    if (!service) return [];
    const labelSelector = `kubernetes.io/service-name=${service.name}`;
    const { items } = await api.list<V1EndpointSlice>(paths.endpointSlices(service.namespace), { labelSelector });
    // The API gives a slice without endpoints as null.
    return [{ webhook, endpoints: items.flatMap((slice) => (slice.endpoints as V1Endpoint[] | null) ?? []) }];
  };
  const webhooks = configurations.flatMap(({ items }) => items.flatMap((each) => each.webhooks ?? []));
  return (await Promise.all(webhooks.filter(blocksNewPods).map(withEndpoints))).flat();
}

/** The nodes that run a blocking webhook. A rollout changes them after other nodes have passed. */
export async function webhookNodes(api: Api): Promise<Set<string>> {
  const endpoints = (await readBlockingWebhooks(api)).flatMap((each) => each.endpoints);
  return new Set(endpoints.flatMap(({ nodeName }) => nodeName ?? []));
}

/** The names of the blocking webhooks that run on the pod network and apply to Weft's own pods in kube-system. */
export async function webhooksOnPodNetwork(api: Api, nodes: readonly NodeFacts[]): Promise<string[]> {
  const hosts = new Set(nodes.flatMap(({ addresses }) => addresses));
  const blocking = (await readBlockingWebhooks(api)).filter(({ endpoints }) =>
    endpoints.some(({ addresses }) => addresses.some((address) => !hosts.has(address))),
  );
  if (blocking.length === 0) return [];
  const labels = (await api.get<V1Namespace>(paths.namespaces(systemNamespace))).metadata?.labels ?? {};
  return blocking
    .filter(
      ({ webhook }) =>
        matchesSelector(webhook.namespaceSelector, labels) && matchesSelector(webhook.objectSelector, managedByWeft),
    )
    .map(({ webhook }) => webhook.name);
}
