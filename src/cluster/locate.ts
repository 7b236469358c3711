/** Tells what a path given by the user is, and which partitions it stands for. */

import { basename, dirname, join, resolve } from "node:path";
import { type KsegError, usageError } from "../base/errors.js";
import type { PartitionName } from "../codec/files/names.js";
import {
  type FileKind,
  fileKindOf,
  LEADER_EPOCH_FILE,
  PARTITION_METADATA_FILE,
  parseOffsetFileName,
  parsePartitionName,
} from "../codec/files/names.js";
import type { Context } from "../io/context.js";
import type { Disk } from "../io/disk.js";
import type { PartitionLocation } from "../log/location.js";
import { Log } from "../log/log.js";
import { LogDirectory } from "../log/log-directory.js";

export type Target =
  | { readonly kind: "file"; readonly path: string; readonly fileKind: FileKind; readonly location: PartitionLocation }
  | { readonly kind: "partition"; readonly path: string; readonly location: PartitionLocation }
  | ({ readonly kind: "log-directory" } & PartitionParent);

export interface PartitionParent {
  readonly path: string;
  /** Absent for a plain folder of partitions, each of which stands on its own. */
  readonly logDirectory?: LogDirectory;
}

/** Chooses among the partitions of a log directory. By default all are taken, and by an empty list none. */
export interface PartitionSelection {
  /** Topic names, in which `*` and `?` are wildcards. Any one has to match. */
  readonly topics?: readonly string[];
  readonly partitions?: readonly number[];
}

export const locateTarget = (disk: Disk, path: string): Target => locateTargets(disk, path)[0];

/** Any mix of paths, each taken once under whatever names it is given. Those in one log directory share its `LogDirectory`. */
export function locateTargets(disk: Disk, paths: string | readonly string[]): Target[] {
  const locator = new Locator(disk);
  const targets = new Map<string, Target>();
  for (const path of [paths].flat()) {
    const target = locator.locate(path);
    const realPath = disk.realPath(path);
    // Of two names for a linked partition, only one may lead to its checkpoints and its lock.
    const earlier = targets.get(realPath);
    if (!earlier || (!logDirectoryOf(earlier) && logDirectoryOf(target))) targets.set(realPath, target);
  }
  if (targets.size === 0) throw usageError({ code: "not-kafka-data", problem: "no path was given" });
  return [...targets.values()];
}

/** For a command that has no use for a file without records. */
export function locateLogs(disk: Disk, paths: string | readonly string[]): Target[] {
  const targets = locateTargets(disk, paths);
  const other = targets.find(
    (one) => one.kind === "file" && one.fileKind !== "log" && one.fileKind !== "kraft-snapshot",
  );
  if (!other) return targets;
  throw notKafkaData(other.path, "this file holds no records", "name a .log file, a partition or a log directory");
}

/** One of the target's partitions, or the file that it names, standing in for one. */
export const openTargetLog = (
  context: Context,
  target: Target,
  location: PartitionLocation,
  options?: { isLazy: boolean },
): Promise<Log> =>
  target.kind === "file" ? Log.ofFile(context, target.path, location) : Log.open(context, location, options);

export const logDirectoryOf = (target: Target): LogDirectory | undefined =>
  (target.kind === "log-directory" ? target : target.location).logDirectory;

class Locator {
  private readonly logDirectories = new Map<string, LogDirectory>();

  constructor(private readonly disk: Disk) {}

  locate(path: string): Target {
    const info = this.disk.stat(path);
    if (!info) throw notKafkaData(path, "there is no such file or directory", "check the path");
    if (info.kind === "directory") return this.locateDirectory(path);
    if (info.kind !== "file")
      throw notKafkaData(path, "this is not a regular file", "save its contents to a file first");
    const fileKind = fileKindOf(basename(path));
    if (!fileKind) {
      const remedy = "if it is a renamed segment or index, restore its file extension, such as .log or .index";
      throw notKafkaData(path, "Kafka keeps no file with a name like this", remedy);
    }
    return { kind: "file", path, fileKind, location: this.locationOf(dirname(path)) };
  }

  private locateDirectory(path: string): Target {
    const { disk } = this;
    if (LogDirectory.isAt(disk, path)) return { kind: "log-directory", path, logDirectory: this.logDirectoryAt(path) };
    const location = this.locationOf(path);
    const partition = { kind: "partition", path: location.directory, location } as const;
    if (location.name && location.logDirectory) return partition;
    const names = disk.list(path);
    if (names.some(isPartitionFile)) return partition;
    if (holdsPartitions(disk, path)) return { kind: "log-directory", path };

    const inner = names.sort().find((name) => fileKindOf(name) || looksLikeKafkaDirectory(disk, join(path, name)));
    throw notKafkaData(
      path,
      "this is not a partition, and holds none",
      inner ? `did you mean ${join(path, inner)}?` : "name an entry of the broker's log.dirs, or a partition in one",
    );
  }

  /** A partition may be a link out of its log directory, or be reached by a link into it, so each of its paths is tried. */
  private locationOf(given: string): PartitionLocation {
    const { disk } = this;
    const realPath = disk.realPath(given);
    // Only the shell remembers the link that led to the working directory.
    const pathInShell = resolve(process.env.PWD ?? "", given);
    const isThroughLink =
      pathInShell !== resolve(given) && disk.stat(pathInShell) && disk.realPath(pathInShell) === realPath;
    const directory = isThroughLink ? pathInShell : given;
    const paths = [resolve(directory), realPath];
    const inside = paths.find((path) => LogDirectory.isAt(disk, dirname(path)));
    if (inside === undefined) {
      return { directory, name: parsePartitionName(basename(paths[0])) ?? parsePartitionName(basename(paths[1])) };
    }
    const parent = resolve(dirname(directory)) === dirname(inside) ? dirname(directory) : dirname(inside);
    return { directory, name: parsePartitionName(basename(inside)), logDirectory: this.logDirectoryAt(parent) };
  }

  /** Two objects for one directory would overwrite each other's checkpoint lines. */
  private logDirectoryAt(path: string): LogDirectory {
    const realPath = this.disk.realPath(path);
    const logDirectory = this.logDirectories.get(realPath) ?? new LogDirectory(this.disk, path);
    this.logDirectories.set(realPath, logDirectory);
    return logDirectory;
  }
}

const isPartitionFile = (name: string) =>
  name === LEADER_EPOCH_FILE || name === PARTITION_METADATA_FILE || (parseOffsetFileName(name) && fileKindOf(name));

export const holdsPartitions = (disk: Disk, path: string): boolean =>
  disk.stat(path)?.kind === "directory" && listPartitions(disk, { path }).length > 0;

function looksLikeKafkaDirectory(disk: Disk, path: string): boolean {
  try {
    return disk.stat(path)?.kind === "directory" && (LogDirectory.isAt(disk, path) || holdsPartitions(disk, path));
  } catch {
    return false;
  }
}

const notKafkaData = (file: string, problem: string, remedy: string): KsegError =>
  usageError({ code: "not-kafka-data", file, problem, remedy });

type NamedLocation = PartitionLocation & { readonly name: PartitionName };

/** All partitions in a log directory or a plain folder, by topic and number. */
export function listPartitions(disk: Disk, parent: PartitionParent): NamedLocation[] {
  const locations = disk.list(parent.path).flatMap((entry): NamedLocation[] => {
    const name = parsePartitionName(entry);
    const directory = join(parent.path, entry);
    if (!name || disk.stat(directory)?.kind !== "directory") return [];
    if (parent.logDirectory) return [{ directory, name, logDirectory: parent.logDirectory }];
    // In a plain folder the name proves nothing: `kafka-1` may be a log directory, or anything else.
    if (!disk.list(directory).some(isPartitionFile)) return [];
    const home = dirname(disk.realPath(directory));
    if (!LogDirectory.isAt(disk, home)) return [{ directory, name }];
    throw notKafkaData(
      directory,
      `this is a link into the log directory ${home}`,
      "name the link itself, not its folder",
    );
  });
  const compare = (a: string, b: string) => Number(a > b) - Number(a < b);
  return locations.sort(
    (a, b) =>
      compare(a.name.topic, b.name.topic) || a.name.partition - b.name.partition || compare(a.directory, b.directory),
  );
}

export const selectPartitions = (disk: Disk, target: Target, selection: PartitionSelection = {}): PartitionLocation[] =>
  selectInAll(disk, [target], selection)[0]?.[1] ?? [];

/**
 * The partitions that a selection takes from each target. One that several targets reach goes to the target that names it,
 * and a file gives way to its partition. A selection that matches nothing is an error, since it is most likely mistyped.
 */
export function selectInAll(disk: Disk, targets: readonly Target[], { topics, partitions }: PartitionSelection) {
  if (topics?.length === 0 || partitions?.length === 0) return [];
  const isSelected = selector({ topics, partitions });
  const all = targets.map((target) =>
    target.kind === "log-directory" ? listPartitions(disk, target) : [target.location],
  );
  const chosen = all.map((locations: PartitionLocation[]) => locations.filter(isSelected));
  const hasSelection = topics !== undefined || partitions !== undefined;
  if (hasSelection && chosen.flat().length === 0) throw nothingSelected(targets[0].path, all.flat());

  const taken = new Set<string>();
  // A name that leads to a log directory comes before one that does not.
  const rank = (target: Target) =>
    target.kind === "file" ? 4 : (logDirectoryOf(target) ? 0 : 2) + (target.kind === "partition" ? 0 : 1);
  const slots = [...targets.keys()].sort((a, b) => rank(targets[a]) - rank(targets[b]));
  for (const slot of targets.length > 1 ? slots : []) {
    const target = targets[slot];
    // Its partition does not cover a renamed or leftover file.
    if (target.kind === "file" && !/^\d{20}\.[a-z]+$/.test(basename(target.path))) continue;
    chosen[slot] = chosen[slot].filter(({ directory }) => {
      const realPath = disk.realPath(directory);
      return !taken.has(realPath) && (target.kind === "file" || taken.add(realPath));
    });
  }
  return targets.flatMap((target, slot): [Target, PartitionLocation[]][] =>
    chosen[slot].length > 0 || (target.kind === "log-directory" && !hasSelection) ? [[target, chosen[slot]]] : [],
  );
}

/** The same as one list. */
export const selectEach = (disk: Disk, targets: readonly Target[], selection: PartitionSelection) =>
  selectInAll(disk, targets, selection).flatMap(([target, all]) => all.map((location) => ({ target, location })));

/** The selection as a predicate. */
export function selector({ topics, partitions }: PartitionSelection): (location: { name?: PartitionName }) => boolean {
  const patterns = topics?.map(globPattern);
  return ({ name }) =>
    (!patterns || patterns.some((pattern) => name && pattern.test(name.topic))) &&
    (!partitions || partitions.some((partition) => partition === name?.partition));
}

function nothingSelected(file: string, all: readonly PartitionLocation[]): KsegError {
  const known = [...new Set(all.flatMap(({ name }) => (name ? [name.topic] : [])))];
  return usageError({
    code: "nothing-selected",
    file,
    problem: "no partition here matches `topics` and `partitions`",
    remedy:
      known.length > 0
        ? `its topics are ${known.slice(0, 12).join(", ")}${known.length > 12 ? ", ..." : ""}`
        : "leave them out",
  });
}

export function globPattern(glob: string): RegExp {
  const literal = glob.replace(/[.+^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`^${literal.replace(/\*+/g, ".*").replaceAll("?", ".")}$`);
}

export const partitionsOfTopic = ({ disk }: Context, parent: PartitionParent, topic: string): PartitionLocation[] =>
  listPartitions(disk, parent).filter(({ name }) => name.topic === topic && name.state === "live");
