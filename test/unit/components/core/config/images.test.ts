import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { describeProblems } from "../../../../../components/core/config/diagnostics";
import { stackSchema } from "../../../../../components/cluster-network/settings";
import { parseSettings } from "../../../../../components/core/config/section";
import { locate } from "../../../../../components/core/plan/images";
import { imagesSchema } from "../../../../../components/core/config/images";

const digest = `sha256:${"a".repeat(64)}`;
const at = (image: string, images: object) => locate(image, imagesSchema.parse(images));

describe("the registry", () => {
  it.each([
    ["quay.io/calico/node:v3.32.1", "m.example", "m.example/calico/node:v3.32.1"],
    ["registry.k8s.io/kube-proxy:v1.34.3", "M.example:5000/k8s/", "m.example:5000/k8s/kube-proxy:v1.34.3"],
    ["busybox", "[fd00::1]:5000", "[fd00::1]:5000/library/busybox"],
    ["calico/node:v3", "localhost", "localhost/calico/node:v3"],
    ["index.docker.io/busybox:1", "m.example", "m.example/library/busybox:1"],
    [`old.example:5000/a/b:1@${digest}`, "m.example", `m.example/a/b:1@${digest}`],
    [`old.example:5000/b@${digest}`, "m.example", `m.example/b@${digest}`],
    ["m.example/k8s/kube-proxy:v1", "m.example/k8s", "m.example/k8s/kube-proxy:v1"],
    ["m.example/k8s-old/kube-proxy:v1", "m.example/k8s", "m.example/k8s/k8s-old/kube-proxy:v1"],
    ["m.example.org/a:1", "m.example", "m.example/a:1"],
    ["calico/node:v3", "docker.io", "calico/node:v3"],
  ])("puts %s in %s", (image, registry, expected) => {
    expect(at(image, { registry }).image).toBe(expected);
  });

  it("leaves nothing outside its host, and moves nothing twice", () => {
    const name = fc
      .tuple(
        fc.constantFrom("", "docker.io/", "quay.io/", "m.example/", "m.example:5000/"),
        fc.constantFrom("node", "calico/node", "k8s/node", "k8s/calico/node"),
        fc.constantFrom("", ":v1", `:v1@${digest}`, `@${digest}`),
      )
      .map((parts) => parts.join(""));
    const registry = fc.constantFrom("m.example", "m.example/k8s", "m.example:5000/k8s/calico");
    const to = fc.constantFrom("m.example/flat", "other.example/fork", digest, "m.example/k8s/own:v1-patched");
    const property = fc.property(name, registry, to, (image, registry, to) => {
      const images = { registry, overrides: { "quay.io/calico/node:v1": to } };
      const once = at(image, images).image;
      expect(once.split("/")[0]).toBe(registry.split("/")[0]);
      expect(at(once, images).image).toBe(once);
    });
    fc.assert(property, { numRuns: 300 });
  });
});

describe("an override", () => {
  const node = "quay.io/calico/node";
  const mirrored = "m.example/k8s/calico/node";

  it.each([
    [node, "m.example/flat", `${node}:v1`, "m.example/flat:v1"],
    [node, "ghcr.io/me/fork", "ghcr.io/me/fork:v1", "m.example/k8s/me/fork:v1"],
    [`${node}:v1`, digest, `${node}:v1@${digest}`, `${mirrored}:v1@${digest}`],
    [`${node}:v1`, `m.example/flat@${digest}`, `${node}:v1@${digest}`, `m.example/flat:v1@${digest}`],
    [node, `${node}:v1@${digest}`, `${node}:v1@${digest}`, `${mirrored}:v1@${digest}`],
    // Copying upstream's image there would overwrite the user's own build.
    [`${node}:v1`, "m.example/own:v1-patched", "m.example/own:v1-patched", "m.example/own:v1-patched"],
    [`${node}:v0`, digest, `${node}:v1`, `${mirrored}:v1`],
    [node, `m.example/flat:v0@${digest}`, `${node}:v1`, `${mirrored}:v1`],
  ])("from %s to %s", (key, to, source, image) => {
    expect(at(`${node}:v1`, { registry: "m.example/k8s", overrides: { [key]: to } })).toMatchObject({ source, image });
  });

  it("for one tag beats that for the repository, and knows Docker Hub's short names", () => {
    const overrides = { busybox: "m.example/any", "library/busybox:1": "m.example/one" };
    expect(at("docker.io/library/busybox:1", { overrides }).image).toBe("m.example/one:1");
    expect(at("docker.io/library/busybox:2", { overrides }).image).toBe("m.example/any:2");
  });
});

it.each([
  [{ registry: "https://m.example/" }, /weft:images.registry.*no scheme.*Write m\.example\./s],
  [{ registry: "mirror/k8s" }, /take mirror for an account at Docker Hub/],
  [{ registry: "m.example/K8s" }, /not a registry/],
  [{ registry: "m.example/k8s:v1" }, /not a registry/],
  [{ regsitry: "m.example" }, /Did you mean registry\?/],
  [{ overrides: ["a"] }, /must be a map from each image/],
  [{ overrides: { quay: { "io/calico/node": "a" } } }, /splits a path at every dot.*overrides\["quay/s],
  [{ overrides: { "a.example/b:1": "a.example/b@sha256:abc" } }, /overrides\["a.example\/b:1"\].*not a whole digest/s],
  [{ overrides: { "a.example/b:1": "sha256:abc" } }, /not a whole digest/],
  [{ overrides: { [`a.example/b@${digest}`]: "c" } }, /not a repository/],
  [{ overrides: { busybox: "a b" } }, /not an image/],
  [{ overrides: { busybox: null } }, /one piece of text/],
  [{ overrides: { busybox: "a", "docker.io/library/busybox": "b" } }, /same image as busybox/],
  [{ pullSecrets: "kube-system/login" }, /Secret's name, without its namespace/],
  [{ pullSecrets: [{ name: "login" }] }, /one piece of text/],
])("refuses %j", (images, words) => {
  const { problems } = parseSettings(stackSchema, { network: { plugin: "flannel" }, images });
  expect(describeProblems(problems ?? [])).toMatch(words);
});
