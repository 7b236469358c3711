/** Takes `dump` through its paths. What cannot be read is reported, and the rest is still shown. */

import { join } from "node:path";
import { formatTime } from "../../base/human.js";
import { toJson } from "../../base/json.js";
import { printable } from "../../base/shell.js";
import { locateTarget, type PartitionSelection, selectPartitions } from "../../cluster/locate.js";
import { fileKindOf, parseOffsetFileName } from "../../codec/files/names.js";
import { type CommonOptions, Context, type KeyMemoryOptions, withinMemory } from "../../io/context.js";
import { type Query, QueryRun } from "../query/query.js";
import { openSource, type Place, type QuerySource } from "../query/source.js";
import { loadSchemas, type SchemaOptions } from "../schemas/load.js";
import { parseFormat } from "./format-printer.js";
import { Hints } from "./hints.js";
import { type LineSettings, printingVisitor, printMatches } from "./lines.js";
import { isPlain, NO_COLORS, type PrintSettings, perFile, plainSettingsOf } from "./printer.js";
import { type DumpDestination, Reporter, type ReportOptions } from "./reporter.js";
import { readEntries, type SideFileKind } from "./side-files.js";

/** The options of `dump`. Those that only records can answer, such as `keys`, `latest` or `format`, imply `records`. */
export interface DumpOptions
  extends Query,
    SchemaOptions,
    PartitionSelection,
    PrintSettings,
    ReportOptions,
    CommonOptions,
    KeyMemoryOptions {
  /** The bytes of one segment, such as `process.stdin`. The path `-` then stands for it. They are kept in `scratch` meanwhile. */
  readonly input?: AsyncIterable<Uint8Array>;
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
  "where",
  "schemaSet",
  "isolation",
  "latest",
  "format",
  "decode",
  "encoding",
] as const;

export async function dump(
  paths: readonly string[],
  destination: DumpDestination,
  options: DumpOptions,
): Promise<void> {
  const schemaSet = await loadSchemas(new Context(options), options);
  await new Dump(destination, { ...options, schemaSet }).paths(paths);
}

class Dump {
  private readonly context: Context;
  private readonly run: QueryRun;
  private readonly out: Reporter;
  private readonly settings: LineSettings;
  private readonly hints: Hints;

  constructor(
    destination: DumpDestination,
    private readonly options: DumpOptions,
  ) {
    this.context = new Context(options.latest ? withinMemory(options) : options);
    this.run = new QueryRun(options);
    this.out = new Reporter(options, destination);
    this.hints = new Hints(options, this.out.remark);
    this.settings = {
      ...plainSettingsOf(options),
      showsRecords: RECORD_OPTIONS.some((name) => (options[name] ?? false) !== false),
      format: options.format === undefined ? undefined : parseFormat(options.format),
      isTerminal: this.out.isTerminal,
    };
  }

  async paths(paths: readonly string[]): Promise<void> {
    const { input } = this.options;
    for (const path of paths) await (input && path === "-" ? this.piped(input) : this.path(path));
    if (this.run.count === 0) this.hints.finish();
  }

  private piped(input: NonNullable<DumpOptions["input"]>): Promise<void> {
    return this.attempt(async () => {
      const { withPipedLog } = await import("./piped.js");
      await withPipedLog(input, this.options, (log) => {
        // As when the command before the pipe has failed.
        if (log.segments[0].info.size === 0) this.out.remark("standard input was empty");
        return this.log({ log, segments: log.segments });
      });
    });
  }

  private path(path: string): Promise<void> {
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
    const { options, settings, out } = this;
    // At a file's first match, so that one with nothing to show gets no heading.
    const begin = perFile((place) => settings.format || this.heading(place.file));
    const visitor = {
      ...printingVisitor({ ...settings, colors: options.colors }, out, begin),
      problem: out.problem,
      remark: out.remark,
    };
    const take = (bytes: Buffer, place: Place) => {
      begin(place);
      out.write(bytes);
    };
    // Colours are functions, which no other thread can be given. A terminal is slower than one thread in any case.
    const sharing = isPlain(options.colors) ? { task: printMatches, settings, take } : undefined;
    if (settings.showsRecords) await this.hints.beforeRecords(source);
    // A rare match should not wait for the buffer to fill.
    for await (const _ of this.run.over(source, visitor, sharing)) out.flush();
    if (this.run.count === 0) await this.hints.afterNoMatch(source);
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
