import { basename } from "node:path";
import { plural } from "../../base/human.js";
import type { Node } from "../../cluster/node.js";
import { mayHaveOtherReplicas, warnOfLogStart } from "../../cluster/replica-advice.js";
import { checkpointedOffset } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import type { Cut } from "./points.js";
import type { TruncateDetails } from "./truncate.js";

const EVERY_REPLICA =
  "To remove the records permanently, truncate every replica in the same way before you start any of them.";

export function warnOfTruncation(log: Log, node: Node, details: TruncateDetails, cut?: Cut): string[] {
  const isReplicated = mayHaveOtherReplicas(log, node);
  const { cutOffset, logEndOffsetAfter: end, reopenedTransactions: reopened } = details;
  const warnings: string[] = [];
  const raisesStart = details.logStartOffsetAfter > details.logStartOffsetBefore;
  if (raisesStart) warnings.push(...warnOfLogStart(log, node, details.logStartOffsetAfter));
  if (raisesStart && node.settingsOf(log).likelyPolicy?.compact)
    warnings.push("The topic is compacted, and a key whose newest record is removed loses its value.");
  if (cutOffset === null) return warnings;
  if (end < details.logEndOffsetBefore) {
    warnings.push(
      `As a leader, the broker will reuse offsets from ${end} on, and consumers beyond that must be ` +
        "reset." +
        (isReplicated ? ` As a follower, it fetches the records again. ${EVERY_REPLICA}` : ""),
    );
  }
  if (isReplicated && node.settingsOf(log).likelyPolicy?.compact) {
    warnings.push(
      "The topic is compacted. If the leader has removed tombstones that came after the truncation point, this replica never gets " +
        "them, and the deleted keys come back once it leads. `kseg set-aside` lets it copy the whole log instead.",
    );
  }
  if (cutOffset < end) {
    warnings.push(
      `The truncation point is inside a batch, so offsets ${cutOffset} to ${end - 1} stay unused, and a follower never fetches ` +
        `them again. The nearest batch boundaries are \`after: { offset: ${(cut?.batchOffset ?? 0) - 1} }\` and \`after: { offset: ${end - 1} }\`.`,
    );
  }
  if (reopened.length > 0) {
    const [{ producerId, firstOffset }] = reopened;
    warnings.push(
      `This removes the marker of ${plural(reopened.length, "transaction")}, first that of producer ${producerId} from ` +
        `offset ${firstOffset}. Unless a follower fetches it again, read_committed consumers stop there until the ` +
        "transaction is aborted (see `kseg transactions`), and the producer's next commit would commit it even if it had " +
        `been aborted. To remove the whole transaction, use \`after: { offset: ${firstOffset - 1} }\`.`,
    );
  }
  if ((checkpointedOffset(log, "cleaner") ?? 0) > cutOffset)
    warnings.push(
      "The log was compacted beyond the truncation point. Values that the removed records superseded do not come back.",
    );
  return warnings;
}

/** As in a broker, names decide which segments are deleted. Only a warning, since the overlap may be the damage to remove. */
export async function warnOfOverlap(
  log: Log,
  lastDeleted: Segment | undefined,
  firstOffset: number,
): Promise<string[]> {
  if (!lastDeleted) return [];
  const end = (await log.endOf(lastDeleted)).offset;
  if (end <= firstOffset) return [];
  return [
    `${basename(lastDeleted.path)} is deleted completely, although it overlaps the next segment, up to offset ${end - 1}. It may ` +
      "hold the only copy of those records: see `kseg verify`.",
  ];
}
