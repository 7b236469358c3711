import { basename } from "node:path";
import type { Cause, Explanation } from "../../index.js";
import { formatBytes, formatTime, plural, printable } from "../../text.js";
import { wrap } from "../table.js";
import type { Terminal } from "../terminal.js";
import { describeSetting, printSection } from "./rewrite.js";
import { nameOf } from "./words.js";

const INDENT = "  ";

export function printExplanations(terminal: Terminal, results: Explanation | Explanation[]): void {
  for (const result of [results].flat()) printExplanation(terminal, result);
}

function printExplanation(terminal: Terminal, result: Explanation): void {
  const { out, style } = terminal;
  const { bytes, segmentCount, logStartOffset, logEndOffset, causes, keyReasons } = result;
  out.line(style.strong(nameOf(result)));
  out.line(
    `${formatBytes(bytes)} in ${plural(segmentCount, "segment")}, log start ${logStartOffset}, log end ${logEndOffset}\n`,
  );
  if (keyReasons) printKeyReasons(terminal, keyReasons);
  for (const cause of causes) printCause(terminal, cause);
  if (causes.length === 0) out.line("Nothing is held back.\n");
  printSection(terminal, style.strong("Settings"), [
    `now is ${formatTime(result.now)}`,
    ...result.settings.map(describeSetting),
  ]);
  printSection(terminal, style.strong("Notes"), result.notes);
}

function printCause(
  { out, style }: Terminal,
  { code, explanation, offset, heldBytes, file, position, command }: Cause,
): void {
  const figures = [
    offset === undefined ? "" : ` at offset ${offset}`,
    heldBytes > 0 ? `, holding ${formatBytes(heldBytes)}` : "",
  ];
  out.line(style.warning(code) + figures.join(""));
  out.line(wrap(printable(explanation), INDENT));
  if (file !== undefined)
    out.line(INDENT + style.faint(printable(basename(file)) + (position === undefined ? "" : `, byte ${position}`)));
  if (command !== undefined) out.line(INDENT + style.command(command));
  out.line();
}

function printKeyReasons({ out, style }: Terminal, reasons: NonNullable<Explanation["keyReasons"]>): void {
  const total = reasons.reduce((sum, { records }) => sum + records, 0);
  out.line(style.strong(total === 0 ? "No record has this key." : `The key has ${plural(total, "record")}`));
  for (const { records, firstOffset, lastOffset, explanation } of reasons) {
    const which =
      records === 1
        ? `Offset ${firstOffset}`
        : `Each of ${plural(records, "record")} from offset ${firstOffset} to ${lastOffset}`;
    out.line(`${INDENT}${which}\n${wrap(explanation, INDENT + INDENT)}`);
  }
  out.line();
}
