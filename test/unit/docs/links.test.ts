import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { headingsOf, pages, readPage, root, tokensOf } from "../../../packaging/reference/markdown";
import { source } from "../support/files";

const linksIn = (text: string) =>
  tokensOf(text)
    .flatMap((token) => (token.type === "link" || token.type === "image" ? token.href : []))
    .filter((link) => !/^[a-z]+:/.test(link));

function isBroken(page: string, link: string) {
  const [path, anchor] = decodeURI(link).split("#");
  const target = path ? join(dirname(page), path) : page;
  return !existsSync(source(target)) || (anchor !== undefined && !headingsOf(readPage(target)).has(anchor));
}

test.each(pages)("every relative link and anchor in %s leads somewhere", (page) => {
  expect(linksIn(readPage(page)).filter((link) => isBroken(page, link))).toEqual([]);
});

test("a missing file or heading is noticed, in a table too", () => {
  const text =
    "[a](nowhere.md) [b](settings.md#wefthosts) [c](#limits)\n\n| x |\n| - |\n| [d](../../README.md#limit) |";
  const broken = linksIn(text).filter((link) => isBroken("docs/reference/workers.md", link));
  expect(broken).toEqual(["nowhere.md", "#limits", "../../README.md#limit"]);
});

test("every page that the source or an example names has that heading", () => {
  const search = ["grep", "--no-color", "-hoE", "docs/[a-z/-]+\\.md(#[a-z0-9-]+)?", "--", ":!*.md", ":!test/unit/docs"];
  const named = execFileSync("git", search, { cwd: root, encoding: "utf8" }).trim().split("\n");
  expect([...new Set(named)].filter((link) => isBroken("README.md", link))).toEqual([]);
});

test("the README lists every page", () => {
  const listed = linksIn(readPage("README.md"));
  expect(pages.filter((page) => page !== "README.md" && !listed.includes(page))).toEqual([]);
});
