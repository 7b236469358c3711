import { basename } from "node:path";
import { openTargetLog, type Target } from "../../cluster/locate.js";
import { parseOffsetFileName } from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import type { PartitionLocation } from "../../log/location.js";
import { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import { isMetadataLog } from "./secrecy.js";

/** The segments that a query reads, and the log whose log start and transaction markers apply to them. */
export interface QuerySource {
  readonly log: Log;
  readonly segments: readonly Segment[];
}

/** The file whose batches are being read, as plain data. Topic and partition are null for a renamed copy. */
export interface Place {
  readonly topic: string | null;
  readonly partition: number | null;
  readonly file: string;
  /** Whether it is part of the metadata log, or a snapshot of that. */
  readonly isMetadata: boolean;
  readonly isInLogDirectory: boolean;
}

export function placeOf(log: Log, file: string): Place {
  const { topic = null, partition = null } = log.name ?? {};
  return {
    topic,
    partition,
    file,
    isMetadata: isMetadataLog(log, file),
    isInLogDirectory: log.logDirectory !== undefined,
  };
}

/** A file that is a live segment is read as part of its partition, and any other as a log of its own. */
export async function openSource(context: Context, target: Target, location: PartitionLocation): Promise<QuerySource> {
  const name = basename(target.path);
  if (target.kind === "file" && location.name && parseOffsetFileName(name)?.part === "log") {
    const log = await Log.open(context, location);
    const segment = log.segments.find(({ path }) => basename(path) === name);
    if (segment) return { log, segments: [{ ...segment, path: target.path }] };
  }
  const log = await openTargetLog(context, target, location);
  return { log, segments: log.segments };
}

/** What a reader should know about a batch or record before trusting it. Inside kseg, a set of marks is a bit mask. */
export const MARK = {
  aborted: 1,
  undecided: 2,
  "below-log-start": 4,
  "bad-crc": 8,
  "bad-offsets": 16,
  "in-doubt": 32,
} as const;

type Mark = keyof typeof MARK;

const NAMES = Object.keys(MARK) as Mark[];

/** The names in each mask. */
export const MARK_COMBINATIONS: readonly (readonly Mark[])[] = Array.from({ length: 2 ** NAMES.length }, (_, mask) =>
  Object.freeze(NAMES.filter((name) => mask & MARK[name])),
);
