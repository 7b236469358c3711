/** Which records hold passwords or keys. Dumps get pasted into tickets, so every command that shows records asks here. */
import { basename } from "node:path";
import { fileKindOf, METADATA_TOPIC } from "../format/file-names.js";
import { decodeRecord } from "../schemas/decoders.js";
import type { Partition } from "../storage/partition.js";

const METADATA_FRAME_VERSION = 1;

/** A renamed copy of the metadata log still has its `quorum-state`. */
export const isMetadataLog = ({ name, fileNames }: Partition, file: string): boolean =>
  name?.topic === METADATA_TOPIC ||
  fileNames.includes("quorum-state") ||
  fileKindOf(basename(file)) === "kraft-snapshot";

/** Where nothing says that the log is the metadata log, a record counts as metadata if it decodes as such. */
export function holdsSecret(isInMetadataLog: boolean, hasKey: boolean, value: Uint8Array | null): boolean {
  if (!isInMetadataLog && (hasKey || value?.[0] !== METADATA_FRAME_VERSION)) return false;
  const { secrets, problem } = decodeRecord("cluster-metadata", null, value);
  return secrets !== undefined && (isInMetadataLog || problem === undefined);
}
