// Kafka's storage code with no broker around it: milliseconds for each directory.
// `options` takes `now` (epoch milliseconds) and `config` (topic settings). No producer expires within 24 days of `now`.
// Everything but `scan` changes the directory, as a broker would.
import fs from "node:fs";
import path from "node:path";
import { callJava } from "./driver.js";
import { LATEST } from "./releases.js";

/** The releases that `loadPartition` and `loadLogDirectory` take. Their start-up rules differ. */
export const LOADERS = ["2.1.1", "2.8.2", LATEST];

/**
 * Loads a partition, recovering it unless its log directory has the clean-shutdown marker, and reads it to its end.
 * Gives `{ logStartOffset, logEndOffset, lastStableOffset, uncommitted, committed }`; the last two are the records
 * at each isolation level. Rejects where the broker or the consumer would fail.
 */
export const loadPartition = (version, directory, options) =>
  callJava(version, "Loader.loadPartition", { directory, ...options });

/** Loads a partition as after a power cut with nothing flushed, which recovers every segment, and closes it. */
export function recover(directory, options) {
  for (const name of [".kafka_cleanshutdown", "recovery-point-offset-checkpoint"])
    fs.rmSync(path.join(directory, "..", name), { force: true });
  return callJava(LATEST, "Loader.open", { directory, ...options });
}

/** `loadPartition` for each partition that a broker would serve, by name. */
export const loadLogDirectory = (version, directory, options) =>
  callJava(version, "Loader.loadLogDirectory", { directory, ...options });

/** `{ segments, batches, records }` of a partition's `.log` files, aborted records and those below the log start too. */
export const scan = (directory) => callJava(LATEST, "SegmentFiles.scan", { directory });

/**
 * One pass of the cleaner, below the checkpointed high watermark. It starts at the log start, or with `fromCheckpoint`
 * where the last pass ended; `roll` first closes the active segment, if all of it is stable.
 * Gives `{ cleanerOffset }`, null if nothing was cleanable.
 */
export const clean = (directory, options) =>
  callJava(LATEST, "Cleanup.clean", {
    directory,
    ...options,
    config: { "cleanup.policy": "compact", ...options?.config },
  });

/** One round of retention, below the checkpointed high watermark. Gives `{ deletedSegments }`. */
export const retain = (directory, options) => callJava(LATEST, "Cleanup.retain", { directory, ...options });

/**
 * Appends `log.steps` to a partition, which need not exist, and writes its checkpoints; `log` may also give
 * `highWatermark` and `logStartOffset` beside the options. A step is one of
 * - `{ records: [{ timestamp, key, value, headers }], codec, producerId, producerEpoch, baseSequence, transactional, leaderEpoch }`
 * - `{ batch }`, with the bytes that a producer sends
 * - `{ marker: "commit" | "abort", timestamp, producerId, producerEpoch, leaderEpoch }`
 * - `{ roll: true }`
 */
export const writeLog = (directory, log) => callJava(LATEST, "Appender.write", { directory, ...log });
