import { expect, test, vi } from "vitest";
import { stringify } from "yaml";
import { Failure } from "../../../../cluster/failure";
import { readSuppliedCrds } from "../../../../components/calico/inspect";
import { serveApi } from "../../support/api-server";
import { Sandbox } from "../../support/files";

const crd = (kind: string, spec: object = {}) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: kind.toLowerCase() },
  spec: { group: "crd.projectcalico.org", names: { kind }, versions: [{ name: "v1" }], ...spec },
});
const manifest = (...documents: unknown[]) => documents.map((each) => `---\n${stringify(each)}`).join("");
const fromFile = (content: string) => readSuppliedCrds(new Sandbox().write("crds.yaml", content));

function refusalIn(outcome: unknown) {
  expect(outcome).toBeInstanceOf(Failure);
  return (outcome as Failure).message;
}

test("a whole manifest gives its CRDs of Calico, and of two with one name the later", async () => {
  const [pools, policies] = [crd("IPPool", { scope: "Cluster" }), crd("Admin", { group: "policy.networking.k8s.io" })];
  const others = [null, "text", { kind: "DaemonSet" }, crd("Other", { group: "example.com" })];
  expect(await fromFile(manifest(crd("IPPool"), ...others, policies, pools))).toEqual([pools, policies]);
});

test("a List in JSON will do, and so will a path in the home folder", async () => {
  const box = new Sandbox();
  vi.stubEnv("HOME", box.root);
  box.write("crds.json", JSON.stringify({ kind: "List", items: [crd("IPPool")] }));
  expect(await readSuppliedCrds("~/crds.json")).toEqual([crd("IPPool")]);
});

test.each([
  ["nothing", "", "It has no CRD"],
  ["a web page", "<html><body>Sign in</body></html>", "It has no CRD"],
  ["an API that is gone", manifest({ ...crd("IPPool"), apiVersion: "apiextensions.k8s.io/v1beta1" }), "It has no CRD"],
  ["a CRD without versions", manifest(crd("IPPool", { versions: null })), "It has no CRD"],
  ["a broken document after a whole one", `${manifest(crd("IPPool"))}---\na: [`, "It cannot be read"],
])("a file with %s is refused in one line", async (_, content, words) => {
  expect(refusalIn(await fromFile(content))).toMatch(new RegExp(`^${words}.*\\.$`));
});

test("a path that is no file is refused", async () => {
  const box = new Sandbox();
  expect(refusalIn(await readSuppliedCrds(box.path("absent")))).toContain("ENOENT");
  expect(refusalIn(await readSuppliedCrds(box.root))).toContain("EISDIR");
});

test("a URL is downloaded, and neither an error page nor half an answer is taken for the file", async () => {
  const { api } = await serveApi(({ path }, response) => {
    if (path !== "/cut") return path === "/crds.yaml" ? crd("IPPool") : 404;
    response.write(manifest(crd("IPPool")), () => response.destroy());
    return response;
  });
  expect(await readSuppliedCrds(`${api.server}/crds.yaml`)).toEqual([crd("IPPool")]);
  expect(refusalIn(await readSuppliedCrds(`${api.server}/absent`))).toContain("the server answers 404");
  expect(refusalIn(await readSuppliedCrds(`${api.server}/cut`))).toContain("It cannot be read");
});
