import type Table from "cli-table3";
import { load } from "./load.js";
import type { Style } from "./style.js";

const NO_LINES = Object.fromEntries(
  ["top", "bottom", "left", "right", "mid"].flatMap((side) =>
    [side, `${side}-mid`, `${side}-left`, `${side}-right`].map((part) => [part, ""]),
  ),
);

// cli-table3's layout takes time quadratic in its rows, and even in chunks of this size a tenth of a millisecond for each.
const ROWS_PER_LAYOUT = 100;
/** Output with more rows than this is padded to the same widths without cli-table3. */
const MAX_DRAWN_ROWS = 1000;

export const PAGE_WIDTH = 80;
const GAP = "  ";

type Row = readonly string[];

interface Column {
  readonly width: number;
  readonly align: "left" | "right";
}

/**
 * A heading that starts with `>` is that of a right-aligned column. Cells must already be printable. A first cell that would
 * push the table off the page gets a line to itself, since a name cut short is of no use. `rowsInAll` is for one of many tables.
 */
export function renderTable(style: Style, headings: Row, rows: readonly Row[], rowsInAll = rows.length): string {
  const titles = headings.map((heading) => heading.replace(/^>/, ""));
  const all = [titles.map((title) => style.strong(title)), ...rows];
  const widths = titles.map((_, column) => all.reduce((max, row) => Math.max(max, widthOf(row[column] ?? "")), 1));
  const room = widths.slice(1).reduce((rest, width) => rest - width - GAP.length, PAGE_WIDTH);
  widths[0] = Math.max(Math.min(widths[0], room), widthOf(titles[0]), 1);
  const columns = widths.map(
    (width, slot): Column => ({ width, align: headings[slot].startsWith(">") ? "right" : "left" }),
  );
  const isTooLong = ([first = ""]: Row) => widthOf(first) > widths[0];
  const fitting = all.map((row) => (isTooLong(row) ? row.with(0, "") : row));
  const lines = rowsInAll > MAX_DRAWN_ROWS ? fitting.map((row) => pad(columns, row)) : draw(columns, fitting);
  return lines.map((line, slot) => (isTooLong(all[slot] ?? []) ? `${all[slot][0]}\n` : "") + line.trimEnd()).join("\n");
}

function draw(columns: readonly Column[], rows: readonly Row[]): string[] {
  const lines: string[] = [];
  for (let start = 0; start < rows.length; start += ROWS_PER_LAYOUT) {
    const table = new (load("cli-table3") as typeof Table)({
      chars: { ...NO_LINES, middle: GAP },
      style: { "padding-left": 0, "padding-right": 0, head: [], border: [] },
      colAligns: columns.map(({ align }) => align),
      colWidths: columns.map(({ width }) => width),
    });
    table.push(...rows.slice(start, start + ROWS_PER_LAYOUT).map((row) => [...row]));
    lines.push(...table.toString().split("\n"));
  }
  return lines;
}

const pad = (columns: readonly Column[], row: Row): string =>
  columns
    .map(({ width, align }, slot) => {
      const cell = row[slot] ?? "";
      const padding = " ".repeat(width - widthOf(cell));
      return align === "right" ? padding + cell : cell + padding;
    })
    .join(GAP);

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
