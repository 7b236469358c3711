/** Takes `dump` through its paths. What cannot be read is reported, and the rest is still shown. */

import { join } from "node:path";
import type { ByteBuilder } from "../../base/bytes.js";
import { formatTime } from "../../base/human.js";
import { toJson } from "../../base/json.js";
import { printable } from "../../base/shell.js";
import { locateTarget, type PartitionSelection, selectPartitions } from "../../cluster/locate.js";
import { fileKindOf, parseOffsetFileName } from "../../codec/files/names.js";
import { type CommonOptions, Context, type KeyMemoryOptions } from "../../io/context.js";
import { type Query, QueryRun, type ReportingVisitor } from "../query/query.js";
import { openSource, type Place, type QuerySource } from "../query/source.js";
import { type FormatPart, FormatPrinter, parseFormat } from "./format-printer.js";
import { JsonPrinter } from "./json-printer.js";
import { NO_COLORS, type Printer, type PrintSettings, perFile } from "./printer.js";
import { type DumpDestination, Reporter, type ReportOptions } from "./reporter.js";
import { readEntries, type SideFileKind } from "./side-files.js";
import { TextPrinter } from "./text-printer.js";

/** The options of `dump`. Those that only records can answer, such as `keys`, `latest` or `format`, imply `records`. */
export interface DumpOptions
  extends Query,
    PartitionSelection,
    PrintSettings,
    ReportOptions,
    CommonOptions,
    KeyMemoryOptions {
  /** Records in place of batches. */
  readonly records?: boolean;
  /** Of a directory, also the indexes, snapshots and checkpoints. */
  readonly allFiles?: boolean;
  /** Lays records out with kcat's tokens: `%t %p %o %T %k %K %s %S %R %h`. */
  readonly format?: string;
}

const RECORD_OPTIONS = [
  "records",
  "includeControl",
  "keys",
  "headers",
  "pattern",
  "isolation",
  "latest",
  "format",
  "decode",
  "encoding",
] as const;

export class Dump {
  private readonly context: Context;
  private readonly run: QueryRun;
  private readonly out: Reporter;
  private readonly format: readonly FormatPart[] | undefined;

  constructor(
    destination: DumpDestination,
    private readonly options: DumpOptions,
  ) {
    this.context = new Context(options);
    this.run = new QueryRun(options);
    this.out = new Reporter(options, destination);
    this.format = options.format === undefined ? undefined : parseFormat(options.format);
  }

  path(path: string): Promise<void> {
    return this.attempt(async () => {
      const target = locateTarget(this.context.disk, path);
      if (target.kind === "file" && target.fileKind !== "log" && target.fileKind !== "kraft-snapshot")
        return this.sideFile(path, target.fileKind);
      const locations = selectPartitions(this.context.disk, target, this.options);
      if (target.kind === "log-directory") await this.otherFiles(path);
      for (const location of locations) {
        await this.attempt(async () => {
          await this.log(await openSource(this.context, target, location));
          if (target.kind !== "file") await this.otherFiles(location.directory);
        });
      }
    });
  }

  /** Under `allFiles`: the live files of a directory, other than its segments' logs. */
  private async otherFiles(directory: string): Promise<void> {
    if (!this.options.allFiles) return;
    for (const name of this.context.disk.list(directory).sort()) {
      const kind = fileKindOf(name);
      if (!kind || kind === "log" || name.startsWith("._") || parseOffsetFileName(name)?.leftover) continue;
      await this.path(join(directory, name));
    }
  }

  private async log(source: QuerySource): Promise<void> {
    const { options, format, out } = this;
    const begin = (place: Place) => {
      this.heading(place.file);
      return printerFor(out, place, options);
    };
    const visitor: ReportingVisitor = { problem: out.problem, remark: out.remark };
    if (RECORD_OPTIONS.some((name) => (options[name] ?? false) !== false)) {
      const printerOf = perFile((place) => (format ? new FormatPrinter(out, place, options, format) : begin(place)));
      visitor.record = (batch, record, marks, place) => {
        printerOf(place).record(batch, record, marks);
        out.flushIfFull();
      };
    } else {
      const printerOf = perFile(begin);
      visitor.batch = (batch, marks, place) => {
        printerOf(place).batch(batch, marks);
        out.flushIfFull();
      };
    }
    // A rare match should not wait for the buffer to fill.
    for await (const _ of this.run.over(source, visitor)) out.flush();
  }

  private async sideFile(file: string, kind: SideFileKind): Promise<void> {
    const { json, colors: { faint } = NO_COLORS } = this.options;
    const { entries, problem } = await readEntries(this.context, file, kind);
    const pair = ([name, value]: [string, unknown]) =>
      name === "timestamp" && typeof value === "bigint"
        ? `${faint("time=")}${formatTime(value)} (${value})`
        : `${faint(`${name}=`)}${toJson(value)}`;
    this.heading(file);
    for (const entry of entries) {
      this.out.line(json ? toJson({ file, kind, ...entry }) : Object.entries(entry).map(pair).join(" "));
    }
    if (problem) throw problem;
  }

  private heading(file: string): void {
    const { json, colors = NO_COLORS } = this.options;
    if (!json) this.out.line(colors.strong(`# ${printable(file)}`));
  }

  private async attempt(work: () => Promise<void>): Promise<void> {
    if (!this.run.isDone) await this.out.attempt(work);
  }
}

export const printerFor = (out: ByteBuilder, place: Place, settings: PrintSettings): Printer =>
  new (settings.json ? JsonPrinter : TextPrinter)(out, place, settings);
