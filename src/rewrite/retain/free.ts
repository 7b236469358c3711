/** Chooses the segments that make room on a full disk: the oldest of all partitions, until enough is free. */

import { join } from "node:path";
import { KsegError, refusal, usageError } from "../../base/errors.js";
import { formatBytes, plural } from "../../base/human.js";
import { firstWhere } from "../../base/search.js";
import type { TopicSettings } from "../../cluster/settings/settings.js";
import { estimateLastWrite } from "../../inspect/retention/segment-times.js";
import { hasErrorCode } from "../../io/disk.js";
import { Log } from "../../log/log.js";
import { endsAtOrBelow, type Segment } from "../../log/segment.js";
import { existingAncestor } from "../engine/aside.js";
import { requireWritable } from "../engine/eligibility.js";
import { type Job, NotApplicable } from "../engine/operation.js";
import { Readers } from "./readers.js";

export interface Room {
  /** By partition directory: the segments that end at or below this offset are deleted. */
  readonly freeBelow: ReadonlyMap<string, number>;
  /** Absent if nothing that a consumer can read is deleted. */
  readonly readers?: Readers;
  readonly notes: readonly string[];
}

/** A partition's segments that may be deleted, youngest first, and the age of the one whose turn is next. */
interface Queue {
  readonly log: Log;
  readonly segments: Segment[];
  lastWriteMs: number;
}

const deviceOf = ({ context: { disk } }: Job, path: string) => disk.stat(existingAncestor(disk, path))?.device;

export function requireOwnDisk(job: Job, backup: string | undefined): void {
  const isOnSameDisk = (path: string) => deviceOf(job, path) === deviceOf(job, job.target.path);
  const neighbour = job.targets.find((other) => other !== job.target && isOnSameDisk(other.path));
  if (neighbour) {
    throw usageError({
      code: "conflicting-options",
      file: job.target.path,
      problem: `it shares a file system with ${neighbour.path}, so each would free the same space`,
      remedy: "give `freeBytes` one of them at a time",
    });
  }
  if (backup === undefined || !isOnSameDisk(backup)) return;
  throw refusal({
    code: "backup-on-same-disk",
    file: backup,
    problem: "`backup` is on the file system that is to be freed, so nothing would be gained",
    remedy: "choose a directory on another one, or leave out `backup`",
  });
}

/** Beyond what any retention asks of a partition. */
export function requireExpendable(job: Job, log: Log, settings: TopicSettings): void {
  const file = log.directory;
  if (settings.isInternal) {
    throw new NotApplicable({ code: "internal-topic", file, problem: "`freeBytes` leaves Kafka's own topics alone" });
  }
  if (settings.likelyPolicy?.compact) {
    throw new NotApplicable({
      code: "policy-excludes",
      file,
      problem: "it is compacted too, so its oldest segments may hold a key's only value",
      remedy: 'to override that, give `config: { "cleanup.policy": "delete" }`',
    });
  }
  if (deviceOf(job, file) !== deviceOf(job, job.target.path)) {
    throw new NotApplicable({ code: "other-disk", file, problem: "it is on another file system" });
  }
}

/**
 * The goal is an amount of free space rather than an amount to delete, so a second run finishes the first and takes no more.
 * `admit` gives a partition's high watermark, or throws if it is to be left alone.
 */
export async function findRoom(job: Job, wantedBytes: number, admit: (log: Log) => Promise<number>): Promise<Room> {
  const { context } = job;
  const freeBytes = context.disk.freeBytes(job.target.path);
  const { queues, deadBytes, obstacles } = await gatherCandidates(job, admit);
  const mostBytes = queues.reduce((sum, queue) => sum + queue.log.bytes(queue.segments), freeBytes + deadBytes);
  if (mostBytes < wantedBytes) throw notEnough(job, wantedBytes, mostBytes, obstacles);

  const freeBelow = new Map<string, number>();
  const waiting: Queue[] = [];
  const enqueue = async (queue: Queue) => {
    const next = queue.segments.at(-1);
    if (!next) return;
    queue.lastWriteMs = await estimateLastWrite(context, next, job.nowMs);
    // The youngest come first. Among equals, the newcomer waits longest.
    waiting.splice(
      firstWhere(waiting.length, (slot) => waiting[slot].lastWriteMs <= queue.lastWriteMs),
      0,
      queue,
    );
  };
  let reachedBytes = freeBytes + deadBytes;
  if (reachedBytes < wantedBytes) for (const queue of context.across("dating", queues)) await enqueue(queue);
  for (let queue = waiting.pop(); queue && reachedBytes < wantedBytes; queue = waiting.pop()) {
    const [segment] = queue.segments.splice(-1);
    reachedBytes += queue.log.sizeOf(segment);
    freeBelow.set(queue.log.directory, segment.nextBaseOffset ?? 0);
    await enqueue(queue);
  }
  const place = job.targets.length > 1 ? `${job.target.path}: ` : "";
  const note =
    freeBytes >= wantedBytes
      ? `${formatBytes(freeBytes)} is free already, and \`freeBytes\` asks for ${formatBytes(wantedBytes)} in all.`
      : `Free space rises from ${formatBytes(freeBytes)} to about ${formatBytes(reachedBytes)}.`;
  const readers = freeBelow.size > 0 ? await Readers.load(job) : undefined;
  return { freeBelow, readers, notes: [place + note, ...(readers ? [readers.note] : [])] };
}

/** Measured afterwards: no plan can see how much of its reserve a file system has lent to root. */
export function noteShortfall({ context, target }: Job, wantedBytes: number): string[] {
  const freeBytes = context.disk.freeBytes(target.path);
  if (freeBytes >= wantedBytes) return [];
  return [
    `Only ${formatBytes(freeBytes)} is free at ${target.path} now. A file system refills its reserve first, and keeps ` +
      "a file that is open, linked or in a snapshot. Running this again deletes further segments.",
  ];
}

async function gatherCandidates({ context, locations }: Job, admit: (log: Log) => Promise<number>) {
  const queues: Queue[] = [];
  const obstacles: KsegError[] = [];
  // What no consumer can read any more is always deleted.
  let deadBytes = 0;
  for (const location of context.across("measuring", locations)) {
    try {
      await context.pace(0);
      const log = await Log.open(context, location);
      const { directory, segments, leftovers } = log;
      requireWritable(log);
      const highWatermark = await admit(log);
      const start = log.startOffset;
      const dead = segments.filter((segment) => endsAtOrBelow(segment, start));
      const replicated = segments.slice(dead.length).filter((segment) => endsAtOrBelow(segment, highWatermark));
      deadBytes += log.bytes(dead);
      for (const name of leftovers.deleted) deadBytes += context.disk.stat(join(directory, name))?.size ?? 0;
      queues.push({ log, segments: replicated.reverse(), lastWriteMs: 0 });
    } catch (error) {
      if (!(error instanceof KsegError) || hasErrorCode(error, "interrupted")) throw error;
      // Planning will meet the same error, and report it.
      obstacles.push(error);
    }
  }
  return { queues, deadBytes, obstacles };
}

/** Deleting everything that may be deleted would not be what was asked for, and a mistyped size should not empty a broker. */
function notEnough(job: Job, wantedBytes: number, mostBytes: number, obstacles: readonly KsegError[]): KsegError {
  const undecided = obstacles.filter(({ code }) => code === "policy-unknown" || code === "high-watermark-unknown");
  const first = undecided[0] ?? (job.locations.length === 1 ? obstacles[0] : undefined);
  const less = `ask for less, such as \`freeBytes: ${mostBytes}\``;
  const count = plural(Math.max(undecided.length, 1), "partition");
  return refusal({
    code: "not-enough-to-free",
    file: job.target.path,
    problem:
      `${formatBytes(wantedBytes)} cannot be reached: after deleting every closed segment that may be deleted, ${formatBytes(mostBytes)} would be free` +
      (first ? `. That leaves out ${count}; see ${first.file}: ${first.problem}` : ""),
    remedy: first?.remedy ?? `${less}, or see what else fills the disk with \`kseg stats\``,
  });
}
