/** Backups of changes to the `kafka-4.4.0` fixture, and ways to harm them. */
import fs from "node:fs";
import path from "node:path";
import { encodeManifest, MANIFEST_FILE } from "#src/rewrite/engine/backup/manifest.js";
import { ksegExits } from "./cli.js";
import { copyFixture, manifest } from "./fixtures.js";
import { editFile, filesOf, flipBit } from "./logs.js";

export async function changeWithBackup(t, command, ...flags) {
  const logs = copyFixture(t, "kafka-4.4.0");
  const backup = path.join(logs, "..", "backup");
  const { now } = manifest("kafka-4.4.0");
  await ksegExits(0, [command, logs, ...flags, "--now", now, "--backup", backup, "--execute"]);
  return { logs, backup, now };
}

/** Leaves in a partition's manifest only what the first release wrote. */
export function withoutResults(folder) {
  editFile(path.join(folder, MANIFEST_FILE), (bytes) => {
    const { version, checksum, files, ...rest } = JSON.parse(bytes);
    const older = files.map(({ isKept, replacedBy, checksums, ...file }) =>
      replacedBy ? { ...file, checksums } : file,
    );
    return encodeManifest({ ...rest, files: older });
  });
}

const COMPACT = ["compact", "--topic", "payments"];
const CUT_TAIL = ["truncate", "--topic", "payments", "--after", 10];

const toEach = (suffix, harm) => (folder) => {
  for (const file of filesOf(folder, suffix)) if (fs.statSync(file).size > 0) harm(file);
};
const remove = (file) => fs.rmSync(file);

/** Changes to `payments-0`, each with a harm to its folder in the backup that loses no record. */
export const LOSSES = {
  "missing offset indexes": { change: COMPACT, harm: toEach(".index", remove) },
  "missing transaction indexes": { change: COMPACT, harm: toEach(".txnindex", remove) },
  "indexes that are cut short": { change: COMPACT, harm: toEach("index", (file) => fs.truncateSync(file, 5)) },
  "a flipped bit in each index": {
    change: COMPACT,
    harm: toEach("index", (file) => flipBit(file, 7)),
    needsChecksums: true,
  },
  "the missing indexes of a tail that was cut off": { change: CUT_TAIL, harm: toEach("index", remove) },
  "the missing snapshots of a tail that was cut off": { change: CUT_TAIL, harm: toEach(".snapshot", remove) },
};
