import { expect, test } from "vitest";
import { Sandbox, source } from "../../../support/files";

const words = ["path=/a b", "path-more=x", "wanted=Type=vxlan", "path=*", "text=$(touch pwned) \\n -e", "empty="];

test.each([
  ["path", "/a b\n*\n"],
  ["wanted", "Type=vxlan\n"],
  ["text", "$(touch pwned) \\n -e\n"],
  ["empty", "\n"],
  ["absent", ""],
  ["p*", ""],
])("the values of %s are %j, also after the script has shifted its arguments", (name, stdout) => {
  const box = new Sandbox();
  const script = box.write(
    "script",
    `set -eu; source "${source("components/core/ssh/arguments.sh")}"; shift; values '${name}'`,
  );
  expect(box.run(["bash", script, ...words])).toMatchObject({ status: 0, stdout });
});
