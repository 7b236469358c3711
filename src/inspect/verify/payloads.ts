/** Finds the records that a consumer's deserializer would fail on. */

import { formatCount } from "../../base/human.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { SchemaSet } from "../../codec/payload/catalog.js";
import { PayloadReader } from "../../codec/payload/reader.js";
import type { Fault } from "./findings.js";

export interface PayloadJob {
  readonly schemaSet: SchemaSet;
  readonly topic: string | null;
  /** No consumer gets the records below it. */
  readonly logStartOffset: number;
}

/** Records that follow each other make one fault, since a consumer has to skip them all. */
export class PayloadCheck {
  private readonly reader: PayloadReader;
  private run: { position: number; offset: number; lastOffset: number; reason: string; count: number } | undefined;

  constructor(
    private readonly job: PayloadJob,
    private readonly file: string,
    private readonly report: (fault: Fault) => void,
  ) {
    this.reader = new PayloadReader(job.schemaSet, job.topic);
  }

  /** For a batch whose records are sound. */
  visit(batch: BatchView, records: RecordCursor): void {
    if (batch.isControl || this.reader.isInternal) return;
    for (records.open(batch); records.next(); ) {
      const { offset } = records;
      const reason = offset < this.job.logStartOffset ? undefined : this.reader.problemOf(records);
      if (reason === undefined) {
        this.finish();
        continue;
      }
      this.run ??= { position: batch.position, offset, lastOffset: offset, reason, count: 0 };
      this.run.lastOffset = offset;
      this.run.count++;
    }
  }

  finish(): void {
    if (!this.run) return;
    const { reason, count, ...place } = this.run;
    const nextOffset = place.lastOffset + 1;
    const records = count > 1 ? `${formatCount(count)} records in a row, and in the first ` : "";
    const problem = `${records}${reason}; a consumer can skip to offset ${nextOffset}`;
    this.report({ kind: "undecodable-record", file: this.file, ...place, nextOffset, problem });
    this.run = undefined;
  }
}
