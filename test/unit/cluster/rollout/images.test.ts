import { expect, test } from "vitest";
import { imagesToPull } from "../../../../cluster/rollout/preflight";

const [agent, cleaner] = ["example.com:5000/agent:v1", "example.com/cleaner:1"];
const inUse = [agent, "example.com:5000/agent", "agent:latest"];

function pulled(spec: object, { mode = "", removes = false } = {}) {
  const move = { removes, clear: { ipvs: { containers: [{ image: cleaner }] } } };
  return imagesToPull({ daemonSet: { spec: { template: { spec } } }, move } as any, mode, inUse);
}

test.each([
  ["runs the agent's image", { image: agent }, false],
  ["runs another version", { image: `${agent}.1` }, true],
  ["runs an image that is always pulled", { image: agent, imagePullPolicy: "Always" }, true],
  ["runs one with no tag", { image: "example.com:5000/agent" }, true],
  ["runs the latest", { image: "agent:latest" }, true],
  ["runs the latest, and may keep it", { image: "agent:latest", imagePullPolicy: "IfNotPresent" }, false],
])("a node that %s", (_, container, pulls) => {
  expect(pulled({ containers: [container] })).toEqual(pulls ? [container] : []);
});

test.each([
  [{}, ["init:1", "new:1"]],
  [{ mode: "ipvs" }, ["init:1", "new:1", cleaner]],
  [{ mode: "ipvs", removes: true }, [cleaner]],
])("with %j a node pulls %j, once each", (traits, images) => {
  const spec = { initContainers: [{ image: "init:1" }, { image: "new:1" }], containers: [{ image: "new:1" }] };
  expect(pulled(spec, traits).map(({ image }) => image)).toEqual(images);
});
