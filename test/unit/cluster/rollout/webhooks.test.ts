import { expect, test } from "vitest";
import { paths } from "../../../../cluster/api/paths";
import { systemNamespace } from "../../../../cluster/names";
import { webhookNodes, webhooksOnPodNetwork } from "../../../../cluster/rollout/webhooks";
import { listOf, serveApi } from "../../support/api-server";
import { node } from "../../support/facts";

const rule = { apiGroups: [""], resources: ["pods"], operations: ["CREATE"] };
const withRule = (more: object) => ({ rules: [{ ...rule, ...more }] });

async function nodesOf(more: object, kind = "validating") {
  const webhook = { clientConfig: { service: { namespace: "policy", name: "guard" } }, rules: [rule], ...more };
  const slices = [{ endpoints: [{ nodeName: "w1" }, {}] }, { endpoints: null }, { endpoints: [{ nodeName: "w3" }] }];
  const { api } = await serveApi(({ path, query }) => {
    if (path.endsWith(`/${kind}webhookconfigurations`)) return listOf([{}, { webhooks: [webhook] }]);
    const isOwn = path === paths.endpointSlices("policy") && query.labelSelector === "kubernetes.io/service-name=guard";
    return listOf(isOwn ? slices : []);
  });
  return [...(await webhookNodes(api))];
}

test.each([
  [{}, "validating"],
  [{ failurePolicy: "Fail" }, "mutating"],
  [withRule({ apiGroups: ["*"], resources: ["*"], operations: ["*"] }), "validating"],
  [withRule({ resources: ["*/*"] }), "validating"],
])("a webhook with %j, %s, keeps new pods out, so its nodes are found", async (more, kind) => {
  expect(await nodesOf(more, kind)).toEqual(["w1", "w3"]);
});

test.each([
  { failurePolicy: "Ignore" },
  { rules: undefined },
  { clientConfig: { url: "https://guard.invalid" } },
  withRule({ apiGroups: ["apps"] }),
  withRule({ resources: ["services", "pods/exec"] }),
  withRule({ operations: ["UPDATE"] }),
])("one with %j holds no node back", async (more) => expect(await nodesOf(more)).toEqual([]));

test.each<[string, object, string, string[]]>([
  ["is on the pod network", {}, "10.244.1.2", ["guard"]],
  ["is on a host's", {}, "192.0.2.1", []],
  [
    "exempts kube-system",
    { namespaceSelector: { matchExpressions: [{ key: "name", operator: "NotIn", values: ["kube-system"] }] } },
    "10.244.1.2",
    [],
  ],
  ["judges only other pods", { objectSelector: { matchLabels: { inject: "yes" } } }, "10.244.1.2", []],
])("an uninstall considers a webhook that %s: %j", async (_, more, address, names) => {
  const webhook = {
    name: "guard",
    clientConfig: { service: { namespace: "policy", name: "guard" } },
    rules: [rule],
    ...more,
  };
  const { api } = await serveApi(({ path }) => {
    if (path === paths.namespaces(systemNamespace)) return { metadata: { labels: { name: "kube-system" } } };
    if (path.includes("endpointslices")) return listOf([{ endpoints: [{ addresses: [address] }] }]);
    return listOf(path.includes("validating") ? [{ webhooks: [webhook] }] : []);
  });
  expect(await webhooksOnPodNetwork(api, [node("cp1", 1)])).toEqual(names);
});
