import { basename } from "node:path";
import { plural } from "../../base/human.js";
import type { TopicSettings } from "../../cluster/settings/settings.js";
import { checkpointedOffset } from "../../log/location.js";
import type { Log, Partition } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import type { TruncateDetails } from "./truncate.js";

export function warnOfTruncation(partition: Partition, settings: TopicSettings, details: TruncateDetails): string[] {
  const { cutOffset, logEndOffsetAfter: end, reopenedTransactions: reopened } = details;
  const warnings: string[] = [];
  if (details.logStartOffsetAfter > details.logStartOffsetBefore && settings.likelyPolicy?.compact)
    warnings.push("The topic is compacted, and a key whose newest record lies before the cut loses its value.");
  if (cutOffset === null) return warnings;
  if (end < details.logEndOffsetBefore) {
    warnings.push(
      `As a leader, the broker will give out offsets from ${end} on a second time, and consumers beyond that must be ` +
        "reset. As a follower, it fetches the records again.",
    );
  }
  if (cutOffset < end) {
    warnings.push(
      `The cut falls inside a batch, so offsets ${cutOffset} to ${end - 1} stay unused. A follower never fetches such a gap.`,
    );
  }
  if (reopened.length > 0) {
    const [{ producerId, firstOffset }] = reopened;
    warnings.push(
      `This cuts the marker off ${plural(reopened.length, "transaction")}, first that of producer ${producerId} from ` +
        `offset ${firstOffset}. Unless a follower fetches it again, read_committed consumers stop there until the ` +
        "transaction is aborted (see `kseg transactions`), and the producer's next commit would commit it even if it had " +
        `been aborted. To remove it whole, cut with --after ${firstOffset - 1}.`,
    );
  }
  if ((checkpointedOffset(partition, "cleaner") ?? 0) > cutOffset)
    warnings.push("The log was compacted beyond the cut. Values that the removed records superseded do not come back.");
  return warnings;
}

/** Segments go by their names, as they do for a broker. It is no refusal, since the offsets may be damage that is to go. */
export async function warnOfOverlap(
  log: Log,
  lastDeleted: Segment | undefined,
  firstOffset: number,
): Promise<string[]> {
  if (!lastDeleted) return [];
  const end = (await log.endOf(lastDeleted)).offset;
  if (end <= firstOffset) return [];
  return [
    `${basename(lastDeleted.path)} goes whole, although it reaches into the next segment, up to offset ${end - 1}. It may ` +
      "hold the only copy of those records: see `kseg verify`.",
  ];
}
