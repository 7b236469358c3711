/** What each key of one partition weighs, with no object per key. */
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import { ABSENT, KeyTable } from "../../keys/table.js";

export const HEAVIEST_KEYS = 10;

/** A key's numbers. Those of its latest record are negative for a tombstone. */
const [RECORDS, BYTES, LATEST_BYTES, FIELDS] = [0, 1, 2, 3];
const KEYS_PER_PAGE = 4096;

export class KeyWeights {
  private readonly numbers = new KeyTable();
  private readonly pages: Float64Array[] = [];
  /** Weights only grow, so a key that is not among these can get in only when it is seen again. */
  private readonly leaders = new Map<number, Uint8Array>();
  /** At most the weight of the lightest leader. */
  private thresholdBytes = 0;
  size = 0;

  add(record: RecordCursor, bytes: number): void {
    let number = this.numbers.get(record.bytes, record.keyStart, record.keyLength);
    if (number === ABSENT) {
      number = this.size++;
      this.numbers.put(record.bytes, record.keyStart, record.keyLength, number);
      if (number % KEYS_PER_PAGE === 0) this.pages.push(new Float64Array(KEYS_PER_PAGE * FIELDS));
    }
    const page = this.pages[Math.floor(number / KEYS_PER_PAGE)];
    const at = (number % KEYS_PER_PAGE) * FIELDS;
    page[at + RECORDS]++;
    page[at + BYTES] += bytes;
    page[at + LATEST_BYTES] = record.valueLength < 0 ? -bytes : bytes;
    if (page[at + BYTES] > this.thresholdBytes && !this.leaders.has(number)) this.admit(number, record);
  }

  tally() {
    const [live, tombstone, superseded] = Array.from({ length: 3 }, () => ({ records: 0, bytes: 0 }));
    for (let number = 0; number < this.size; number++) {
      const latestBytes = this.field(number, LATEST_BYTES);
      const latest = latestBytes < 0 ? tombstone : live;
      latest.records++;
      latest.bytes += Math.abs(latestBytes);
      superseded.records += this.field(number, RECORDS) - 1;
      superseded.bytes += this.field(number, BYTES) - Math.abs(latestBytes);
    }
    return { live, tombstone, superseded };
  }

  heaviest(): { key: Uint8Array; records: number; bytes: number }[] {
    return Array.from(this.leaders, ([number, key]) => ({
      key,
      records: this.field(number, RECORDS),
      bytes: Math.round(this.field(number, BYTES)),
    }));
  }

  private field(number: number, field: number): number {
    return this.pages[Math.floor(number / KEYS_PER_PAGE)][(number % KEYS_PER_PAGE) * FIELDS + field];
  }

  private admit(number: number, record: RecordCursor): void {
    const { leaders } = this;
    if (leaders.size === HEAVIEST_KEYS) {
      let lightest = number;
      for (const leader of leaders.keys())
        if (this.field(leader, BYTES) < this.field(lightest, BYTES)) lightest = leader;
      this.thresholdBytes = this.field(lightest, BYTES);
      if (!leaders.delete(lightest)) return;
    }
    leaders.set(number, Buffer.from(record.borrowKey() ?? []));
  }
}
