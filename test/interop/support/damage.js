// Logs that Kafka wrote, ways to damage them, and a count of what survives that shares no code with kseg's reader.
import fs from "node:fs";
import path from "node:path";
import { fixturePath } from "../../support/fixtures.js";
import { filesOf } from "../../support/logs.js";
import { seededRandom } from "../../support/random.js";
import { clean, writeLog } from "./library.js";
import { RandomLog } from "./random-log.js";

export const NOW_MS = Date.UTC(2024, 0, 1);
const PAGE_BYTES = 4096;
const STEPS_PER_SEGMENT = 250;
const PARTITION = "damaged-0";

/** Each batch of a log, as far as their lengths lead. */
export function splitLog(bytes) {
  const batches = [];
  for (let position = 0, end = 0; position + 17 <= bytes.length; position = end) {
    end = position + 12 + bytes.readInt32BE(position + 8);
    if (end < position + 17 || end > bytes.length) break;
    batches.push({ position, bytes: bytes.subarray(position, end) });
  }
  return batches;
}

export const batchesIn = (directory) =>
  filesOf(directory).flatMap((file) => splitLog(fs.readFileSync(file)).map(({ bytes }) => bytes.toString("latin1")));

const inSegments = (steps) =>
  steps
    .filter((step) => !step.roll)
    .flatMap((step, slot) => (slot > 0 && slot % STEPS_PER_SEGMENT === 0 ? [{ roll: true }, step] : [step]));

const history = (seed) =>
  inSegments(new RandomLog(seed).continue(3.4 * STEPS_PER_SEGMENT, NOW_MS - 3_600_000, NOW_MS).steps);

/** Each writes a log directory with one partition. */
const SOURCES = {
  "all codecs, with transactions": (directory) => writeLog(directory, { steps: history(2), now: NOW_MS }),

  /** Each value is a whole batch, with the very offset of the record that holds it. */
  async "batches as values"(directory) {
    const random = seededRandom(1);
    const holding = (value) => ({ records: [{ timestamp: NOW_MS, value }] });
    const values = Array.from({ length: 3 * STEPS_PER_SEGMENT }, () => "v".repeat(random.below(300)));
    await writeLog(directory, { steps: values.map(holding), now: NOW_MS });
    const inner = batchesIn(directory).map((text) => ({ base64: Buffer.from(text, "latin1").toString("base64") }));
    fs.rmSync(path.dirname(directory), { recursive: true });
    await writeLog(directory, { steps: inSegments(inner.map(holding)), now: NOW_MS });
  },

  async compacted(directory) {
    const random = seededRandom(2);
    const record = () => ({
      timestamp: NOW_MS,
      key: `key-${random.below(1000)}`,
      value: "v".repeat(random.below(200)),
    });
    const step = () => ({ records: Array.from({ length: random.between(1, 3) }, record) });
    await writeLog(directory, { steps: inSegments(Array.from({ length: 4 * STEPS_PER_SEGMENT }, step)), now: NOW_MS });
    await clean(directory, { now: NOW_MS });
  },

  "formats 0, 1 and 2": (directory) =>
    fs.cpSync(fixturePath("kafka-2.1.1", "logs", "upgraded-0"), directory, { recursive: true }),
};

/** The partitions, each alone in a log directory that a power cut has left with nothing known to be flushed. */
export async function writeSources(root) {
  const sources = [];
  for (const [name, write] of Object.entries(SOURCES)) {
    const logs = path.join(root, `source-${sources.length}`);
    const directory = path.join(logs, PARTITION);
    await write(directory);
    fs.rmSync(path.join(logs, ".kafka_cleanshutdown"), { force: true });
    fs.writeFileSync(path.join(logs, "recovery-point-offset-checkpoint"), "0\n0\n");
    sources.push({ name, directory, batches: new Set(batchesIn(directory)) });
  }
  return sources;
}

const flip = (bytes, position, random) => bytes.fill(bytes[position] ^ (1 << random.below(8)), position, position + 1);

function pageOf(bytes, random) {
  const start = PAGE_BYTES * random.below(Math.ceil(bytes.length / PAGE_BYTES));
  return bytes.subarray(start, start + PAGE_BYTES);
}

const overwriting = (contentsOf) => (bytes, random, others) => {
  const page = pageOf(bytes, random);
  page.fill(contentsOf(random, others));
  return bytes;
};

/** Each gets a copy of one segment's bytes, and those of all segments. */
export const DAMAGES = {
  "A flipped bit": (bytes, random) => flip(bytes, random.below(bytes.length), random),
  "A flipped bit outside the CRC": (bytes, random) =>
    flip(bytes, random.pick(splitLog(bytes)).position + random.below(17), random),
  "A page of zeros": overwriting(() => 0),
  "A page of noise": overwriting((random) => Buffer.alloc(PAGE_BYTES).map(() => random.below(256))),
  "A page from elsewhere in the log": overwriting((random, others) => pageOf(random.pick(others), random)),
  "A file cut short": (bytes, random) => bytes.subarray(0, random.below(bytes.length)),
};

/** Damages one segment of a partition, and gives the batches of all its segments that are still as they were. */
export function damageOne(directory, damage, random) {
  const files = filesOf(directory).filter((file) => fs.statSync(file).size > 0);
  const originals = files.map((file) => fs.readFileSync(file));
  const slot = random.below(files.length);
  const damaged = damage(Buffer.from(originals[slot]), random, originals);
  fs.writeFileSync(files[slot], damaged);
  const isIntact = ({ position, bytes }) => bytes.equals(damaged.subarray(position, position + bytes.length));
  return originals
    .flatMap((bytes, one) => splitLog(bytes).filter((batch) => one !== slot || isIntact(batch)))
    .map(({ bytes }) => bytes.toString("latin1"));
}
