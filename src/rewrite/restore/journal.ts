/**
 * The backup of one node. Its journal lists every change with both of its sides, so that a run in either direction can be
 * stopped anywhere and be taken up again. A later kseg must go on reading every version.
 *
 *   node-1/kseg-restore.json   the journal, which holds the small files that are replaced
 *   node-1/plan.json           the plan of the whole cluster
 *   node-1/directory-0/        what was moved out of the node's first directory
 *   node-1/cleared             present while all of that is out
 */

import { basename, dirname, join } from "node:path";
import { refusal } from "../../base/errors.js";
import { isText, list, object, or, shape, text, whole } from "../../base/shapes.js";
import { decodeIdentity, encodeIdentity } from "../../cluster/identity.js";
import { encodePartitionMetadata, offsetCheckpointBytes } from "../../codec/files/checkpoints.js";
import {
  CHECKPOINT_FILES,
  CHECKPOINT_KINDS,
  CLEAN_SHUTDOWN_FILE,
  META_PROPERTIES_FILE,
  METADATA_PARTITION,
  PARTITION_METADATA_FILE,
  type PartitionName,
  parsePartitionName,
  partitionKey,
} from "../../codec/files/names.js";
import type { Disk } from "../../io/disk.js";
import { decodeFile, type FileAttributes, readFile } from "../../io/files.js";
import { unlessMalformed } from "../../log/damage.js";
import { LogDirectory } from "../../log/log-directory.js";
import type { DirectoryPart, NodePart, RestorePlan } from "./plan-file.js";
import { longText, path, plainName, type SealedFormat, seal, unseal } from "./sealed-file.js";

export const JOURNAL_FILE = "kseg-restore.json";
export const PLAN_FILE = "plan.json";
export const CLEARED_FILE = "cleared";
export const movedFolder = (backup: string, slot: number): string => join(backup, `directory-${slot}`);

export interface Journal {
  readonly planId: string;
  readonly nodeId: number;
  readonly clusterId: string;
  readonly metadataDirectory: string;
  readonly directories: readonly DirectoryChanges[];
}

export interface DirectoryChanges {
  readonly path: string;
  readonly id: string;
  readonly identity: FileChange;
  readonly moved: readonly string[];
  readonly renamed: readonly { readonly from: string; readonly to: string }[];
  readonly files: readonly FileChange[];
}

/** Contents are in base64, and null stands for no file. */
export interface FileChange {
  /** The partition that it is in, under its new name. */
  readonly folder: string | null;
  readonly name: string;
  readonly before: (Required<FileAttributes> & { readonly bytes: string }) | null;
  readonly after: string | null;
}

/** As a journal has them. */
export const contentsOf = (disk: Disk, file: string): string | null =>
  disk.stat(file) ? readFile(disk, file, Number.POSITIVE_INFINITY).toString("base64") : null;

export function identityOf(disk: Disk, directory: string) {
  const file = join(directory, META_PROPERTIES_FILE);
  return disk.stat(file) && unlessMalformed(() => decodeFile(disk, file, decodeIdentity));
}

export function planJournal(disk: Disk, { id: planId, summary: { clusterId } }: RestorePlan, node: NodePart): Journal {
  return {
    planId,
    nodeId: node.id,
    clusterId,
    metadataDirectory: node.directories.find(({ holdsMetadata }) => holdsMetadata)?.path ?? "",
    directories: node.directories.map((directory) => changesIn(disk, directory, node.id, clusterId)),
  };
}

function changesIn(
  disk: Disk,
  { path, id, displaced, folders }: DirectoryPart,
  nodeId: number,
  clusterId: string,
): DirectoryChanges {
  const change = (name: string, after: Buffer | null, folder: string | null = null, from = ""): FileChange => {
    const file = join(path, from, name);
    const info = disk.stat(file);
    const before = info && {
      uid: info.uid,
      gid: info.gid,
      mode: info.mode,
      mtimeMicros: info.mtimeMicros,
      bytes: readFile(disk, file).toString("base64"),
    };
    return { folder, name, before: before ?? null, after: after?.toString("base64") ?? null };
  };
  const named = folders.map((folder) => {
    const name = parsePartitionName(folder.name) as PartitionName;
    return { ...folder, topic: name.topic, partition: name.partition, key: partitionKey(name) };
  });
  const files = named.flatMap(({ name, key, topicId }) =>
    topicId === null ? [] : change(PARTITION_METADATA_FILE, encodePartitionMetadata({ topicId }), key, name),
  );

  // The lines under these names may be those of another topic, whose log start would delete records here.
  const takenBack = named.filter(({ name, key }) => name !== key);
  const stale = new Set([...takenBack.map(({ key }) => key), ...displaced]);
  const logDirectory = new LogDirectory(disk, path);
  for (const kind of stale.size > 0 ? CHECKPOINT_KINDS : []) {
    const lines = logDirectory.checkpoint(kind);
    const added = takenBack.flatMap(({ topic, partition, logEndOffset, remoteStartOffset }) => {
      const offset = kind === "recoveryPoint" ? logEndOffset : kind === "logStart" ? remoteStartOffset : null;
      return offset === null ? [] : { topic, partition, offset };
    });
    const others = [...lines.values()].filter((line) => !stale.has(partitionKey(line)));
    if (added.length > 0 || others.length < lines.size)
      files.push(change(CHECKPOINT_FILES[kind], offsetCheckpointBytes([...others, ...added])));
  }
  // A broker never closes what it sets aside, so the last indexes are still padded. Without the marker it rebuilds them.
  if (takenBack.length > 0 && logDirectory.wasShutDownCleanly) files.push(change(CLEAN_SHUTDOWN_FILE, null));

  const file = join(path, META_PROPERTIES_FILE);
  const old = identityOf(disk, path);
  const isRight = old?.version === 1 && old.directoryId === id;
  return {
    path,
    id,
    identity: change(
      META_PROPERTIES_FILE,
      isRight ? readFile(disk, file) : encodeIdentity({ nodeId, clusterId, directoryId: id }),
    ),
    moved: [...(disk.stat(join(path, METADATA_PARTITION)) ? [METADATA_PARTITION] : []), ...displaced],
    renamed: takenBack.map(({ name, key }) => ({ from: name, to: key })),
    files,
  };
}

const FILE = object<FileChange>({
  folder: or(null, plainName),
  name: plainName,
  before: or(
    null,
    object({ uid: whole, gid: whole, mode: whole, mtimeMicros: shape("a time", Number.isFinite), bytes: longText }),
  ),
  after: or(null, longText),
});

const JOURNAL: SealedFormat = {
  name: "kseg-restore-backup",
  version: 1,
  content: object<Journal>({
    planId: text,
    nodeId: whole,
    clusterId: text,
    metadataDirectory: path,
    directories: list(
      object<DirectoryChanges>({
        path,
        id: shape("a directory's id", (value) => isText(value) && /^[\w=-]+$/.test(value)),
        identity: FILE,
        moved: list(plainName),
        renamed: list(object({ from: plainName, to: plainName })),
        files: list(FILE),
      }),
    ),
  }),
  refuse: (fields) =>
    refusal({
      code: "backup-damaged",
      ...fields,
      remedy: "put the backup of the restore back in this place, unchanged",
    }),
};

export const encodeJournal = (journal: Journal): Buffer => seal(JOURNAL, journal);

export const readJournal = (disk: Disk, backup: string): Journal =>
  unseal(JOURNAL, disk, join(backup, JOURNAL_FILE)) as Journal;

/** For a backup that the user did not place. */
export const besideDirectory = (directory: string, planId: string): string =>
  join(dirname(directory), `${basename(directory)}.restore-${planId}`);

export const isBesideDirectory = (path: string): boolean => /\.restore-[0-9a-f]{12}$/.test(path);
