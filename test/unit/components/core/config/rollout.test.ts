import { expect, test, vi } from "vitest";
import { describeProblems } from "../../../../../components/core/config/diagnostics";
import { stackSchema } from "../../../../../components/cluster-network/settings";
import { parseSettings } from "../../../../../components/core/config/section";

function read(sections: object): any {
  const parsed = parseSettings(stackSchema, { network: { plugin: "flannel" }, ...sections });
  return parsed.problems ? describeProblems(parsed.problems) : parsed.settings;
}

test.each([
  [{ waves: "1, 25 %" }, { waves: [1, "25%", "100%"] }],
  [
    { maxUnavailable: "3", soak: "1m30s", nodeTimeout: 90 },
    { maxUnavailable: 3, soak: 90, nodeTimeout: 90 },
  ],
  [
    { stopAfterWave: 0, onFailure: "Pause" },
    { stopAfterWave: 0, onFailure: "pause" },
  ],
  [
    { canary: "W1,w2", exclude: [] },
    { canary: { names: ["w1", "w2"] }, exclude: { names: [] } },
  ],
  [
    { exclude: "a=b, c != d, e notin (f, g), !h, example.com/i" },
    {
      exclude: {
        selector: [
          { key: "a", operator: "In", values: ["b"] },
          { key: "c", operator: "NotIn", values: ["d"] },
          { key: "e", operator: "NotIn", values: ["f", "g"] },
          { key: "h", operator: "DoesNotExist" },
          { key: "example.com/i", operator: "Exists" },
        ],
      },
    },
  ],
  [
    { probe: { tolerations: [{ key: "a", value: true, effect: "noexecute" }] } },
    { probe: { tolerations: [{ key: "a", value: "true", effect: "NoExecute" }] } },
  ],
])("weft:rollout reads %j", (rollout, expected) => {
  expect(read({ rollout }).rollout).toMatchObject(expected);
});

test.each([
  [{ rollout: { waves: [5, 5] } }, "waves must grow"],
  [{ rollout: { waves: ["100%", 1] } }, "waves must grow"],
  [{ rollout: { maxUnavailable: 0 } }, "not a number of nodes"],
  [{ rollout: { maxUnavailable: "150%" } }, "not a number of nodes"],
  [{ rollout: { soak: "soon" } }, "not a length of time"],
  [{ rollout: { nodeTimeout: "1s" } }, "out of range"],
  [{ rollout: { exclude: "a=b=c" } }, "not a label selector"],
  [{ rollout: { exclude: { pool: "gpu" } } }, "{selector: pool=gpu}"],
  [{ rollout: { probe: { tolerations: [{ value: "x" }] } } }, "tolerations[0]"],
  [{ kubeProxy: { handover: {} } }, "either unit or staticPod"],
  [{ kubeProxy: { handover: { unit: "a; reboot" } } }, "not a systemd unit's name"],
  [{ kubeProxy: { mode: "none", handover: { unit: "a" } } }, "nothing to hand over to"],
  [{ kubeProxy: { extraArgs: ["--proxy-mode=ipvs"] } }, "Use weft:kubeProxy.mode"],
])("%j is refused", (sections, words) => {
  expect(read(sections)).toContain(words);
});

test.each([
  ["kube-proxy", "/etc/kubernetes/manifests/kube-proxy.yaml"],
  ["kube-proxy.manifest", "/etc/kubernetes/manifests/kube-proxy.manifest"],
  ["/srv/pods/proxy.json", "/srv/pods/proxy.json"],
])("the static pod %s", (staticPod, path) => {
  expect(read({ kubeProxy: { handover: { staticPod } } }).kubeProxy.handover.staticPod).toBe(path);
});

test("$WEFT_STOP_AFTER_WAVE counts only if it is set, and must then be a number", () => {
  const withVariable = (value: string) => {
    vi.stubEnv("WEFT_STOP_AFTER_WAVE", value);
    return read({ rollout: { stopAfterWave: 1 } });
  };
  expect(["", "0"].map((value) => withVariable(value).rollout.stopAfterWave)).toEqual([1, 0]);
  expect(withVariable("one")).toContain('$WEFT_STOP_AFTER_WAVE is "one"');
});
