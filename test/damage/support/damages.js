/**
 * The table's rows. A damage has a `name` and `apply(disk)`, and says what it does:
 *
 * - `hit`: the batches whose records it spoils. All others are intact
 * - `near`: the batch at which it lies, if it is in the log
 * - `nextOffset`: the offset that follows, if it lies at a segment's end
 * - `end`: where the log ends now, if the damage has taken the last batch away
 * - `isHarmless`: a broker leaves files like this, or does without them, so `verify` may pass it
 */
import path from "node:path";
import { namesIn, readFile, writeFile } from "../../crash/support/trees.js";
import { int } from "../../support/bytes.js";
import { isMarker, LOGS } from "./subjects.js";

/** The position and size of each field of a batch's header, and of its first record's length. */
const FIELDS = {
  baseOffset: [0, 8],
  length: [8, 4],
  leaderEpoch: [12, 4],
  magic: [16, 1],
  crc: [17, 4],
  attributes: [21, 2],
  lastOffsetDelta: [23, 4],
  baseTimestamp: [27, 8],
  maxTimestamp: [35, 8],
  producerId: [43, 8],
  producerEpoch: [51, 2],
  baseSequence: [53, 4],
  recordCount: [57, 4],
  records: [61, 1],
};

const CHANGES = {
  "one less": (value) => value - 1n,
  "one more": (value) => value + 1n,
  "far more": (value, size) => value ^ (1n << BigInt(Math.min(8 * size - 2, 40))),
  negative: (value, size) => value ^ (1n << BigInt(8 * size - 1)),
  zero: (value) => (value === 0n ? -1n : 0n),
};

const ATTRIBUTE_CHANGES = {
  "control bit": (value) => value ^ 0x20n,
  "transactional bit": (value) => value ^ 0x10n,
  "another codec": (value) => value ^ 0x01n,
  "unknown codec": (value) => value | 0x07n,
  "delete horizon bit": (value) => value ^ 0x40n,
};

/** No CRC covers these, so each wrong value takes its own way through the reader. */
const UNGUARDED = { baseOffset: ["zero", "one less", "one more", "far more"], magic: ["one less"] };

/** A change returns the file's new bytes, or nothing to remove it. */
const editing = (file, change) => (disk) => writeFile(disk, file, change(Buffer.from(readFile(disk, file))));

const cut = (count) => (bytes) => bytes.subarray(0, -count);
const append = (tail) => (bytes) => Buffer.concat([bytes, Buffer.from(tail)]);
const flip = (position, mask) => (bytes) => {
  bytes[position < 0 ? bytes.length + position : position] ^= mask;
  return bytes;
};
const noise = (size) => Buffer.from(Array.from({ length: size }, (_, slot) => (slot * 167 + 89) % 251));

/** The closed one is the second, which `retain` is never asked to delete. */
const segmentsOf = ({ segments }) => Object.entries({ closed: segments[1], active: segments.at(-1) });

function placesIn({ batches }) {
  const inner = batches.slice(1, -1);
  const data = inner.filter((batch) => !isMarker(batch));
  const [abort, commit] = ["abort", "commit"].map((kind) => inner.find((batch) => batch.kind === kind));
  const places = { "first batch": batches[0], "middle batch": data[data.length >> 1], "last batch": batches.at(-1) };
  return Object.entries({ ...places, "abort marker": abort, "commit marker": commit }).filter(([, batch]) => batch);
}

/** Unless `isFull`, the places take turns at the wrong values of a field that the CRC covers. */
export function* headerDamages(subject, isFull) {
  let turn = 0;
  for (const [state, segment] of segmentsOf(subject)) {
    for (const [place, batch] of placesIn(segment)) {
      if (place === "commit marker" && !isFull) continue;
      turn++;
      for (const [field, [start, size]] of Object.entries(FIELDS)) {
        const changes = field === "attributes" ? ATTRIBUTE_CHANGES : CHANGES;
        const all = Object.keys(changes);
        for (const how of isFull ? all : (UNGUARDED[field] ?? [all[(turn + start) % all.length]])) {
          const at = batch.position + start;
          const change = (bytes) => {
            int(size, changes[how](BigInt(`0x${bytes.toString("hex", at, at + size)}`), size)).copy(bytes, at);
            return bytes;
          };
          const name = `${state} segment, ${place}, ${field}: ${how}`;
          // The fixture's epoch is 0, and -1 stands for none.
          const facts = field === "leaderEpoch" && { hit: [], isHarmless: changes[how](0n, size) === -1n };
          yield { name, near: batch, hit: [batch], ...facts, apply: editing(batch.file, change) };
        }
      }
    }
  }
}

export function* tailDamages(subject) {
  for (const [state, { file, batches }] of segmentsOf(subject)) {
    const last = batches.at(-1);
    const row = (name, change, facts) => ({
      name: `${state} segment, ${name}`,
      near: last,
      nextOffset: last.lastOffset + 1,
      hit: [],
      apply: editing(file, change),
      ...facts,
    });
    const lost = { hit: [last], ...(state === "active" && { end: last.baseOffset }) };
    yield row("last byte cut off", cut(1), lost);
    yield row("cut inside the last header", cut(last.size - 30), lost);
    yield row("cut inside the last base offset", cut(last.size - 5), lost);
    yield row("last batch zeroed", (bytes) => bytes.fill(0, last.position), lost);
    yield row("last batch zeroed from its CRC on", (bytes) => bytes.fill(0, last.position + 17), lost);
    yield row("last batch overwritten", (bytes) => append(noise(last.size))(cut(last.size)(bytes)), lost);
    yield row("zeros appended", append(Buffer.alloc(8192)));
    yield row("3 bytes appended", append(noise(3)));
    yield row("noise appended", append(noise(200)));
    yield row("half a batch appended", (bytes) => {
      const next = Buffer.concat([int(8, last.lastOffset + 1), bytes.subarray(last.position + 8, -10)]);
      return append(next)(bytes);
    });
    yield row("last batch written twice", (bytes) => append(bytes.subarray(last.position))(bytes));
  }
}

const FILE_CHANGES = {
  missing: () => undefined,
  empty: () => Buffer.alloc(0),
  "cut short": (bytes) => bytes.subarray(0, Math.max(bytes.length / 2 - 3, 1)),
  noise: (bytes) => noise(bytes.length),
  "zeros appended": append(Buffer.alloc(816)),
};

/** Of each index, the fields of its last entry, as the position of their last byte from the file's end. */
const INDEX_FIELDS = {
  index: { offset: -5, position: -1 },
  timeindex: { timestamp: -8, offset: -1 },
  txnindex: { producerId: -25, firstOffset: -17, lastOffset: -9 },
};

export function* indexDamages(subject, isFull) {
  for (const [state, segment] of segmentsOf(subject)) {
    for (const [part, fields] of Object.entries(INDEX_FIELDS)) {
      const file = segment.file.replace(/log$/, part);
      if (!readFile(subject.disk, file)) continue;
      const flips = Object.entries(fields).map(([field, position]) => [`wrong ${field}`, flip(position, 0x10)]);
      for (const [how, change] of [...Object.entries(FILE_CHANGES), ...flips]) {
        if (!isFull && (how === "empty" || how === "noise")) continue;
        const isHarmless = part !== "txnindex" && ["missing", "empty"].includes(how);
        const near = segment.batches.findLast(({ kind }) => kind === "abort");
        yield { name: `${state} segment, .${part}: ${how}`, near, hit: [], isHarmless, apply: editing(file, change) };
      }
    }
  }
}

export function* sideFileDamages({ disk, directory }, isFull) {
  const metadata = `${LOGS}/__cluster_metadata-0`;
  const newest = (folder, suffix) => `${folder}/${namesIn(disk, folder, suffix).at(-1)}`;
  const files = [
    newest(directory, ".snapshot"),
    `${directory}/leader-epoch-checkpoint`,
    `${directory}/partition.metadata`,
    ...namesIn(disk, LOGS, "-checkpoint").map((name) => `${LOGS}/${name}`),
    `${LOGS}/meta.properties`,
    `${LOGS}/.kafka_cleanshutdown`,
    newest(metadata, ".checkpoint"),
    newest(metadata, ".log"),
  ];
  for (const file of files) {
    for (const how of isFull ? Object.keys(FILE_CHANGES) : ["missing", "cut short", "noise"]) {
      const name = `${path.relative(LOGS, file)}: ${how}`;
      const isGone = how === "missing" || how === "empty";
      // Nothing else tells where the log starts, so a broker goes back to the first segment too.
      const start = isGone && file.endsWith("log-start-offset-checkpoint") ? { start: 0 } : {};
      // A properties file may hold any other line.
      const isHarmless = isGone || file.endsWith("cleanshutdown") || name === "meta.properties: zeros appended";
      yield { name, file, hit: [], isHarmless, ...start, apply: editing(file, FILE_CHANGES[how]) };
    }
  }
}
