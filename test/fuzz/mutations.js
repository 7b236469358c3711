/** Seeded damage. `KSEG_FUZZ_SCALE` multiplies the number of rounds, and `KSEG_FUZZ_SEED` picks other ones. */
import { crc32c } from "@node-rs/crc32";
import { batchAround, compress, decompress, hex, int, resealLog } from "../support/bytes.js";
import { seededRandom } from "../support/random.js";

const SCALE = Number(process.env.KSEG_FUZZ_SCALE ?? 1);
const SEED = Number(process.env.KSEG_FUZZ_SEED ?? 0);

/** Each round has its own generator, so that a failure can be repeated alone. */
export function* rounds(count) {
  for (let seed = SEED; seed < SEED + count * SCALE; seed++) {
    yield { random: seededRandom(seed), label: `KSEG_FUZZ_SEED=${seed}` };
  }
}

const EXTREMES = [
  ...[0, -1, 2 ** 31 - 1, -(2 ** 31), 2 ** 28].map((value) => int(4, value)),
  ...[0, -1, -2, 2 ** 31, 2 ** 40, 2 ** 53 - 2, 2n ** 63n - 1n, -(2n ** 63n)].map((value) => int(8, value)),
  ...["00", "01", "02", "7f", "80", "ff", "feffffff0f", "ffffffffffffffffff01"].map((bytes) => hex(bytes)),
  ...["\n", "\r", " ", "-1", "9007199254740990", "9".repeat(30), "\\u", "\x1b[2J"].map((text) => Buffer.from(text)),
];

const splice = (bytes, at, removed, added) =>
  Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
const overwrite = (bytes, at, added) => splice(bytes, at, added.length, added).subarray(0, bytes.length);

const IN_PLACE = [
  (bytes, at, random) => overwrite(bytes, at, int(1, (bytes[at] ?? 0) ^ (1 << random.below(8)))),
  (bytes, at, random) => overwrite(bytes, at, random.pick(EXTREMES)),
];

const RESIZING = [
  (bytes, at) => bytes.subarray(0, at),
  (bytes, at, random) => splice(bytes, at, random.below(40), hex()),
  (bytes, at, random) => splice(bytes, at, 0, random.pick(EXTREMES)),
  (bytes, at, random) => splice(bytes, at, 0, bytes.subarray(random.below(bytes.length))),
  (bytes, at, random) => splice(bytes, at, random.below(600), Buffer.alloc(random.below(600))),
];

/** A changed copy. Headers come first in every format, so early bytes are hit more often. */
export function mutate(original, random) {
  let bytes = original;
  do {
    const at = random.below(random.chance(0.3) ? Math.min(bytes.length, 24) : bytes.length);
    bytes = random.pick(random.chance(0.7) ? IN_PLACE : RESIZING)(bytes, at, random);
  } while (random.chance(0.3));
  return Buffer.from(bytes);
}

/** As `[position, size]`. */
const HEADER_FIELDS = [
  [0, 8],
  [8, 4],
  [12, 4],
  [16, 1],
  [22, 1],
  [23, 4],
  [27, 8],
  [35, 8],
  [43, 8],
  [51, 2],
  [53, 4],
  [57, 4],
];

function changeHeaderField(batch, random) {
  const [at, size] = random.pick(HEADER_FIELDS);
  const fitting = EXTREMES.filter((bytes) => bytes.length === size);
  if (fitting.length > 0 && random.chance(0.6)) return overwrite(batch, at, random.pick(fitting));
  return IN_PLACE[0](batch, at + size - 1, random);
}

/** Damage inside the compressed stream's contents, or in the stream itself, under a right length. */
function changeRecords(batch, random) {
  if (batch[16] !== 2 || batch.length === 61) return mutate(batch, random);
  const codec = ["none", "gzip", "snappy", "lz4", "zstd"][batch[22] & 7];
  const stored = batch.subarray(61);
  const payload = random.chance(0.5)
    ? mutate(stored, random)
    : compress(codec, mutate(decompress(codec, stored), random));
  return Buffer.concat([batch.subarray(0, 8), int(4, 49 + payload.length), batch.subarray(12, 61), payload]);
}

function mutateLog(log, random) {
  const batches = [];
  for (let start = 0; start < log.length; start += batches.at(-1).length) {
    batches.push(log.subarray(start, start + 12 + log.readInt32BE(start + 8)));
  }
  if (batches.length === 0) return mutate(batchAround(hex("00")), random);
  const slot = random.below(batches.length);
  const swapIn = () => random.pick(batches);
  batches[slot] = random.pick([mutate, changeHeaderField, changeHeaderField, changeRecords, changeRecords, swapIn])(
    batches[slot],
    random,
  );
  const changed = Buffer.concat(batches);
  return random.chance(0.75) ? resealLog(changed) : changed;
}

/** Damages a healthy file of this kind, mostly with its checksums made right again so that the damage gets past them. */
export function mutateFile(kind, bytes, random) {
  if (kind === "log" || kind === "kraft-snapshot") return mutateLog(bytes, random);
  const changed = mutate(bytes.length > 0 ? bytes : Buffer.alloc(24, 1), random);
  if (kind === "snapshot" && changed.length >= 6 && random.chance(0.75))
    changed.writeUInt32BE(crc32c(changed.subarray(6)), 2);
  return changed;
}
