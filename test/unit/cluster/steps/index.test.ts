import { expect, test } from "vitest";
import { stepFiles } from "../../../../cluster/steps";
import { source } from "../../support/files";

test.each(Object.entries(stepFiles))("step %s is in %s, which no compiler checks", async (name, file) => {
  expect((await import(source(`cluster/steps/${file}.ts`)))[name]).toBeTypeOf("function");
});
