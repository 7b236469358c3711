/** Searches every file that could hold a record, and says what was covered. Nothing here changes a file. */

import { hostname } from "node:os";
import { basename, join, resolve } from "node:path";
import { type ErrorFields, refusal } from "../../base/errors.js";
import { locateLogs, type PartitionSelection, selectEach, type Target } from "../../cluster/locate.js";
import { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import { tieringOf } from "../../cluster/tiering.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import { fileKindOf, LOCK_FILE, parsePartitionName, REMOTE_INDEX_CACHE } from "../../codec/files/names.js";
import type { HeaderFilter } from "../../inspect/query/filter.js";
import type { SchemaOptions } from "../../inspect/schemas/load.js";
import { type CommonOptions, Context } from "../../io/context.js";
import { diskError } from "../../io/disk.js";
import { Problems } from "../../log/damage.js";
import type { PartitionLocation } from "../../log/location.js";
import { Log } from "../../log/log.js";
import { openLoneSegment } from "../../log/segment.js";
import { batchesIn } from "../../log/walk.js";
import { MANIFEST_FILE } from "../engine/backup/manifest.js";
import { findCopies } from "./copies.js";
import { sortPaths } from "./places.js";
import {
  type EraseFilters,
  loadSelectors,
  MAX_LISTED,
  type OffsetRange,
  rangesOf,
  type Selector,
  type SelectorOf,
  UNDECODABLE_REMEDY,
} from "./selector.js";

/** The options of `checkErasure`. The filters are those of `erase`. */
export interface CheckErasureOptions extends CommonOptions, PartitionSelection, SettingsOptions, EraseFilters {
  /** The time to put in the report, in epoch milliseconds. By default the real one. */
  readonly now?: bigint;
}

export interface SearchedFile {
  /** Relative to the place's directory. */
  readonly name: string;
  readonly sizeBytes: number;
  readonly records: number;
  readonly matches: number;
  /** Of the matches: the first 1,000 runs. */
  readonly offsets: readonly OffsetRange[];
  /** Of the records whose fields `where` could not read: the first 1,000 runs. */
  readonly undecodableOffsets: readonly OffsetRange[];
  /** False if a part of it could not be read. */
  readonly isComplete: boolean;
}

export interface SearchedPlace {
  /** An absolute path. */
  readonly directory: string;
  /** `future`, `delete` and `stray` are the folders that a broker names so. `other` is whatever else lies among partitions. */
  readonly kind: "partition" | "future" | "delete" | "stray" | "backup" | "other";
  readonly topic: string | null;
  readonly partition: number | null;
  readonly nodeId: number | null;
  /** All but the indexes, snapshots and other files that hold no records. */
  readonly files: readonly SearchedFile[];
}

/** What a search for erased records covered, and what it found. */
export interface ErasureCheck {
  /** True only if nothing matched and nothing was unreadable. */
  readonly isClean: boolean;
  readonly now: bigint;
  readonly host: string;
  readonly searchedFor: PartitionSelection &
    SchemaOptions & {
      readonly where?: readonly string[];
      readonly offsets?: readonly OffsetRange[];
      /** The first 1,000 of `keyCount`. */
      readonly keys?: readonly (Uint8Array | string)[];
      readonly keyCount?: number;
      readonly headers?: readonly HeaderFilter[];
    };
  readonly matches: number;
  /** The paths in `where` that no record has. If one is misspelt, the check proves nothing. */
  readonly absentFields: readonly string[];
  readonly places: readonly SearchedPlace[];
  /** What could not be read, and so may hold matches: the first 100 of `unreadableCount`. */
  readonly unreadable: readonly ErrorFields[];
  readonly unreadableCount: number;
  /** What the search does not cover. */
  readonly notes: readonly string[];
}

const NOT_COVERED =
  "Only the places that are listed were searched. Other replicas, other backups and disk blocks that were freed are not covered.";

export async function checkErasure(
  path: string | readonly string[],
  options: CheckErasureOptions,
): Promise<ErasureCheck> {
  const context = new Context(options);
  const search = new Search(context, await loadSelectors(context, options));
  const { disk } = context;
  const { backups, roots, others } = sortPaths(disk, path, options);
  const isOnlyBackups = backups.length > 0 && others.length === 0;
  const targets = isOnlyBackups ? [] : locateLogs(disk, [...others, ...findCopies(context, others, options)]);
  const selected = isOnlyBackups ? [] : selectEach(disk, targets, options);
  const nodeOf = await Node.openAll(context, targets, options);

  for (const { target, location } of context.across("searching", selected))
    await search.partition(target, location, nodeOf(target));
  // A renamed copy does not say which topic it is of, so `topics` cannot rule it out.
  for (const target of targets)
    if (target.kind !== "log-directory" && !target.location.name && !selected.some((it) => it.target === target))
      await search.partition(target, target.location, nodeOf(target));
  for (const location of context.across("searching backups", backups)) await search.place("backup", location);
  for (const target of targets)
    if (target.kind === "log-directory") await search.otherEntries(target.path, nodeOf(target));
  for (const root of roots) await search.otherEntries(root);
  for (const node of new Set(targets.map(nodeOf))) search.noteGapsOf(node);

  const { places, problems, notes } = search;
  const matches = places.flatMap(({ files }) => files).reduce((sum, file) => sum + file.matches, 0);
  const { topics, partitions, offsets, keys, headers, where, schemas, keySchema, valueSchema } = options;
  return {
    isClean: matches === 0 && problems.count === 0,
    now: options.now ?? BigInt(Date.now()),
    host: hostname(),
    searchedFor: {
      ...{ topics, partitions, offsets: offsets && rangesOf(offsets), headers },
      ...{ keys: keys?.slice(0, MAX_LISTED), keyCount: keys?.length, where, schemas, keySchema, valueSchema },
    },
    matches,
    absentFields: search.absentFields ?? [],
    places,
    unreadable: problems.list,
    unreadableCount: problems.count,
    notes: [...notes, NOT_COVERED],
  };
}

/** A file of any other name, such as `00000000000000000000.log.bak`, is read as a log. If it is none, it is unreadable. */
function holdsNoRecords(name: string): boolean {
  const kind = fileKindOf(name);
  if (kind !== undefined) return kind !== "log";
  return name === LOCK_FILE || name.startsWith(MANIFEST_FILE) || name.endsWith(".tierstate");
}

class Search {
  readonly places: SearchedPlace[] = [];
  readonly problems = new Problems();
  readonly notes = new Set<string>();
  absentFields: string[] | undefined;
  /** Real paths, since links can lead to one place twice, or in a circle. */
  private readonly visited = new Set<string>();

  constructor(
    private readonly context: Context,
    private readonly selectorOf: SelectorOf,
  ) {}

  async partition(target: Target, location: PartitionLocation, node: Node): Promise<void> {
    const state = location.name?.state ?? "live";
    const names = target.kind === "file" ? [basename(target.path)] : undefined;
    await this.place(state === "live" ? "partition" : state, location, node, names);
    await this.attempt(async () => {
      const tiering = names ? undefined : tieringOf(await Log.open(this.context, location), node);
      if (!tiering) return;
      throw refusal({
        code: "tiered",
        file: location.directory,
        problem: `older records ${tiering.isCertain ? "are" : "may be"} in tiered storage (${tiering.reason}), which kseg cannot read`,
        remedy: "search the remote segments too",
      });
    });
  }

  /** What lies in a log directory or a backup and is no partition, such as a folder that someone renamed to `orders-0.old`. */
  async otherEntries(directory: string, node?: Node): Promise<void> {
    const isKnown = (name: string) => parsePartitionName(name) || holdsNoRecords(name) || name === REMOTE_INDEX_CACHE;
    const { disk } = this.context;
    const isSearched = (path: string) => disk.stat(path) !== undefined && this.visited.has(disk.realPath(path));
    const all = disk.list(directory).filter((name) => !isKnown(name) && !isSearched(join(directory, name)));
    // Only root can read it, on nearly every disk.
    const names = all.filter((name) => name !== "lost+found");
    if (names.length < all.length) this.notes.add(`${resolve(directory, "lost+found")} was not searched.`);
    if (names.length > 0) await this.place("other", { directory }, node, names);
  }

  noteGapsOf({ directories, isComplete, isRunning }: Node): void {
    for (const { path, names } of directories) {
      if (names.length > 0) continue;
      const problem = "the broker's settings name this log directory, but it is missing, empty or unreadable";
      this.problems.add(refusal({ code: "not-found", file: path, problem, remedy: "mount its disk, and check again" }));
    }
    if (directories.length > 0 && !isComplete)
      this.notes.add("The broker may have other log directories. To cover them all, give `brokerConfig`.");
    if (isRunning) this.notes.add("The broker is running, so it may have written or moved records during the search.");
  }

  async place(kind: SearchedPlace["kind"], location: PartitionLocation, node?: Node, names?: string[]): Promise<void> {
    const directory = resolve(location.directory);
    const { topic = null, partition = null } = location.name ?? {};
    const files: SearchedFile[] = [];
    const visit = (name: string) =>
      this.attempt(async () => {
        const { disk } = this.context;
        const path = join(directory, name);
        const info = disk.stat(path);
        if (!info) throw diskError("ENOENT", "read", path);
        if (this.visited.has(disk.realPath(path))) return;
        this.visited.add(disk.realPath(path));
        if (info.kind === "directory") for (const inner of disk.list(path).sort()) await visit(join(name, inner));
        else if (info.kind === "file" && !holdsNoRecords(basename(name)))
          files.push(await this.file(path, name, info.size, this.selectorOf(location)));
      });
    for (const name of names?.sort() ?? [""]) await visit(name);
    this.places.push({ directory, kind, topic, partition, nodeId: node?.id ?? null, files });
  }

  private async file(path: string, name: string, sizeBytes: number, selector: Selector): Promise<SearchedFile> {
    const { context, problems } = this;
    const cursor = new RecordCursor(context.limits);
    const problemsBefore = problems.count;
    let records = 0;
    context.startPhase(`${name}: searching`, sizeBytes);
    await this.attempt(async () => {
      const log = await openLoneSegment(context, path);
      await batchesIn(context, log, problems, { ignoresOrder: true }).each((batch) => {
        if (!batch.isControl) for (cursor.open(batch); cursor.next(); records++) selector.takes(cursor);
      });
    });
    const problem = selector.describeUndecodable();
    if (problem) problems.add(refusal({ code: "undecodable", file: path, problem, remedy: UNDECODABLE_REMEDY }));
    const absent = selector.absentFields;
    if (absent) this.absentFields = absent.filter((field) => this.absentFields?.includes(field) ?? true);
    const { count: matches, runs: offsets } = selector.matched;
    return {
      name,
      sizeBytes,
      records,
      matches,
      offsets,
      undecodableOffsets: selector.undecodable.runs,
      isComplete: problems.count === problemsBefore,
    };
  }

  private async attempt(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.problems.add(error);
    }
  }
}
