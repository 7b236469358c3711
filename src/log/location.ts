import { basename, resolve } from "node:path";
import { type CheckpointKind, type PartitionName, partitionKey } from "../codec/files/names.js";
import type { LogDirectory } from "./log-directory.js";

export interface PartitionLocation {
  readonly directory: string;
  /** Absent for a renamed copy. */
  readonly name?: PartitionName;
  /** Absent for a partition on its own. */
  readonly logDirectory?: LogDirectory;
}

/** How reports name a partition: its directory's own name. */
export const labelOf = ({ directory }: PartitionLocation): string => basename(resolve(directory));

/** The partition's line in a checkpoint of its log directory. A directory that was set aside has none. */
export function checkpointedOffset(
  { name, logDirectory }: PartitionLocation,
  kind: CheckpointKind,
): number | undefined {
  const hasLines = name?.state === "live" || name?.state === "future";
  return hasLines ? logDirectory?.checkpoint(kind).get(partitionKey(name))?.offset : undefined;
}
