/** What a manifest notes of a file's contents. The batches' own CRCs cannot tell old damage from new. */

import { MiB } from "../../../base/bytes.js";
import { V2 } from "../../../codec/batch/layout.js";
import { crc32c } from "../../../codec/crc.js";
import type { Context } from "../../../io/context.js";
import { diskError } from "../../../io/disk.js";
import { FileWindow } from "../../../io/file-window.js";
import type { Damage } from "../../../log/damage.js";
import { VISIT } from "../../../log/damage.js";
import type { LogFile } from "../../../log/segment.js";
import { batchesIn } from "../../../log/walk.js";
import { CHECKSUM_BLOCK_BYTES } from "./manifest.js";

/**
 * Of a log's data batches: the CRC-32C of each one's bytes up to and including its own CRC, or 0 if there is none. Markers
 * are left out, because a stopped `undo` may have put some back ahead of their records.
 */
export async function digestOf(context: Context, log: LogFile): Promise<number> {
  let digest = 0;
  // Damage to a batch's records is no reason to refuse the undo that would replace it.
  const onDamage = ({ kind }: Damage) => (kind === "bad-crc" ? VISIT : undefined);
  await batchesIn(context, log, onDamage, { ignoresOrder: true }).each(({ isControl, bytes, view, start }) => {
    if (!isControl) digest = crc32c(bytes, view, start, start + V2.attributesAt, digest);
  });
  return digest;
}

/** The CRC-32C of each block of a file. */
export async function checksumsOf(context: Context, path: string): Promise<number[]> {
  const window = new FileWindow(context.disk.open(path));
  try {
    const checksums: number[] = [];
    for (let position = 0, { size } = window; position < size; position += MiB) {
      const length = Math.min(MiB, size - position);
      const start = window.cover(position, length);
      if (start < 0) throw diskError("EIO", "read", path);
      const block = Math.floor(position / CHECKSUM_BLOCK_BYTES);
      checksums[block] = crc32c(window.bytes, window.view, start, start + length, checksums[block]);
      await context.pace(0, length);
    }
    return checksums;
  } finally {
    window.close();
  }
}
