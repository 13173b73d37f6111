// What the manual's pages hold, as GitHub reads them.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Slugger from "github-slugger";
import { marked, type MarkedToken } from "marked";

export const root = join(__dirname, "../..");

/** The manual's pages, by their paths from the project's root. */
export const pages = [
  "README.md",
  "CHANGELOG.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(root, "docs"), { recursive: true, encoding: "utf8" }).flatMap((file) =>
    file.endsWith(".md") ? `docs/${file}` : [],
  ),
];

export const readPage = (page: string): string => readFileSync(join(root, page), "utf8");

/** A page's tokens at any depth, in order. */
export function tokensOf(text: string): MarkedToken[] {
  const tokens: MarkedToken[] = [];
  void marked.walkTokens(marked.lexer(text), (token) => void tokens.push(token as MarkedToken));
  return tokens;
}

/** Each heading's text, by its anchor. */
export function headingsOf(text: string): Map<string, string> {
  const slugger = new Slugger();
  const headings = tokensOf(text).flatMap((token) => (token.type === "heading" ? token.text : []));
  return new Map(headings.map((heading) => [slugger.slug(heading.replace(/\]\(.*?\)/g, "")), heading]));
}
