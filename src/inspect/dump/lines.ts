/** The lines of `dump` for what a query matches, on whichever thread. */

import type { ByteBuilder } from "../../base/bytes.js";
import type { QueryVisitor } from "../query/matcher.js";
import { queryTask } from "../query/shared.js";
import type { Place } from "../query/source.js";
import { type FormatPart, FormatPrinter } from "./format-printer.js";
import { JsonPrinter } from "./json-printer.js";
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
  out: ByteBuilder & { flushIfFull(): void },
  begin?: (place: Place) => unknown,
): Pick<QueryVisitor, "batch" | "record"> {
  const { format, isTerminal } = settings;
  const printerOf = perFile((place) => {
    begin?.(place);
    return printerFor(out, place, settings);
  });
  if (!settings.showsRecords) {
    return {
      batch(batch, marks, place) {
        printerOf(place).batch(batch, marks);
        out.flushIfFull();
      },
    };
  }
  const recordPrinterOf = format
    ? perFile((place) => new FormatPrinter(out, place, settings, format, isTerminal))
    : printerOf;
  return {
    record(batch, record, marks, place) {
      const reason = recordPrinterOf(place).record(batch, record, marks);
      out.flushIfFull();
      return reason;
    },
  };
}

export const printMatches = queryTask<LineSettings>({
  module: import.meta.url,
  name: "printMatches",
  open: (settings, output) => printingVisitor(settings, output),
});
