// Seeded histories for `writeLog`: whatever producers, coordinators and leaders can legally do to one partition.
import { seededRandom } from "../../support/random.js";

const CODECS = ["none", "gzip", "snappy", "lz4", "zstd"];
const ODD_KEYS = [null, "", { base64: "/w==" }, { base64: "/g==" }];
const MINUTE_MS = 60_000;

export class RandomLog {
  #random;
  #keyCount;
  #producers;
  #leaderEpoch = 0;
  #clock = 0;
  #highWatermark = 0;
  #logStartOffset = 0;
  #logEndOffset = 0;
  #startsBeforeAborts;
  #highestLogStart = Number.POSITIVE_INFINITY;
  /**
   * Where a lagging high watermark may lie: between batches, and outside transactions. A running broker holds back for a
   * transaction whose marker is not yet replicated, but one that has just loaded its log has forgotten it.
   */
  #boundaries = [0];

  /** With `startsBeforeAborts`, the log start never passes an ABORT marker. */
  constructor(seed, { startsBeforeAborts = false } = {}) {
    this.#startsBeforeAborts = startsBeforeAborts;
    this.#random = seededRandom(seed);
    this.#keyCount = this.#random.pick([2, 8, 40]);
    this.#producers = Array.from({ length: this.#random.between(0, 6) }, (_, index) => ({
      producerId: 100 + index,
      producerEpoch: 0,
      baseSequence: 0,
      transactional: index % 3 !== 2,
      inTransaction: false,
    }));
  }

  /** The next `stepCount` steps, dated from `fromMs` to `toMs`, with a high watermark and log start that never fall. */
  continue(stepCount, fromMs, toMs) {
    const random = this.#random;
    const steps = Array.from({ length: stepCount }, (_, index) => {
      this.#clock = Math.floor(fromMs + ((toMs - fromMs) * index) / stepCount);
      return this.#step();
    });
    if (random.chance(0.4)) steps.push({ roll: true });
    const lagging = random.chance(0.3);
    this.#highWatermark = lagging ? this.#batchBoundaryFrom(this.#highWatermark) : this.#logEndOffset;
    if (random.chance(0.15)) this.#logStartOffset += random.below((this.#highWatermark - this.#logStartOffset) / 2);
    this.#logStartOffset = Math.min(this.#logStartOffset, this.#highestLogStart);
    return { steps, highWatermark: this.#highWatermark, logStartOffset: this.#logStartOffset };
  }

  /** Later steps come from new producers, as they must once retention has made a broker forget the old ones. */
  replaceProducers() {
    for (const producer of this.#producers) {
      Object.assign(producer, { producerId: producer.producerId + 100, baseSequence: 0, inTransaction: false });
    }
  }

  #batchBoundaryFrom(lowest) {
    return this.#random.pick(this.#boundaries.filter((offset) => offset >= lowest)) ?? this.#logEndOffset;
  }

  #appended(recordCount, step) {
    this.#logEndOffset += recordCount;
    if (!this.#producers.some((producer) => producer.inTransaction)) this.#boundaries.push(this.#logEndOffset);
    return { ...step, leaderEpoch: this.#leaderEpoch };
  }

  #step() {
    const random = this.#random;
    if (random.chance(0.15)) return { roll: true };
    if (random.chance(0.03)) this.#leaderEpoch++;
    const producer = random.chance(0.7) ? random.pick(this.#producers) : undefined;
    if (!producer) return this.#batch({}, random.chance(0.05));
    if (random.chance(0.08)) {
      producer.producerEpoch++;
      producer.baseSequence = 0;
      if (producer.inTransaction) return this.#marker(producer, "abort");
    }
    // A transaction that wrote nothing to this partition still leaves a marker.
    if (producer.transactional && random.chance(producer.inTransaction ? 0.55 : 0.05)) {
      return this.#marker(producer, random.pick(["commit", "commit", "abort"]));
    }
    const { inTransaction, ...fields } = producer;
    producer.inTransaction = producer.transactional;
    const batch = this.#batch(fields, false);
    producer.baseSequence += batch.records.length;
    return batch;
  }

  #marker(producer, marker) {
    const { producerId, producerEpoch } = producer;
    producer.inTransaction = false;
    if (marker === "abort" && this.#startsBeforeAborts) {
      this.#highestLogStart = Math.min(this.#highestLogStart, this.#logEndOffset);
    }
    return this.#appended(1, { marker, producerId, producerEpoch, timestamp: this.#clock });
  }

  #batch(producerFields, timeless) {
    const random = this.#random;
    const records = Array.from({ length: random.between(1, 5) }, (_, index) => ({
      timestamp: timeless ? -1 : this.#clock - (random.chance(0.2) ? random.below(90 * MINUTE_MS) : 0),
      key: random.chance(0.1) ? random.pick(ODD_KEYS) : `key-${random.below(this.#keyCount)}`,
      value: random.chance(0.2) ? null : random.pick(["", `value-${this.#logEndOffset + index}`, "long ".repeat(40)]),
      headers: random.chance(0.15) ? [{ key: "trace", value: random.pick([null, "", "abc"]) }] : [],
    }));
    return this.#appended(records.length, { ...producerFields, codec: random.pick(CODECS), records });
  }
}
