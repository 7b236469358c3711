/**
 * `undo` refuses a partition that has been rewritten, since it might bring erased records back. That cannot happen once the
 * backup has lost the same records. So erasing a backup notes which offsets each log of the partition will be left with.
 */

import { ByteBuilder } from "../../../base/bytes.js";
import { RecordCursor } from "../../../codec/batch/record-cursor.js";
import { crc32c } from "../../../codec/crc.js";
import type { Context } from "../../../io/context.js";
import { Problems } from "../../../log/damage.js";
import type { LogFile } from "../../../log/segment.js";
import { batchesIn } from "../../../log/walk.js";
import type { LogOutline, Manifest } from "./manifest.js";

interface Outlines {
  readonly present: LogOutline;
  /** Absent if the partition would need a new segment to keep its end offset. */
  readonly erased?: LogOutline;
}

/** A digest is the CRC-32C of the data records' offsets. Undefined for a damaged log. */
export async function outlinesOf(
  context: Context,
  log: LogFile,
  isErased: (record: RecordCursor) => boolean,
): Promise<Outlines | undefined> {
  const records = new RecordCursor(context.limits);
  const problems = new Problems();
  const [all, staying] = [new ByteBuilder(), new ByteBuilder()];
  let [presentDigest, erasedDigest, markers] = [0, 0, 0];
  let lowersEnd = false;
  await batchesIn(context, log, problems).each((batch) => {
    if (batch.isControl) return void markers++;
    for (records.open(batch); records.next(); ) {
      const takes = isErased(records);
      all.int64(records.offset);
      if (!takes) staying.int64(records.offset);
      lowersEnd = takes && batch.magic < 2 && log.nextBaseOffset === undefined;
    }
    presentDigest = crc32c(all.bytes, all.view, 0, all.length, presentDigest);
    erasedDigest = crc32c(staying.bytes, staying.view, 0, staying.length, erasedDigest);
    all.clear();
    staying.clear();
    return undefined;
  });
  if (problems.count > 0) return undefined;
  const present = { baseOffset: log.baseOffset, digest: presentDigest, markers };
  return { present, erased: lowersEnd ? undefined : { ...present, digest: erasedDigest } };
}

export async function isOutlined(context: Context, log: LogFile, { outlines = [] }: Manifest): Promise<boolean> {
  const noted = outlines.filter(({ baseOffset }) => baseOffset === log.baseOffset);
  const actual = noted.length > 0 ? (await outlinesOf(context, log, () => false))?.present : undefined;
  // A stopped `undo` may have put markers back ahead of their records.
  return noted.some(({ digest, markers }) => digest === actual?.digest && markers <= actual.markers);
}
