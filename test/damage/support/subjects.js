/** The partitions that get damaged, each in a log directory on the disk's twin, and what Kafka read from them. */
import { MemoryDisk } from "../../crash/support/memory-disk.js";
import { BROKER, fill, namesIn, readFile } from "../../crash/support/trees.js";
import { setCheckpoint } from "../../support/faults.js";
import { expectedBatches, expectedRecords, manifest, restoreFixture } from "../../support/fixtures.js";

export const LOGS = "/data/logs";
/** An undamaged copy of `LOGS`. */
export const REPLICA = "/data/replica";
export const ASIDE = "/data/aside";

const FIXTURE = "kafka-4.4.0";
/** Above the first segment's base offset, so that a command which ignores the checkpoint is caught. */
const LOG_START_OFFSET = 2;

function diskWith(partition) {
  const disk = new MemoryDisk();
  disk.makeDirectory("/data", { ...BROKER, mode: 0o755 });
  for (const directory of [LOGS, REPLICA]) {
    fill(disk, directory, (scratch) => {
      restoreFixture(FIXTURE, scratch);
      setCheckpoint(scratch, "log-start", partition, LOG_START_OFFSET);
    });
  }
  return disk;
}

/**
 * Each batch has the fields of the fixture's `batches.tsv`, and its `file`, `position`, `size` and `records`. One that is
 * `transactional` has its `marker`, if there is one, and an `outcome`.
 */
export function subjectOf(partition) {
  const disk = diskWith(partition);
  const directory = `${LOGS}/${partition}`;
  const records = expectedRecords(FIXTURE, partition);
  const batches = expectedBatches(FIXTURE, partition);
  let placed = 0;
  const segments = namesIn(disk, directory, ".log").map((name) => {
    const file = `${directory}/${name}`;
    const bytes = readFile(disk, file);
    const first = placed;
    for (let position = 0, size = 0; position < bytes.length; position += size) {
      size = 12 + bytes.readInt32BE(position + 8);
      Object.assign(batches[placed++], { file, position, size });
    }
    return { file, size: bytes.length, batches: batches.slice(first, placed) };
  });
  for (const [slot, batch] of batches.entries()) {
    batch.records = records.filter(({ offset }) => offset >= batch.baseOffset && offset <= batch.lastOffset);
    if (batch.kind !== "transactional") continue;
    batch.marker = batches.slice(slot).find((later) => isMarker(later) && later.producerId === batch.producerId);
    batch.outcome = { commit: "committed", abort: "aborted" }[batch.marker?.kind] ?? "open";
  }
  const { now, partitions } = manifest(FIXTURE);
  const { logEndOffset: end, lastStableOffset } = partitions[partition];
  return { partition, directory, disk, now, segments, batches, start: LOG_START_OFFSET, end, lastStableOffset };
}

export const isMarker = ({ kind }) => kind === "commit" || kind === "abort";
