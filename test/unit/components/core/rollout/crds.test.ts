import { expect, test } from "vitest";
import { afterRun, calico } from "../../../support/calico";
import { check } from "../../../support/facts";

const [pools, peers] = ["ippools.crd.projectcalico.org", "bgppeers.crd.projectcalico.org"];

/** The preview of a Calico whose cluster lacks some CRDs, and whose last run has recorded some. */
function preview(missing: string[], recorded: string[]) {
  const cluster = afterRun(calico());
  const declared = { ...check(calico()).plan.record!.agents[0], definitions: recorded };
  const record = {
    metadata: { namespace: "kube-system", name: "weft-installed-calico", labels: { "weft/agent": "calico" } },
    data: { "installed.json": JSON.stringify({ declared, dependencies: [] }) },
  };
  const { plan, notices } = check(calico(), {
    ...cluster,
    configMaps: [...cluster.configMaps, record],
    liveCrds: cluster.liveCrds!.filter(({ metadata }) => !missing.includes(metadata!.name!)),
  });
  const written = plan.plugin.crds?.definitions.map(({ metadata }) => metadata!.name).sort();
  return { written, notices: notices.match(/.*CRD.*/g) };
}

test("a recorded CRD that someone has deleted is named as drift, and made again", () => {
  expect(preview([pools], [pools, peers])).toEqual({
    written: [pools],
    notices: [`calico: CRD ${pools} has been deleted; it is recreated.`],
  });
});

test("only a CRD that the last run did not have counts as added", () => {
  expect(preview([pools, peers], [pools])).toEqual({
    written: [peers, pools],
    notices: [
      `calico: CRD ${pools} has been deleted; it is recreated.`,
      "calico: 1 CRD added. Weft never removes a CRD.",
    ],
  });
});

test("a recorded CRD that the stack no longer needs is not made again", () => {
  expect(preview([], ["others.example.com"])).toEqual({ written: undefined, notices: null });
});
