// Output for all subcommands: colour, printing, and tables of nodes.
import { styleText } from "node:util";
import { listOf } from "../cluster/wording";

export type Paint = (style: Parameters<typeof styleText>[0], text: string) => string;

export const plain: Paint = (_style, text) => text;

/** Colour only on a terminal, and not there either with `NO_COLOR`. */
export function paintFor(stream: NodeJS.WriteStream): Paint {
  const coloured = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return coloured ? (style, text) => styleText(style, text, { validateStream: false }) : plain;
}

const verdictColours = { healthy: "green", incomplete: "yellow", faulty: "red" } as const;

/** The last line of a report. */
export function verdictLine(paint: Paint, verdict: keyof typeof verdictColours, summary: string): string {
  return `${paint(["bold", verdictColours[verdict]], verdict)}: ${summary}`;
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

/** Prints groups of lines, with an empty line between the non-empty groups. */
export function printParagraphs(paragraphs: readonly (readonly string[])[]): void {
  const texts = paragraphs.filter((lines) => lines.length > 0).map((lines) => lines.join("\n"));
  process.stdout.write(`${texts.join("\n\n")}\n`);
}

const collator = new Intl.Collator("en", { numeric: true });

export function byName(one: string, other: string): number {
  return collator.compare(one, other);
}

export function nameNodes(nodes: readonly string[]): string {
  return listOf(nodes.toSorted(byName));
}

/** Lines up columns. Cells are measured before `style` adds escape codes. */
export function table(rows: readonly (readonly string[])[], style: (cell: string, row: number) => string): string[] {
  const width = (column: number): number => Math.max(...rows.map((cells) => cells[column]?.length ?? 0));
  const widths = rows[0]?.map((_, column) => width(column)) ?? [];
  return rows.map((cells, row) =>
    cells
      .map((cell, column) => style(cell, row) + " ".repeat((widths[column] ?? 0) - cell.length))
      .join("  ")
      .trimEnd(),
  );
}

/** Rows for a table whose last column names the nodes. Nodes that are alike share a row, unless `apart`. */
export function rowsByNode(cellsByNode: readonly (readonly [string, readonly string[]])[], apart: boolean): string[][] {
  const groups = new Map<string, { cells: readonly string[]; nodes: string[] }>();
  for (const [node, cells] of cellsByNode.toSorted(([one], [other]) => byName(one, other))) {
    const key = apart ? node : cells.join("\n");
    const group = groups.get(key) ?? { cells, nodes: [] };
    groups.set(key, group);
    group.nodes.push(node);
  }
  return [...groups.values()].map(({ cells, nodes }) => [...cells, listOf(nodes)]);
}
