import type Table from "cli-table3";
import { load } from "./load.js";
import type { Style } from "./style.js";

const NO_LINES = Object.fromEntries(
  ["top", "bottom", "left", "right", "mid"].flatMap((side) =>
    [side, `${side}-mid`, `${side}-left`, `${side}-right`].map((part) => [part, ""]),
  ),
);

// cli-table3's layout takes time quadratic in its rows.
const ROWS_PER_LAYOUT = 100;

const PAGE_WIDTH = 80;
const GAP = "  ";

/**
 * A heading that starts with `>` is that of a right-aligned column. Cells must already be printable. A first cell that would
 * push the table off the page gets a line to itself, since a name cut short is of no use.
 */
export function renderTable(style: Style, headings: readonly string[], rows: readonly (readonly string[])[]): string {
  const titles = headings.map((heading) => heading.replace(/^>/, ""));
  const all = [titles.map((title) => style.strong(title)), ...rows];
  const widthOf: (text: string) => number = load("string-width");
  const colWidths = titles.map((_, column) => all.reduce((max, row) => Math.max(max, widthOf(row[column] ?? "")), 1));
  const room = colWidths.slice(1).reduce((rest, width) => rest - width - GAP.length, PAGE_WIDTH);
  colWidths[0] = Math.max(Math.min(colWidths[0], room), widthOf(titles[0]), 1);
  const isTooLong = ([first = ""]: readonly string[]) => widthOf(first) > colWidths[0];
  const lines: string[] = [];
  for (let start = 0; start < all.length; start += ROWS_PER_LAYOUT) {
    const table = new (load("cli-table3") as typeof Table)({
      chars: { ...NO_LINES, middle: GAP },
      style: { "padding-left": 0, "padding-right": 0, head: [], border: [] },
      colAligns: headings.map((heading) => (heading.startsWith(">") ? "right" : "left")),
      colWidths: [...colWidths],
    });
    const chunk = all.slice(start, start + ROWS_PER_LAYOUT);
    table.push(...chunk.map((row) => (isTooLong(row) ? ["", ...row.slice(1)] : [...row])));
    for (const [slot, line] of table.toString().split("\n").entries()) {
      if (isTooLong(chunk[slot] ?? [])) lines.push(chunk[slot][0]);
      lines.push(line);
    }
  }
  return lines.map((line) => line.trimEnd()).join("\n");
}

// A command in backticks stays on one line, so that it can be copied.
const WORD = /((?:`kseg [^`]*`|[^ ])*) /g;

/** Breaks prose between words to fit `width`, indenting each line. */
export function wrap(text: string, indent = "", width = PAGE_WIDTH): string {
  const lines: string[] = [];
  for (const [, word] of `${text} `.matchAll(WORD)) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + 1 + word.length <= width) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(indent + word);
  }
  return lines.join("\n");
}

/** Leaves out the middle of a name that is too long for its column, since names tend to differ at either end. */
export function shorten(name: string, width: number): string {
  const tail = Math.floor((width - 3) / 2);
  return name.length <= width ? name : `${name.slice(0, width - 3 - tail)}...${name.slice(-tail)}`;
}
