/** Remarks on why a dump may not show what its user wants, from a sample of each partition. */

import { dirname, join } from "node:path";
import { KsegError } from "../../base/errors.js";
import { printable, shellPath } from "../../base/shell.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import { SCHEMAS_TOPIC } from "../../codec/files/names.js";
import { idHeaderOf, schemaIdOf } from "../../codec/payload/framing.js";
import { mayHoldPayloads } from "../../codec/payload/reader.js";
import { STOP } from "../../log/damage.js";
import { labelOf } from "../../log/location.js";
import { RecordFilter, type RecordFilters } from "../query/filter.js";
import type { QuerySource } from "../query/source.js";

const SAMPLE_RECORDS = 100;

export class Hints {
  private hasNamedRegistry = false;
  private absentFields: readonly string[] | undefined;

  constructor(
    private readonly filters: RecordFilters,
    private readonly remark: (text: string) => void,
  ) {}

  async beforeRecords(source: QuerySource): Promise<void> {
    const { log } = source;
    if (this.hasNamedRegistry || this.filters.schemaSet || !log.name || !mayHoldPayloads(log.name.topic)) return;
    const registry = join(log.logDirectory?.path ?? dirname(log.directory), `${SCHEMAS_TOPIC}-0`);
    if (!log.context.disk.stat(registry)) return;
    await sample(source, (record) => (this.hasNamedRegistry ||= looksEncoded(record)));
    if (this.hasNamedRegistry)
      this.remark(
        `${labelOf(log)}: records look encoded with a schema; to decode them, give \`schemas\` ${shellPath(registry)}`,
      );
  }

  /** For a partition in which nothing matched. */
  async afterNoMatch(source: QuerySource): Promise<void> {
    const { where, schemaSet } = this.filters;
    if (!where || this.absentFields?.length === 0) return;
    const filter = new RecordFilter({ where, schemaSet, topic: source.log.name?.topic });
    let hasRead = false;
    await sample(source, (record) => {
      filter.admitsRecord(record);
      hasRead ||= filter.unreadable === undefined;
      return filter.absentFields.length === 0;
    });
    if (hasRead) this.absentFields = filter.absentFields.filter((path) => this.absentFields?.includes(path) ?? true);
  }

  /** For a run in which nothing matched. */
  finish(): void {
    for (const path of this.absentFields ?? [])
      this.remark(`nothing matched, and no record in a sample has the field ${printable(path)}; check its spelling`);
  }
}

const looksEncoded = (record: RecordCursor): boolean =>
  schemaIdOf(record.bytes, record.valueStart, record.valueLength) > 0 ||
  (record.keyLength !== 8 && schemaIdOf(record.bytes, record.keyStart, record.keyLength) > 0) ||
  (idHeaderOf(record, "value") ?? idHeaderOf(record, "key")) !== undefined;

/** The first records of the first and the last segment, until `isEnough`. Damage is left for the dump to report. */
async function sample({ log, segments }: QuerySource, isEnough: (record: RecordCursor) => boolean): Promise<void> {
  const records = new RecordCursor(log.context.limits);
  let isDone = false;
  for (const segment of new Set([...segments.slice(0, 1), ...segments.slice(-1)])) {
    let count = 0;
    const walk = log.batches({ segments: [segment] }, "stop").each((batch) => {
      if (batch.isControl) return undefined;
      for (records.open(batch); records.next(); )
        if ((isDone = isEnough(records)) || ++count === SAMPLE_RECORDS) return STOP;
      return undefined;
    });
    await walk.catch((error) => {
      if (!(error instanceof KsegError)) throw error;
    });
    if (isDone) return;
  }
}
