/** Writes the records that a query matches to a file for each partition. */

import { basename } from "node:path";
import { MiB } from "../../base/bytes.js";
import { type ErrorFields, KsegError, refusal, usageError } from "../../base/errors.js";
import { plural } from "../../base/human.js";
import { locateLogs, type PartitionSelection, selectEach, type Target } from "../../cluster/locate.js";
import { PayloadReader, problemIn } from "../../codec/payload/reader.js";
import { type CommonOptions, Context, type KeyMemoryOptions } from "../../io/context.js";
import { defaultMemoryBytes, defaultThreads } from "../../io/machine.js";
import { Problems } from "../../log/damage.js";
import { labelOf, type PartitionLocation } from "../../log/location.js";
import { Hints } from "../dump/hints.js";
import { perFile } from "../dump/printer.js";
import { ContentReader } from "../dump/record-content.js";
import { type Query, QueryRun, type ReportingVisitor } from "../query/query.js";
import { MARK, openSource, type QuerySource } from "../query/source.js";
import { loadSchemas, type SchemaOptions } from "../schemas/load.js";
import { CsvRows } from "./csv.js";
import { ExportDirectory, type ExportFiles } from "./output.js";
import type { ParquetLimits } from "./parquet.js";
import type { RowWriter } from "./rows.js";
import { type ColumnTypes, surveyColumns } from "./survey.js";

/** The options of `exportRecords`. */
export interface ExportOptions
  extends Omit<Query, "includeControl">,
    SchemaOptions,
    PartitionSelection,
    CommonOptions,
    KeyMemoryOptions {
  /** A new or empty directory. */
  readonly output: string;
  /** By default Parquet. */
  readonly format?: "parquet" | "csv";
  /** Without it, metadata records that hold a password or a SCRAM key are left out. */
  readonly showSecrets?: boolean;
  /** @internal Lets tests fill row groups and files with few records. */
  readonly parquetLimits?: ParquetLimits;
}

export interface ExportedPartition {
  readonly directory: string;
  /** Null for a renamed copy. */
  readonly topic: string | null;
  readonly partition: number | null;
  /** More than one only for a very large partition. */
  readonly files: readonly string[];
  readonly records: number;
  readonly sizeBytes: number;
  /** How many rows have bytes in `key_raw` or `value_raw`, because the typed column does not hold them exactly. */
  readonly rawRecords: number;
}

/** What an export wrote. */
export interface ExportResult {
  readonly format: "parquet" | "csv";
  readonly partitions: readonly ExportedPartition[];
  readonly notes: readonly string[];
  /** What could not be read or decoded: the first 100. All else was written. */
  readonly problems: readonly ErrorFields[];
}

interface Input {
  readonly target: Target;
  readonly location: PartitionLocation;
}

/** The keys of `latest` get what the row groups leave of 300 MB. */
const DEFAULT_MEMORY_BYTES = 176 * MiB;
/** A third would take more memory than that, and one thread has to read and decode all records anyway. */
const MAX_THREADS = 2;
const UNSEEN = MARK.aborted | MARK.undecided | MARK["in-doubt"] | MARK["below-log-start"];

export async function exportRecords(paths: string | readonly string[], options: ExportOptions): Promise<ExportResult> {
  const { memoryBytes = Math.min(DEFAULT_MEMORY_BYTES, defaultMemoryBytes()) } = options;
  const threads = Math.min(options.threads ?? defaultThreads(), options.latest ? 1 : MAX_THREADS);
  const context = new Context({ ...options, memoryBytes, threads });
  const selected = selectEach(context.disk, locateLogs(context.disk, paths), options);
  // Their records would be counted twice, or belong to a topic that was deleted.
  const isSetAside = ({ target, location }: Input) =>
    target.kind === "log-directory" && location.name?.state !== "live";
  const inputs = byFileName(selected.filter((input) => !isSetAside(input)));
  const decoding = { ...options, schemaSet: await loadSchemas(context, options) };
  const run = new Export(context, decoding, new ExportDirectory(context, options.output, new Set(inputs.keys())));
  for (const { location } of selected.filter(isSetAside))
    run.notes.add(`${location.directory} is not a live partition, and was left out. To export it, name it.`);
  await run.survey([...inputs.values()]);
  for (const [stem, input] of context.across("exporting", [...inputs])) await run.take(stem, input);
  return run.finish();
}

function byFileName(inputs: readonly Input[]): Map<string, Input> {
  const named = new Map<string, Input>();
  const pathOf = ({ target, location }: Input) => (target.kind === "file" ? target.path : location.directory);
  for (const input of inputs) {
    const { target, location } = input;
    const suffix = target.kind === "file" ? `.${basename(target.path).replace(/\.log$/, "")}` : "";
    const stem = labelOf(location) + suffix;
    const other = named.get(stem);
    if (other) {
      const problem = `${pathOf(other)} and ${pathOf(input)} would be written to the same file`;
      throw usageError({ code: "conflicting-options", problem, remedy: "export each to a directory of its own" });
    }
    named.set(stem, input);
  }
  return named;
}

class Export {
  readonly notes = new Set<string>();
  private readonly format: ExportResult["format"];
  private readonly query: QueryRun;
  private readonly partitions: ExportedPartition[] = [];
  private readonly problems = new Problems();
  private readonly hints: Hints;
  private columns = new Map<string | null, ColumnTypes>();
  private unseenRecords = 0;
  private secretRecords = 0;

  constructor(
    private readonly context: Context,
    private readonly options: ExportOptions,
    private readonly directory: ExportDirectory,
  ) {
    this.format = options.format ?? "parquet";
    this.query = new QueryRun(options);
    this.hints = new Hints(options, (text) => this.notes.add(text));
  }

  async survey(inputs: readonly Input[]): Promise<void> {
    if (this.format !== "parquet" || !this.options.schemaSet) return;
    const sources = inputs.map(
      ({ target, location }) =>
        () =>
          openSource(this.context, target, location),
    );
    this.columns = await surveyColumns(sources, this.options);
  }

  /** A partition that cannot be read is a problem. A failure to write ends the export. */
  async take(stem: string, { target, location }: Input): Promise<void> {
    if (this.query.isDone && this.partitions.length > 0) return;
    let files: ExportFiles | undefined;
    try {
      const source = await openSource(this.context, target, location);
      files = this.directory.filesFor(stem, this.format, source.segments[0]?.info.mode ?? 0o644);
      const { topic = null, partition = null } = location.name ?? {};
      const rows = await this.openRows(files, { topic, partition });
      const records = await this.write(source, rows);
      const written = { files: files.commit(), records, sizeBytes: files.sizeBytes, rawRecords: rows.rawRecords };
      this.partitions.push({ directory: location.directory, topic, partition, ...written });
    } catch (error) {
      files?.discard();
      if (!(error instanceof KsegError) || error.file === undefined || this.directory.holds(error.file)) throw error;
      this.problems.add(error);
    }
  }

  private async openRows(files: ExportFiles, name: Pick<ExportedPartition, "topic" | "partition">): Promise<RowWriter> {
    if (this.format === "csv") return new CsvRows(files, name);
    const { ParquetRows } = await import("./parquet.js");
    return new ParquetRows(this.context, files, name, this.columns.get(name.topic) ?? {}, this.options.parquetLimits);
  }

  private async write(source: QuerySource, rows: RowWriter): Promise<number> {
    const contentsOf = perFile((place) => new ContentReader(place, { showSecrets: this.options.showSecrets }));
    const payloads = new PayloadReader(this.options.schemaSet, source.log.name?.topic ?? null);
    let records = 0;
    const visitor: ReportingVisitor = {
      problem: (problem) => this.problems.add(problem),
      remark: (text) => this.notes.add(text),
      record: (_, record, marks, place) => {
        // A row has no mark to say that it may be wrong. The walk reports the batch.
        if (marks & MARK["bad-crc"]) return;
        if (contentsOf(place).isSecret(record, marks)) return void this.secretRecords++;
        const [key, value] = [payloads.key(record), payloads.value(record)];
        rows.add(
          record,
          key && "value" in key ? key.value : undefined,
          value && "value" in value ? value.value : undefined,
        );
        records++;
        if (marks & UNSEEN) this.unseenRecords++;
        return problemIn(key, value);
      },
    };
    await this.hints.beforeRecords(source);
    source.log.startPhase("exporting", source.segments);
    try {
      for await (const _ of this.query.over(source, visitor)) await rows.drain?.();
      await rows.finish();
    } finally {
      rows.cancel?.();
    }
    if (this.query.count === 0) await this.hints.afterNoMatch(source);
    if (rows.firstLostTimestamp !== undefined)
      this.problems.add(lostTimestamp(source.log.directory, rows.firstLostTimestamp));
    return records;
  }

  finish(): ExportResult {
    this.directory.finish();
    if (this.query.count === 0) this.hints.finish();
    const { format, partitions, problems, unseenRecords, secretRecords } = this;
    const rawRecords = partitions.reduce((sum, partition) => sum + partition.rawRecords, 0);
    const counted = (count: number, note: (records: string) => string) =>
      count > 0 ? note(plural(count, "record")) : [];
    const notes = [
      counted(
        unseenRecords,
        (records) =>
          `The files include ${records} from transactions that are aborted or undecided, or from below the log start. ` +
          'To leave such records out, give `isolation: "read_committed"`.',
      ),
      counted(
        secretRecords,
        (records) => `Left out: ${records} with a password or key. To include them, give \`showSecrets\`.`,
      ),
      counted(
        rawRecords,
        (records) => `The typed columns cannot hold ${records} exactly. The bytes are in key_raw and value_raw.`,
      ),
    ];
    return { format, partitions, notes: [...this.notes, ...notes.flat()], problems: problems.list };
  }
}

const lostTimestamp = (file: string, offset: number): KsegError =>
  refusal({
    code: "limit-exceeded",
    file,
    problem: `timestamps that are too large for readers of Parquet were written as null, the first at offset ${offset}`,
    remedy: 'to keep them as numbers, give `format: "csv"`',
  });
