import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Sandbox, source } from "../../support/files";

const conflist = (type: string) => JSON.stringify({ name: type, plugins: [{ type }] }, null, 2);

function host(files: Record<string, string> = { "10-old.conflist": conflist("old") }) {
  const box = new Sandbox();
  for (const [name, text] of Object.entries(files)) box.write(`net.d/${name}`, text);
  box.write("staged/20-new.conflist", conflist("new"));
  for (const name of ["sleep", "nft"]) box.program(name, "");
  const script = source("cluster/migration/switch-cni.sh");
  const run = (words: string) => box.run(["bash", script, box.path("net.d"), box.path("staged"), ...words.split(" ")]);
  const listing = () => readdirSync(box.path("net.d")).sort();
  return {
    box,
    listing,
    failure: (words: string) => (run(words).status === 0 ? "" : run(words).stdout),
    /** Runs each twice, and returns the last output. */
    run: (...all: string[]) =>
      all
        .flatMap((words) => [words, words])
        .map((words) => {
          const { status, stdout, stderr } = run(words);
          expect(status, stdout + stderr).toBe(0);
          return stdout.trim();
        })
        .at(-1),
    /** The plugins in the file that a runtime would use. */
    inUse: () => {
      const first = listing().find((name) => /\.(conf|conflist|json)$/.test(name))!;
      return JSON.parse(readFileSync(box.path(`net.d/${first}`), "utf8")).plugins.map(({ type }: any) => type);
    },
  };
}

test.each([
  [[], "from", ["old"]],
  [["close"], "closed", ["portmap", "old"]],
  [["close", "open to"], "to", ["new"]],
  [["close", "open from"], "from", ["old"]],
  [["close", "open to", "close"], "closed", ["portmap", "new"]],
  [["close", "open to", "close", "open from"], "from", ["old"]],
])("after %j the node shows %s, and the runtime uses %j", (verbs, shown, plugins) => {
  const { run, inUse } = host();
  expect([run(...verbs, "show to"), inUse()]).toEqual([shown, plugins]);
});

test("the way back leaves the folder as it was", () => {
  const { run, listing } = host();
  run("close", "open to", "close", "open from");
  expect(listing()).toEqual(["10-old.conflist"]);
});

test("finishing leaves no file that would win over the new plugin's", () => {
  const { run, listing, inUse } = host({ "10-old.conflist": conflist("old"), "99-loopback.conf": "{}" });
  run("close", "open to", "finish");
  expect([listing(), inUse()]).toEqual([["10-old.conflist.retired", "20-new.conflist", "99-loopback.conf"], ["new"]]);
});

test("a node with a meta-plugin is refused", () => {
  expect(host({ "00-multus.conf": "{}", "10-old.conflist": conflist("old") }).failure("check")).toContain("Multus");
  const asList = { "00-multus.conflist": conflist("multus"), "10-old.conflist": conflist("old") };
  expect(host(asList).failure("check")).toContain("Multus");
});

test("a node does not switch before the new plugin has written its file", () => {
  const { box, failure, inUse } = host();
  box.run(["rm", box.path("staged/20-new.conflist")]);
  for (const words of ["show to", "open to"]) expect(failure(words)).toContain("has no CNI configuration");
  expect(inUse()).toEqual(["old"]);
});
