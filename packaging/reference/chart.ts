// The benchmark's chart, drawn from the first table of its page so that the two cannot differ.
import { tokensOf } from "./markdown";

/** One for each column. They stay apart for the colour-blind, and in grey. */
const colours = ["#bbbbbb", "#ee9944", "#2266aa"];
const [width, margin, labelWidth, barHeight, lineHeight] = [720, 16, 130, 14, 18];
const longestBar = width - 2 * margin - labelWidth - 56;

function text(x: number, y: number, content: string, attributes = ""): string {
  const escaped = content.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return `<text x="${x}" y="${y + barHeight - 3}"${attributes}>${escaped}</text>`;
}

export function chartOf(page: string): string {
  const table = tokensOf(page).find((token) => token.type === "table");
  if (!table) throw new Error("The benchmark's page has no table.");
  const tools = table.header.slice(1).map((cell) => cell.text);
  const jobs = table.rows.map((row) => ({
    name: row[0]?.text ?? "",
    times: row.slice(1).map((cell) => parseFloat(cell.text)),
  }));
  const scale = longestBar / Math.max(...jobs.flatMap(({ times }) => times.filter(Number.isFinite)));

  const shapes: string[] = [];
  let y = margin;
  for (const { name, times } of jobs) {
    shapes.push(text(margin, y, name, ' font-weight="bold"'));
    for (const [column, seconds] of times.entries()) {
      if (Number.isNaN(seconds)) continue;
      y += lineHeight;
      const [x, length] = [margin + labelWidth, Math.round(seconds * scale)];
      shapes.push(
        text(x - 8, y, tools[column] ?? "", ' text-anchor="end"'),
        `<rect x="${x}" y="${y}" width="${length}" height="${barHeight}" fill="${colours[column] ?? ""}"/>`,
        text(x + length + 6, y, `${Math.round(seconds)} s`),
      );
    }
    y += lineHeight + margin / 2;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${y + margin / 2}" font-family="sans-serif" font-size="13" fill="#222222">`,
    '<rect width="100%" height="100%" fill="#ffffff"/>',
    ...shapes,
    "</svg>\n",
  ].join("\n");
}
