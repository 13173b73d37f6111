import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { headingsOf, pages, readPage, tokensOf } from "../../../packaging/reference/markdown";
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
  const text = "[a](nowhere.md) [b](settings.md#wefthosts) [c](#limits)\n\n| x |\n| - |\n| [d](../README.md#limit) |";
  const broken = linksIn(text).filter((link) => isBroken("docs/etcd.md", link));
  expect(broken).toEqual(["nowhere.md", "#limits", "../README.md#limit"]);
});
