import type { ExportResult } from "../../index.js";
import { formatBytes, formatCount, printable } from "../../text.js";
import { renderTable } from "../table.js";
import type { Terminal } from "../terminal.js";
import { printSection } from "./rewrite.js";

export function printExport(terminal: Terminal, { partitions, notes }: ExportResult): void {
  const { out, style } = terminal;
  const measures = (of: ExportResult["partitions"]) => [
    formatCount(of.reduce((sum, { records }) => sum + records, 0)),
    formatBytes(of.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0)),
  ];
  const rows = partitions.map((partition) => {
    const [first, ...more] = partition.files;
    return [printable(first) + (more.length > 0 ? ` and ${more.length} more` : ""), ...measures([partition])];
  });
  if (partitions.length > 1) rows.push([style.strong("Total"), ...measures(partitions)]);
  out.line(rows.length > 0 ? renderTable(style, ["File", ">Records", ">Size"], rows) : "No file was written.");
  if (notes.length > 0) out.line();
  printSection(terminal, style.strong("Notes"), notes);
}
