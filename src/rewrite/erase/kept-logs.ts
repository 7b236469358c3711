/**
 * Replaces logs in a backup, so that `undo` accepts it after a stop at any point:
 *
 *   1. the new log and its indexes are staged    a stop leaves files that `undo` ignores, and the next run removes
 *   2. the manifest notes them as `staged`       from here on, the next run finishes the replacement
 *   3. the old indexes are removed               `undo` rebuilds missing indexes from whichever log is there
 *   4. the log is renamed, and then its indexes  each renamed file is checked by its `staged` values
 */

import { join } from "node:path";
import { MAX_INT32 } from "../../base/bytes.js";
import { refusal } from "../../base/errors.js";
import { offsetFileName, parseOffsetFileName } from "../../codec/files/names.js";
import { tidyUp } from "../../io/files.js";
import type { Log } from "../../log/log.js";
import { PARTIAL_COPY } from "../engine/backup/backup.js";
import { checksumsOf } from "../engine/backup/checksums.js";
import type { Manifest, OriginalFile } from "../engine/backup/manifest.js";
import { baseOffsetOfLog, readManifest, stagedNameOf, writeManifest } from "../engine/backup/manifest.js";
import { editSegment } from "../engine/edit-task.js";
import { PartitionFiles } from "../engine/partition-files.js";
import { PieceWriter } from "../engine/piece-writer.js";
import type { StepOf } from "../engine/plan.js";

/** Kafka's default. Any interval gives a valid index. */
const LAYOUT = { indexIntervalBytes: 4096, maxLogBytes: MAX_INT32 };

export class KeptLogs {
  private readonly files: PartitionFiles;

  /** `folder` is the backup's, opened as a partition. */
  constructor(
    private readonly folder: Log,
    public manifest: Manifest,
  ) {
    this.files = new PartitionFiles(folder.context, folder, folder.directory);
  }

  /** Finishes or takes back what a stopped run left. */
  async settle(): Promise<void> {
    // The manifest must not outlast the renames that it relies on.
    await this.files.sync();
    if (this.manifest.files.some(({ staged }) => staged)) await this.commit();
    await this.remove(this.files.names().filter(isUnfinished));
  }

  async remove(names: readonly string[]): Promise<void> {
    for (const name of names) this.files.remove(name);
    if (names.length > 0) await this.files.sync();
  }

  update(changes: Partial<Manifest>): void {
    this.manifest = { ...this.manifest, ...changes };
    writeManifest(this.folder, this.folder.directory, this.manifest);
  }

  async replace(step: StepOf<"replace">): Promise<void> {
    const { files } = this;
    const names = ["log", "index", "timeindex"].map((part) => offsetFileName(step.segment.baseOffset, part));
    const entries: OriginalFile[] = [];
    try {
      await this.stage(step);
      for (const file of this.manifest.files) entries.push(names.includes(file.name) ? await this.note(file) : file);
    } catch (error) {
      await files.whenWritten().catch(() => {});
      tidyUp(() => {
        for (const name of files.names().filter(isUnfinished)) files.remove(name);
      });
      throw error;
    }
    await files.sync();
    this.update({ files: entries });
    await this.commit();
    // An index that the partition never had.
    await this.remove(files.names().filter(isUnfinished));
  }

  private async stage({ segment, edit, estimatedBytes }: StepOf<"replace">): Promise<void> {
    const writer = new PieceWriter(this.files, segment, estimatedBytes, LAYOUT);
    try {
      await editSegment(this.files.context, segment, edit, (batch) => writer.append(batch));
      writer.finish([]);
    } finally {
      writer.close();
    }
    await this.files.whenWritten();
    if (writer.baseOffsets.length === 1) return;
    const problem = "without the erased records, this log would have to be split, which a backup cannot describe";
    throw refusal({ code: "unsafe-split", file: segment.path, problem, remedy: "delete the backup" });
  }

  private async note(file: OriginalFile): Promise<OriginalFile> {
    const { context, directory } = this.files;
    const name = stagedNameOf(file.name);
    const checksums = await checksumsOf(context, join(directory, name));
    return { ...file, isKept: true, staged: { size: this.files.infoOf(name)?.size ?? 0, checksums } };
  }

  /** Every batch keeps its header, so the transaction index stays true. */
  private async commit(): Promise<void> {
    const { files } = this;
    const names = this.manifest.files.flatMap(({ name, staged }) => (staged ? name : []));
    const indexes = names.filter((name) => baseOffsetOfLog(name) === undefined);
    await this.remove(indexes);
    for (const group of [names.filter((name) => !indexes.includes(name)), indexes]) {
      for (const name of group) files.rename(stagedNameOf(name), name);
      await files.sync();
    }
    this.update(readManifest(files.disk, files.directory) ?? {});
  }
}

export const isUnfinished = (name: string): boolean =>
  name === PARTIAL_COPY || parseOffsetFileName(name)?.leftover === "cleaned";
