import { ByteBuilder, NO_BYTES } from "../../base/bytes.js";
import type { PartitionSelection } from "../../cluster/locate.js";
import type { CommonOptions } from "../../io/context.js";
import { labelOf } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import { firstUndecided } from "../query/query.js";
import type { StoredRecord } from "../query/read.js";
import { read, storedRecord } from "../query/read.js";
import { printerFor } from "./dump.js";
import { perFile } from "./printer.js";
import type { ReportOptions } from "./reporter.js";
import { Reporter } from "./reporter.js";
import type { PrintSettings } from "./settings.js";

/** The options of `keyHistory`. Those of `PrintSettings` shape the `line` that `onRecord` gets, and nothing else. */
export interface KeyHistoryOptions extends PartitionSelection, PrintSettings, ReportOptions, CommonOptions {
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

type Match = Pick<StoredRecord, "marks"> & { record: StoredRecord; log: Log; line: Uint8Array };

export async function findKeyHistory(
  paths: string | readonly string[],
  key: Uint8Array | string,
  options: KeyHistoryOptions,
): Promise<KeyHistory> {
  const { onRecord } = options;
  const text = new ByteBuilder();
  const printerOf = perFile((place) => printerFor(text, place, options));
  const found = read<Match>(paths, { ...options, keys: [key] }, (emit) => ({
    record(batch, cursor, marks, place) {
      const record = storedRecord(batch, cursor, marks, place);
      text.clear();
      if (onRecord) printerOf(place).record(batch, cursor, marks);
      emit({ record, marks: record.marks, log: place.log, line: onRecord ? text.copy() : NO_BYTES });
    },
  }));
  const records: StoredRecord[] = [];
  const summaries = new Map<Log, KeySummary>();
  for await (const some of found) {
    for (const { record, marks, log, line } of some) {
      if (onRecord) onRecord(record, line);
      else records.push(record);
      const summary = summaries.get(log) ?? {
        directory: log.directory,
        recordCount: 0,
        current: null,
        isInDoubt: false,
      };
      if (summary.recordCount++ === 0) summaries.set(log, summary);
      if (marks.length === 0) summary.current = record;
      if (marks.length === 0 || record.isInDoubt) summary.isInDoubt = marks.length > 0;
    }
  }
  const reporter = new Reporter(options);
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
