import { ByteBuilder } from "../../base/bytes.js";
import type { PartitionSelection } from "../../cluster/locate.js";
import type { CommonOptions } from "../../io/context.js";
import { Context } from "../../io/context.js";
import { labelOf } from "../../log/location.js";
import { MARK } from "../query/marks.js";
import type { ReportingVisitor } from "../query/query.js";
import { firstUndecided, QueryRun } from "../query/query.js";
import type { StoredRecord } from "../query/read.js";
import { storedRecord } from "../query/read.js";
import type { Place } from "../query/source.js";
import { openSource, selectLogs } from "../query/source.js";
import { printerFor } from "./dump.js";
import type { Printer } from "./printer.js";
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
  readonly partitions: readonly {
    readonly directory: string;
    readonly recordCount: number;
    /** The last record with no mark against it. If its value is null, the key was deleted. */
    readonly current: StoredRecord | null;
    /** Whether a later record would be current if its transaction, whose marker is damaged, had committed. */
    readonly isInDoubt: boolean;
  }[];
}

export async function findKeyHistory(
  paths: string | readonly string[],
  key: Uint8Array | string,
  options: KeyHistoryOptions,
): Promise<KeyHistory> {
  const context = new Context(options);
  const reporter = new Reporter(options);
  const records: StoredRecord[] = [];
  const partitions: KeyHistory["partitions"][number][] = [];
  const line = new ByteBuilder();
  for (const { target, location } of selectLogs(context, paths, options)) {
    const summary = {
      directory: location.directory,
      recordCount: 0,
      current: null as StoredRecord | null,
      isInDoubt: false,
    };
    let place: Place;
    let printer: Printer | undefined;
    const visitor: ReportingVisitor = {
      problem: reporter.problemOnce,
      segment(next) {
        place = next;
        printer = undefined;
      },
      record(batch, cursor, marks) {
        const record = storedRecord(place, batch, cursor, marks);
        if (options.onRecord) {
          line.clear();
          (printer ??= printerFor(line, place, options)).record(batch, cursor, marks);
          reporter.call(() => options.onRecord?.(record, line.copy()));
        } else {
          records.push(record);
        }
        if (summary.recordCount++ === 0) partitions.push(summary);
        if (marks === 0) summary.current = record;
        if (marks === 0 || marks === MARK["in-doubt"]) summary.isInDoubt = marks !== 0;
      },
    };
    await reporter.attempt(async () => {
      const source = await openSource(context, target, location);
      for await (const _ of new QueryRun({ keys: [key] }).over(source, visitor));
      if (!summary.current) return;
      // `latest` stops at an open transaction, and would seem to contradict a current value after it.
      const { offset } = summary.current;
      const { offset: undecided, doubt } = await firstUndecided(source.log);
      if (undecided > offset) return;
      const wait = doubt ? `from ${undecided}, which is in doubt, ends` : `open from ${undecided} ends`;
      reporter.remark(
        `${labelOf(location)}: read_committed consumers get offset ${offset} only once the transaction ${wait}`,
      );
    });
  }
  return { records, partitions };
}
