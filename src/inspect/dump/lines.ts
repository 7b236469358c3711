/** The lines of `dump` for what a query matches, on whichever thread. */

import type { ByteBuilder } from "../../base/bytes.js";
import type { MatchVisitor } from "../query/matcher.js";
import { queryTask } from "../query/shared.js";
import type { Place } from "../query/source.js";
import { type FormatPart, FormatPrinter } from "./format-printer.js";
import { JsonPrinter } from "./json-printer.js";
import { type LineSink, lineStage } from "./line-stage.js";
import { type Printer, type PrintSettings, perFile } from "./printer.js";
import { TextPrinter } from "./text-printer.js";

export interface LineSettings extends PrintSettings {
  readonly showsRecords: boolean;
  readonly format: readonly FormatPart[] | undefined;
  readonly isTerminal: boolean;
}

export const printerFor = (out: ByteBuilder, place: Place, settings: PrintSettings): Printer =>
  new (settings.json ? JsonPrinter : TextPrinter)(out, place, settings);

/** `begin` is called before a file's first line. */
export function printingVisitor(
  settings: LineSettings,
  out: LineSink,
  begin?: (place: Place) => unknown,
): MatchVisitor {
  const { format, isTerminal } = settings;
  const printerInto = (lines: ByteBuilder) =>
    perFile((place) => {
      begin?.(place);
      return printerFor(lines, place, settings);
    });
  if (!settings.showsRecords) {
    const printerOf = printerInto(out);
    return {
      batch(batch, marks, place) {
        printerOf(place).batch(batch, marks);
        out.flushIfFull();
      },
    };
  }
  const stage = lineStage();
  const printerOf = format
    ? perFile((place) => new FormatPrinter(stage, place, settings, format, isTerminal))
    : printerInto(stage);
  return {
    record(batch, record, marks, place) {
      stage.beginLine(record);
      const reason = printerOf(place).record(batch, record, marks);
      stage.endLine(out);
      return reason;
    },
    endBatch: () => stage.endBatch(out),
  };
}

export const printMatches = queryTask<LineSettings>({
  module: import.meta.url,
  name: "printMatches",
  open: (settings, output) => printingVisitor(settings, output),
});
