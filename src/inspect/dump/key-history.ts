import { ByteBuilder } from "../../base/bytes.js";
import { locateLogs, type PartitionSelection, selectEach } from "../../cluster/locate.js";
import { type CommonOptions, Context } from "../../io/context.js";
import { labelOf } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import type { QueryVisitor } from "../query/matcher.js";
import { firstUndecided, QueryRun } from "../query/query.js";
import { recordStorer, type StoredRecord } from "../query/read.js";
import { MARK, openSource } from "../query/source.js";
import { loadSchemas, type SchemaOptions } from "../schemas/load.js";
import { printerFor } from "./lines.js";
import { type PrintSettings, perFile } from "./printer.js";
import { Reporter, type ReportOptions } from "./reporter.js";

/** The options of `keyHistory`. Those of `PrintSettings` shape the `line` that `onRecord` gets, and nothing else. */
export interface KeyHistoryOptions
  extends PartitionSelection,
    SchemaOptions,
    PrintSettings,
    ReportOptions,
    CommonOptions {
  /** Gets each record, and the line that `dump` writes for it. The records are then not kept: a key can have millions. */
  readonly onRecord?: (record: StoredRecord, line: Uint8Array) => void;
}

/** What became of a key. */
export interface KeyHistory {
  /** In order of partition and offset. Empty under `onRecord`. */
  readonly records: readonly StoredRecord[];
  /** Those that have the key. */
  readonly partitions: readonly Readonly<KeySummary>[];
}

interface KeySummary {
  directory: string;
  recordCount: number;
  /** The last record with no mark against it. If its value is null, the key was deleted. */
  current: StoredRecord | null;
  /** Whether a later record would be current if its transaction, whose marker is damaged, had committed. */
  isInDoubt: boolean;
}

export async function findKeyHistory(
  paths: string | readonly string[],
  key: Uint8Array | string,
  options: KeyHistoryOptions,
): Promise<KeyHistory> {
  const { onRecord, onProblem } = options;
  const context = new Context(options);
  const reporter = new Reporter(options);
  const text = new ByteBuilder();
  const schemaSet = await loadSchemas(context, options);
  const storedRecord = recordStorer(schemaSet);
  const printerOf = perFile((place) => printerFor(text, place, { ...options, schemaSet }));
  const records: StoredRecord[] = [];
  const summaries = new Map<Log, KeySummary>();
  // Each record is handed on at once: gathered first, they outlive collections, which doubles the time.
  const visitorFor =
    (log: Log): QueryVisitor["record"] =>
    (batch, cursor, marks, place) => {
      // Damaged data is returned only if the caller asked to continue after damage.
      if (!onProblem && marks & (MARK["bad-crc"] | MARK["bad-offsets"])) return;
      const record = storedRecord(batch, cursor, marks, place);
      if (onRecord) {
        text.clear();
        printerOf(place).record(batch, cursor, marks);
        reporter.call(() => onRecord(record, text.copy()));
      } else records.push(record);
      const summary = summaries.get(log) ?? {
        directory: log.directory,
        recordCount: 0,
        current: null,
        isInDoubt: false,
      };
      if (summary.recordCount++ === 0) summaries.set(log, summary);
      if (marks === 0) summary.current = record;
      if (marks === 0 || record.isInDoubt) summary.isInDoubt = marks !== 0;
    };
  const run = new QueryRun({ keys: [key] });
  for (const { target, location } of selectEach(context.disk, locateLogs(context.disk, paths), options)) {
    await reporter.attempt(async () => {
      const source = await openSource(context, target, location);
      for await (const _ of run.over(source, { record: visitorFor(source.log), problem: reporter.problem }));
    });
  }
  for (const [log, { current }] of summaries) {
    if (current) await reporter.attempt(() => remarkIfHeldBack(reporter, log, current.offset));
  }
  return { records, partitions: [...summaries.values()] };
}

/** `latest` stops at an open transaction, and would seem to contradict a current value after it. */
async function remarkIfHeldBack({ remark }: Reporter, log: Log, offset: number): Promise<void> {
  const { offset: undecided, doubt } = await firstUndecided(log);
  if (undecided > offset) return;
  const transaction = doubt ? `from ${undecided}, which is in doubt,` : `open from ${undecided}`;
  remark(
    `${labelOf(log)}: read_committed consumers get offset ${offset} only once the transaction ${transaction} ends`,
  );
}
