import type { TimestampType } from "../../codec/batch/layout.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { DecoderName } from "../../codec/files/names.js";
import type { SchemaSet } from "../../codec/payload/catalog.js";
import type { Place } from "../query/source.js";
import { Literal } from "./byte-text.js";

/**
 * Appends the lines of one file to a buffer. What it writes depends on its arguments alone, never on earlier batches, so
 * ranges of a file can be printed apart and joined.
 */
export interface RecordPrinter {
  /** Returns the reason, if the record does not decode with its schema. */
  record(batch: BatchView, record: RecordCursor, marks: number): string | undefined;
}

export interface Printer extends RecordPrinter {
  batch(batch: BatchView, marks: number): void;
}

/** Makes a printer at each file's first match, so that one with nothing to show gets no heading. */
export function perFile<Made>(make: (place: Place) => Made): (place: Place) => Made {
  let last: { place: Place; made: Made } | undefined;
  return (place) => (last?.place === place ? last : (last = { place, made: make(place) })).made;
}

/** More than the labels and numbers of any one line take. */
export const LINE_BYTES = 1024;

/** Prepares a text for each timestamp type, and gives the way to pick a batch's. */
export function timestampTypeLiterals(text: (type: TimestampType) => string): (batch: BatchView) => Literal {
  const none = new Literal(text("NoTimestampType"));
  const create = new Literal(text("CreateTime"));
  const logAppend = new Literal(text("LogAppendTime"));
  return (batch) => (batch.magic === 0 ? none : batch.isLogAppendTime ? logAppend : create);
}

/** The same for whether a batch is transactional and whether it is a control batch. */
export function kindLiterals(text: (isTransactional: boolean, isControl: boolean) => string) {
  const kinds = [0, 1, 2, 3].map((bits) => new Literal(text(bits % 2 === 1, bits > 1)));
  return (batch: BatchView): Literal => kinds[Number(batch.isTransactional) + 2 * Number(batch.isControl)];
}

export type Encoding = "utf8" | "hex" | "base64";

/** Each wraps a text in its colour: `strong` for headings, `faint` for labels, `warning` and `bad` for marks. */
export type Colors = Readonly<Record<"strong" | "faint" | "warning" | "bad", (text: string) => string>>;

export const NO_COLORS: Colors = { strong: String, faint: String, warning: String, bad: String };

export const isPlain = ({ strong, faint, warning, bad }: Colors = NO_COLORS): boolean =>
  [strong, faint, warning, bad].every((paint) => paint("text") === "text");

/** How batches and records are shown. */
export interface PrintSettings {
  /** One JSON object to a line, in place of `name=value` pairs. */
  readonly json?: boolean;
  /** How keys and values are written; by default as text where they are UTF-8. */
  readonly encoding?: Encoding;
  /** By default the topic's name chooses. */
  readonly decode?: DecoderName | "none";
  /** Passwords and SCRAM keys in metadata records are hidden without it. */
  readonly showSecrets?: boolean;
  readonly colors?: Colors;
  /** @internal What `loadSchemas` gave. */
  readonly schemaSet?: SchemaSet;
}

type PlainSettings = Omit<PrintSettings, "colors">;

/** @internal All that can be sent to another thread. */
export const plainSettingsOf = ({ json, encoding, decode, showSecrets, schemaSet }: PrintSettings): PlainSettings =>
  ({ json, encoding, decode, showSecrets, schemaSet }) satisfies Record<keyof PlainSettings, unknown>;
