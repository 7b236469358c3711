/** Tells what a path given by the user is, and which partitions it stands for. */

import { basename, dirname, join, resolve } from "node:path";
import { type KsegError, usageError } from "../base/errors.js";
import {
  type FileKind,
  fileKindOf,
  LEADER_EPOCH_FILE,
  PARTITION_METADATA_FILE,
  parseOffsetFileName,
  parsePartitionName,
} from "../codec/files/names.js";
import { type Disk, hasErrorCode } from "../io/disk.js";
import type { PartitionLocation } from "../log/location.js";
import { LogDirectory } from "../log/log-directory.js";

export type Target =
  | { readonly kind: "file"; readonly path: string; readonly fileKind: FileKind; readonly location: PartitionLocation }
  | { readonly kind: "partition"; readonly path: string; readonly location: PartitionLocation }
  | { readonly kind: "log-directory"; readonly path: string; readonly logDirectory: LogDirectory };

/** Chooses among the partitions of a log directory. By default all are taken. */
export interface PartitionSelection {
  /** Topic names, in which `*` and `?` are wildcards. Any one has to match. */
  readonly topics?: readonly string[];
  readonly partitions?: readonly number[];
}

export function locateTarget(disk: Disk, path: string): Target {
  const info = disk.stat(path);
  if (!info) throw notKafkaData(path, "there is no such file or directory", "check the path");
  if (info.kind === "directory") return locateDirectory(disk, path);
  if (info.kind !== "file") throw notKafkaData(path, "this is not a regular file", "save its contents to a file first");
  const fileKind = fileKindOf(basename(path));
  if (!fileKind) {
    const remedy = "if it is a renamed segment or index, give it back its ending, such as .log or .index";
    throw notKafkaData(path, "Kafka keeps no file with a name like this", remedy);
  }
  return { kind: "file", path, fileKind, location: locationOf(disk, dirname(path)) };
}

/** For work that goes by whole disks: one path of any kind, or else log directories, each taken once. */
export function locateTargets(disk: Disk, paths: string | readonly string[]): Target[] {
  const located = [paths].flat().map((path) => locateTarget(disk, path));
  const targets = [...new Map(located.map((target) => [disk.realPath(target.path), target])).values()];
  if (targets.length === 0) throw usageError({ code: "not-kafka-data", problem: "no path was given" });
  const part = targets.length > 1 && targets.find(({ kind }) => kind !== "log-directory");
  if (!part) return targets;
  throw usageError({
    code: "needs-log-directory",
    file: part.path,
    problem: "several paths must all be log directories",
    remedy: "name the log directory, and choose in it with --topic and --partition",
  });
}

export const logDirectoryOf = (target: Target): LogDirectory | undefined =>
  (target.kind === "log-directory" ? target : target.location).logDirectory;

function locateDirectory(disk: Disk, path: string): Target {
  const names = disk.list(path);
  if (LogDirectory.isAt(disk, path)) return { kind: "log-directory", path, logDirectory: new LogDirectory(disk, path) };
  const location = locationOf(disk, path);
  const isPartitionFile = (name: string) =>
    name === LEADER_EPOCH_FILE || name === PARTITION_METADATA_FILE || (parseOffsetFileName(name) && fileKindOf(name));
  if (names.some(isPartitionFile) || (location.name && location.logDirectory))
    return { kind: "partition", path, location };

  const inner = names.sort().find((name) => fileKindOf(name) || looksLikeKafkaDirectory(disk, join(path, name)));
  throw notKafkaData(
    path,
    "this is neither a partition (no segments) nor a log directory (no meta.properties or checkpoint)",
    inner ? `did you mean ${join(path, inner)}?` : "name an entry of the broker's log.dirs, or a partition in one",
  );
}

function looksLikeKafkaDirectory(disk: Disk, path: string): boolean {
  try {
    return (
      disk.stat(path)?.kind === "directory" && (!!parsePartitionName(basename(path)) || LogDirectory.isAt(disk, path))
    );
  } catch {
    return false;
  }
}

/** A partition may be a link out of its log directory, or be reached by a link into it, so both paths are tried. */
function locationOf(disk: Disk, directory: string): PartitionLocation {
  const paths = [resolve(directory), disk.realPath(directory)];
  const inside = paths.find((path) => LogDirectory.isAt(disk, dirname(path)));
  if (inside === undefined) {
    return { directory, name: parsePartitionName(basename(paths[0])) ?? parsePartitionName(basename(paths[1])) };
  }
  const parent = resolve(dirname(directory)) === dirname(inside) ? dirname(directory) : dirname(inside);
  return { directory, name: parsePartitionName(basename(inside)), logDirectory: new LogDirectory(disk, parent) };
}

const notKafkaData = (file: string, problem: string, remedy: string): KsegError =>
  usageError({ code: "not-kafka-data", file, problem, remedy });

/** All partitions in a log directory, by topic and number. */
export function listPartitions(disk: Disk, logDirectory: LogDirectory): Required<PartitionLocation>[] {
  const locations = disk.list(logDirectory.path).flatMap((entry) => {
    const name = parsePartitionName(entry);
    const directory = join(logDirectory.path, entry);
    return name && disk.stat(directory)?.kind === "directory" ? [{ directory, name, logDirectory }] : [];
  });
  const compare = (a: string, b: string) => Number(a > b) - Number(a < b);
  return locations.sort(
    (a, b) =>
      compare(a.name.topic, b.name.topic) || a.name.partition - b.name.partition || compare(a.directory, b.directory),
  );
}

/** The partitions of a target that a selection takes. Taking none is an error, since it is most likely a typing mistake. */
export function selectPartitions(disk: Disk, target: Target, selection: PartitionSelection = {}): PartitionLocation[] {
  const all = target.kind === "log-directory" ? listPartitions(disk, target.logDirectory) : [target.location];
  const { topics, partitions } = selection;
  if (!topics && !partitions) return all;
  if (topics?.length === 0 || partitions?.length === 0) return [];
  const patterns = topics?.map(globPattern);
  const chosen = all.filter(
    ({ name }) =>
      name &&
      (!patterns || patterns.some((pattern) => pattern.test(name.topic))) &&
      (!partitions || partitions.includes(name.partition)),
  );
  if (chosen.length > 0) return chosen;
  const known = [...new Set(all.flatMap(({ name }) => (name ? [name.topic] : [])))];
  throw usageError({
    code: "nothing-selected",
    file: target.path,
    problem: "no partition here matches --topic and --partition",
    remedy:
      known.length > 0
        ? `its topics are ${known.slice(0, 12).join(", ")}${known.length > 12 ? ", ..." : ""}`
        : "leave them out",
  });
}

/** A topic need not have a partition in every log directory, but it must have one somewhere. */
export function selectInAll(disk: Disk, targets: readonly Target[], selection: PartitionSelection) {
  const misses: unknown[] = [];
  const chosen = targets.flatMap((target): [Target, PartitionLocation[]][] => {
    try {
      return [[target, selectPartitions(disk, target, selection)]];
    } catch (error) {
      if (!hasErrorCode(error, "nothing-selected")) throw error;
      misses.push(error);
      return [];
    }
  });
  if (chosen.length === 0 && misses.length > 0) throw misses[0];
  return chosen;
}

export function globPattern(glob: string): RegExp {
  const literal = glob.replace(/[.+^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`^${literal.replace(/\*+/g, ".*").replaceAll("?", ".")}$`);
}
