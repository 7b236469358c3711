/** `leader-epoch-checkpoint` against the epochs in the batches, which lie outside their CRCs. */
import { join } from "node:path";
import { type LeaderEpochEntry, leaderEpochAt } from "../../codec/files/checkpoints.js";
import { LEADER_EPOCH_FILE } from "../../codec/files/names.js";
import type { Disk } from "../../io/disk.js";
import { type Fault, faultList } from "./findings.js";
import type { EpochRun, SegmentJob } from "./segment.js";
import { readSideFile, SIDE_FILES } from "./side-files.js";

export interface SegmentEpochs {
  readonly job: SegmentJob;
  readonly runs: readonly EpochRun[];
}

/** Call it after reading the logs, so that the file knows every epoch that a running broker has begun. */
export function checkEpochs(disk: Disk, directory: string, segments: readonly SegmentEpochs[]): Fault[] {
  const file = join(directory, LEADER_EPOCH_FILE);
  const garbled: Fault[] = [];
  const entries = readSideFile(disk, file, SIDE_FILES["leader-epochs"], garbled) ?? [];
  if (garbled.length > 0) return garbled;
  const disorder = entries.findIndex(
    (entry, slot) =>
      slot > 0 && (entry.epoch <= entries[slot - 1].epoch || entry.startOffset < entries[slot - 1].startOffset),
  );
  if (disorder >= 0) return [{ kind: "epochs-wrong", file, problem: `line ${disorder + 3} is out of order` }];

  const faults = faultList();
  for (const { job, runs } of segments) {
    for (const run of runs) {
      const { epoch, position, offset, lastOffset } = run;
      const isNewer = epoch > (entries.at(-1)?.epoch ?? -1);
      if (entries.length === 0 || (isNewer && job.start === "recovers")) {
        const problem = `it does not have epoch ${epoch}, which the log has from offset ${offset}`;
        return [...faults.items, { kind: "epochs-missing", file, offset, problem }];
      }
      const other = contradiction(entries, run);
      if (!other) continue;
      const listed = `${LEADER_EPOCH_FILE} begins epoch ${other.epoch} at offset ${other.startOffset}`;
      const problem = `batches have leader epoch ${epoch}, but ${listed}`;
      faults.add({ kind: "epochs-wrong", file: job.segment.path, position, offset, lastOffset, problem });
    }
  }
  return faults.items;
}

function contradiction(entries: readonly LeaderEpochEntry[], run: EpochRun): LeaderEpochEntry | undefined {
  return [run.offset, run.lastOffset]
    .map((offset) => leaderEpochAt(entries, offset))
    .find((entry) => entry !== undefined && entry.epoch !== run.epoch);
}
