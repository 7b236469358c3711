/** Takes `dump` through its paths. What cannot be read is reported, and the rest is still shown. */

import { join } from "node:path";
import { KsegError } from "../../base/errors.js";
import { formatTime } from "../../base/human.js";
import { toJson } from "../../base/json.js";
import { isOutputFailure } from "../../base/output.js";
import { printable } from "../../base/shell.js";
import { locateTarget, type PartitionSelection, selectPartitions, type Target } from "../../cluster/locate.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { fileKindOf, parseOffsetFileName } from "../../codec/files/names.js";
import { readSideFile, type SideFileKind } from "../../inspect/dump/side-files.js";
import { type Query, QueryRun } from "../../inspect/query/query.js";
import { isMetadataLog } from "../../inspect/query/secrecy.js";
import { isLogFile, openSource, type QuerySource } from "../../inspect/query/source.js";
import type { QueryVisitor } from "../../inspect/query/walk.js";
import { Context } from "../../io/context.js";
import { hasErrorCode } from "../../io/disk.js";
import { labelOf } from "../../log/location.js";
import { EXIT, exitCodeOf } from "../exit-codes.js";
import type { Terminal } from "../terminal.js";
import { FormatPrinter } from "./format-printer.js";
import { JsonPrinter } from "./json-printer.js";
import type { Printer, RecordPrinter } from "./printer.js";
import type { Place, PrintSettings } from "./settings.js";
import { TextPrinter } from "./text-printer.js";

export interface DumpRequest {
  readonly selection: PartitionSelection;
  readonly query: Query;
  readonly settings: PrintSettings;
  readonly showsRecords: boolean;
  readonly showsAllFiles: boolean;
}

export class Dump {
  protected readonly context: Context;
  private readonly run: QueryRun;
  private readonly reported = new Set<string>();

  constructor(
    protected readonly terminal: Terminal,
    protected readonly request: DumpRequest,
  ) {
    this.context = new Context(terminal.libraryOptions);
    this.run = new QueryRun(this.context, request.query);
  }

  async paths(paths: readonly string[]): Promise<void> {
    for (const path of paths) await this.attempt(() => this.target(locateTarget(this.context.disk, path)));
  }

  protected async target(target: Target): Promise<void> {
    if (target.kind === "file" && !isLogFile(target))
      return this.sideFile(target.path, target.fileKind as SideFileKind);
    const locations = selectPartitions(this.context.disk, target, this.request.selection);
    if (target.kind === "log-directory") await this.otherFiles(target.path);
    for (const location of locations) {
      await this.attempt(async () => {
        const isInLogDirectory = location.logDirectory !== undefined;
        await this.log(await openSource(this.context, target, location), isInLogDirectory);
        if (target.kind !== "file") await this.otherFiles(location.directory);
      });
    }
  }

  /** Under `--all-files`: the live files of a directory, other than its segments' logs. */
  private async otherFiles(directory: string): Promise<void> {
    if (!this.request.showsAllFiles) return;
    const { disk } = this.context;
    for (const name of disk.list(directory).sort()) {
      const kind = fileKindOf(name);
      if (!kind || kind === "log" || name.startsWith("._") || parseOffsetFileName(name)?.leftover) continue;
      await this.attempt(() => this.target(locateTarget(disk, join(directory, name))));
    }
  }

  protected async log(source: QuerySource, isInLogDirectory: boolean): Promise<void> {
    const { out } = this.terminal;
    const { settings, showsRecords } = this.request;
    const { topic = null, partition = null } = source.partition.name ?? {};
    const label = labelOf(source.partition);
    const isMetadata = isMetadataLog(source.partition, source.segments[0]?.path ?? "");
    let place: Place;
    // Made at a segment's first match, so that one with nothing to show gets no heading.
    let recordPrinter: RecordPrinter | undefined;
    let batchPrinter: Printer | undefined;
    const visitor: QueryVisitor = {
      problem: (problem) => this.report(problem),
      heldBack: (offset) => this.terminal.remark(`${label}: an open transaction holds back offsets from ${offset} on`),
      seemsPastTime: (offset) => {
        if (this.request.query.toOffset !== undefined) return;
        const advice = `times need not rise, so the rest is read too, unless you add --to-offset ${offset}`;
        this.terminal.remark(`${label}: from offset ${offset} on, records seem to be later than --to-time; ${advice}`);
      },
      segment({ path }) {
        place = { topic, partition, label, file: path, isMetadataLog: isMetadata, isInLogDirectory };
        recordPrinter = batchPrinter = undefined;
      },
    };
    if (showsRecords) {
      visitor.record = (batch, record, marks) => {
        recordPrinter ??= settings.format
          ? new FormatPrinter(out, place, settings, settings.format)
          : this.begin(place);
        this.showRecord(recordPrinter, place, batch, record, marks);
        out.flushIfFull();
      };
    } else {
      visitor.batch = (batch, marks) => {
        batchPrinter ??= this.begin(place);
        batchPrinter.batch(batch, marks);
        out.flushIfFull();
      };
    }
    // A rare match should not wait for the buffer to fill.
    for await (const _ of this.run.over(source, visitor)) out.flush();
  }

  protected showRecord(
    printer: RecordPrinter,
    _place: Place,
    batch: BatchView,
    record: RecordCursor,
    marks: number,
  ): void {
    printer.record(batch, record, marks);
  }

  private begin(place: Place): Printer {
    const { out, style } = this.terminal;
    const { settings } = this.request;
    this.heading(place.file);
    return settings.json ? new JsonPrinter(out, place, settings) : new TextPrinter(out, place, settings, style);
  }

  private async sideFile(file: string, kind: SideFileKind): Promise<void> {
    const { out, style } = this.terminal;
    const { entries, problem } = await readSideFile(this.context, file, kind);
    const pair = ([name, value]: [string, unknown]) =>
      name === "timestamp" && typeof value === "bigint"
        ? `${style.faint("time=")}${formatTime(value)} (${value})`
        : `${style.faint(`${name}=`)}${toJson(value)}`;
    this.heading(file);
    for (const entry of entries) {
      out.line(
        this.request.settings.json ? toJson({ file, kind, ...entry }) : Object.entries(entry).map(pair).join(" "),
      );
    }
    if (problem) this.report(problem);
  }

  private heading(file: string): void {
    if (!this.request.settings.json) this.terminal.out.line(this.terminal.style.strong(`# ${printable(file)}`));
  }

  private async attempt(work: () => Promise<void>): Promise<void> {
    if (this.run.isDone) return;
    try {
      await work();
    } catch (error) {
      if (!(error instanceof KsegError) || isOutputFailure(error)) throw error;
      this.report(error);
    }
  }

  private report(problem: KsegError): void {
    this.terminal.raiseExitCode(hasErrorCode(problem, "damaged", "not-found") ? EXIT.found : exitCodeOf(problem));
    // Every partition of a log directory meets the same garbled checkpoint.
    if (problem.position === undefined) {
      if (this.reported.has(problem.message)) return;
      this.reported.add(problem.message);
    }
    this.terminal.error(problem);
  }
}
