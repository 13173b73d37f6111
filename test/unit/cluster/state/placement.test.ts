import { expect, test } from "vitest";
import { isPlacedOn } from "../../../../cluster/state/placement";
import { node } from "../../support/facts";

test.each<[object, object, boolean]>([
  [{}, {}, true],
  [{ nodeSelector: { zone: "a" } }, {}, false],
  [{}, { taints: [{ key: "gpu", effect: "NoSchedule" }] }, false],
  [
    {},
    {
      taints: [
        { key: "node.kubernetes.io/not-ready", effect: "NoExecute" },
        { key: "x", effect: "PreferNoSchedule" },
      ],
    },
    true,
  ],
  [{ tolerations: [{ key: "gpu", value: "a" }] }, { taints: [{ key: "gpu", value: "a", effect: "NoSchedule" }] }, true],
  [
    { tolerations: [{ operator: "Exists", effect: "NoSchedule" }] },
    { taints: [{ key: "gpu", effect: "NoExecute" }] },
    false,
  ],
  ...(["In", "NotIn"] as const).map((operator): [object, object, boolean] => {
    const nodeSelectorTerms = [{ matchExpressions: [{ key: "kubernetes.io/os", operator, values: ["linux"] }] }];
    return [
      { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } } },
      {},
      operator === "In",
    ];
  }),
])("a DaemonSet with %j on a node with %j: %s", (pod, traits, placed) => {
  expect(isPlacedOn({ containers: [], ...pod }, node("w1", 1, traits))).toBe(placed);
});
