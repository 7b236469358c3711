/** What `erase` reports, of a partition and of a backup alike. */

import { basename } from "node:path";
import type { ErrorFields } from "../../base/errors.js";
import { plural } from "../../base/human.js";
import { parseOffsetFileName } from "../../codec/files/names.js";
import type { Log } from "../../log/log.js";
import type { Revived } from "./revival.js";
import { type OffsetRange, type Selector, UNDECODABLE_REMEDY } from "./selector.js";

/** What `erase` reports of each partition. */
export interface EraseDetails {
  readonly records: number;
  /** Where they are: the first 1,000 runs of offsets. */
  readonly offsets: readonly OffsetRange[];
  /** Older values that become the current ones of their keys: how many, and the first 1,000 offsets. */
  readonly revivedRecords: number;
  readonly revivedOffsets: readonly number[];
  /** Records that stay because `where` could not read their fields: how many, and the first 1,000 runs of offsets. */
  readonly undecodableRecords: number;
  readonly undecodableOffsets: readonly OffsetRange[];
  /** Files that the broker had marked `.deleted`. */
  readonly leftoversRemoved: number;
  /** Set for a folder of a backup: the partition that it was made of. */
  readonly backupOf?: string;
}

export const detailsOf = (
  { matched, undecodable }: Selector,
  revived: Revived,
  leftoversRemoved: number,
): EraseDetails => ({
  records: matched.count,
  offsets: matched.runs,
  revivedRecords: revived.count,
  revivedOffsets: revived.offsets,
  undecodableRecords: undecodable.count,
  undecodableOffsets: undecodable.runs,
  leftoversRemoved,
});

/** Why a search may have missed records. */
export function warnOfMisses(selector: Selector): string[] {
  const undecodable = selector.describeUndecodable();
  return [
    ...(undecodable ? [`${undecodable}. What could not be searched is not erased: ${UNDECODABLE_REMEDY}.`] : []),
    ...(selector.absentFields ?? []).map(
      (path) => `No record has the field ${JSON.stringify(path)}. Check its spelling.`,
    ),
  ];
}

/** `condition` begins the sentence. */
export function warnOfRevival({ count, offsets, problems }: Revived, condition: string): string[] {
  const warning =
    `${condition} brings back an older value of ${plural(count, "key")}, first the one at offset ${offsets[0]}. ` +
    "To erase all records of a key, give `keys`.";
  return [...(count > 0 ? [warning] : []), ...problems.list.slice(0, 1).map(warnOfUnseenRevival)];
}

const warnOfUnseenRevival = ({ file, position, problem }: ErrorFields): string =>
  `It is not known which older values come back. At byte ${position} of ${basename(file ?? "")}: ${problem}.`;

/** Such as `00000000000000000000.log.bak`, which a broker skips. */
export function warnOfStrayLogs({ fileNames }: Log): string[] {
  return fileNames
    .filter((name) => parseOffsetFileName(name)?.part.match(/^log./))
    .map((name) => `${name} looks like a copy of a segment. It is left as it is, and may hold the same records.`);
}
