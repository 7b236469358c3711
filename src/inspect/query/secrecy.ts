/** Which records hold passwords or keys. Dumps get pasted into tickets, so every command that shows records asks here. */

import { basename } from "node:path";
import { fileKindOf } from "../../codec/files/names.js";
import { decodeRecord } from "../../codec/schemas/decoders.js";
import type { Log } from "../../log/log.js";

const METADATA_FRAME_VERSION = 1;

export const isMetadataLog = (log: Log, file: string): boolean =>
  log.isMetadata || fileKindOf(basename(file)) === "kraft-snapshot";

/** Where nothing says that the log is the metadata log, a record counts as metadata if it decodes as such. */
export function holdsSecret(isInMetadataLog: boolean, hasKey: boolean, value: Uint8Array | null): boolean {
  if (!isInMetadataLog && (hasKey || value?.[0] !== METADATA_FRAME_VERSION)) return false;
  const { secrets, problem } = decodeRecord("cluster-metadata", null, value);
  return secrets !== undefined && (isInMetadataLog || problem === undefined);
}
