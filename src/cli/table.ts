import { load } from "./load.js";
import type { Style } from "./style.js";

const PAGE_WIDTH = 80;
const GAP = "  ";

/**
 * A heading that starts with `>` is that of a right-aligned column. Cells must already be printable. A first cell that would
 * push the table off the page gets a line to itself, since a name cut short is of no use.
 */
export function renderTable(style: Style, headings: readonly string[], rows: readonly (readonly string[])[]): string {
  const titles = headings.map((heading) => heading.replace(/^>/, ""));
  const all = [titles.map((title) => style.strong(title)), ...rows];
  const widths = titles.map((_, column) => all.reduce((max, row) => Math.max(max, widthOf(row[column] ?? "")), 1));
  const room = widths.slice(1).reduce((rest, width) => rest - width - GAP.length, PAGE_WIDTH);
  widths[0] = Math.max(Math.min(widths[0], room), widthOf(titles[0]), 1);
  const pad = (cell: string, column: number) => {
    const padding = " ".repeat(widths[column] - widthOf(cell));
    return headings[column].startsWith(">") ? padding + cell : cell + padding;
  };
  const lineOf = (row: readonly string[]) =>
    titles
      .map((_, column) => pad(row[column] ?? "", column))
      .join(GAP)
      .trimEnd();
  return all
    .map((row) => (widthOf(row[0] ?? "") > widths[0] ? `${row[0]}\n${lineOf(row.with(0, ""))}` : lineOf(row)))
    .join("\n");
}

/** On a terminal, where colours take no room and some characters take two columns. Most cells have neither. */
const widthOf = (text: string): number => (/^[ -~]*$/.test(text) ? text.length : load("string-width")(text));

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
