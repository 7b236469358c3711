import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { compact, decodeBatches, erase, recompress, repair, undo, verify } from "#src/index.js";
import { fileOf, NOW_MS, PARTITION, writeLogDirectory } from "../crash/support/log-directories.js";
import { ksegExits } from "../support/cli.js";
import { restoreFixture } from "../support/fixtures.js";
import { batchesOf, editFile, filesOf, flipBit, recordsOf, scratchDirectory, treeOf } from "../support/logs.js";
import { seededRandom } from "../support/random.js";

const DELETED = { "cleanup.policy": "delete" };
const COMPACTED = { "cleanup.policy": "compact" };
const SEGMENTS = ["a=1 | b=1 c=1", "7: d=1 | b=2 | 7: ABORT", "a= | c=2 | d=2", "e=2 | f=1"];

function replica(t, segments = SEGMENTS, options = {}) {
  return path.join(writeLogDirectory(scratchDirectory(t), { [PARTITION]: segments }, options), PARTITION);
}

const bytesOf = (directory) => Buffer.concat(filesOf(directory).map((file) => fs.readFileSync(file)));
const logOf = (directory, base, ending = "log") => fileOf(path.dirname(directory), base, ending);

function spoil(directory, offset) {
  const file = filesOf(directory).findLast((log) => Number.parseInt(path.basename(log), 10) <= offset);
  const { position } = decodeBatches(fs.readFileSync(file)).find(({ lastOffset }) => lastOffset >= offset);
  flipBit(file, position + 62);
}

function removeSegment(directory, base) {
  for (const ending of ["log", "index", "timeindex", "txnindex"])
    fs.rmSync(logOf(directory, base, ending), { force: true });
}

async function heal(directory, from, options) {
  const { partitions, remaining } = await repair(directory, { from, execute: true, ...options });
  assert.equal(partitions[0].reason, undefined);
  assert.deepEqual([remaining, partitions[0].details.losses], [[], []]);
  const { findings } = await verify(directory, { deep: true, config: options?.config });
  assert.deepEqual(
    findings.filter(({ severity }) => severity !== "note"),
    [],
  );
  return partitions[0];
}

async function assertRefused(directory, from, code, problem, options) {
  const before = treeOf(directory);
  const [{ reason }] = (await repair(directory, { from, execute: true, ...options })).partitions;
  assert.equal(reason?.code, code, reason?.problem);
  assert.match(reason.problem, problem);
  assert.deepEqual(treeOf(directory), before);
}

const DAMAGES = {
  "a flipped bit": (directory) => spoil(directory, 4),
  "a damaged ABORT marker": (directory) => spoil(directory, 5),
  "the very first batch": (directory) => spoil(directory, 0),
  "the very last batch": (directory) => spoil(directory, 10),
  "a missing segment": (directory) => removeSegment(directory, 3),
  "two missing segments": (directory) => [3, 6].map((base) => removeSegment(directory, base)),
  "a missing first segment": (directory) => removeSegment(directory, 0),
  "a missing active segment": (directory) => removeSegment(directory, 9),
  "a segment cut in half": (directory) => fs.truncateSync(logOf(directory, 3), 250),
  "an emptied active segment": (directory) => fs.truncateSync(logOf(directory, 9)),
};

for (const [title, damage] of Object.entries(DAMAGES)) {
  test(`${title} comes from a donor that rolls elsewhere, and undo takes that back`, async (t) => {
    const [own, donor] = [
      replica(t),
      replica(t, ["a=1 | b=1 c=1 | 7: d=1", "b=2 | 7: ABORT | a=", "c=2 | d=2 | e=2", "f=1"]),
    ];
    damage(own);
    const [damaged, untouched, backup] = [treeOf(own), treeOf(path.dirname(donor)), scratchDirectory(t)];
    assert.equal((await repair(own, { from: donor })).partitions[0].outcome, "planned");
    assert.deepEqual(treeOf(own), damaged);
    await heal(own, path.dirname(donor), { backup });
    assert.deepEqual(bytesOf(own), bytesOf(donor));
    assert.deepEqual(treeOf(path.dirname(donor)), untouched);
    assert.equal((await heal(own, donor)).outcome, "unchanged");
    assert.equal((await undo(backup, { execute: true })).partitions[0].reason, undefined);
    assert.deepEqual(treeOf(own), damaged);
  });
}

test("two damaged copies heal each other, wherever they roll and are damaged", async (t) => {
  let healed = 0;
  for (let seed = 0; seed < Number(process.env.KSEG_SEEDS ?? 20); seed++) {
    const random = seededRandom(seed);
    const batches = Array.from({ length: 8 }, (_, slot) =>
      random.pick([
        [`a=${slot} b=${slot}`],
        [`c=${slot}`],
        ["a="],
        [`7: d=${slot}`, `e=${slot}`, `7: ${random.pick(["COMMIT", "ABORT"])}`],
      ]),
    ).flat();
    const rolled = () => batches.reduce((text, batch) => text + random.pick(["|", "|", "\n"]) + batch).split("\n");
    const copies = [replica(t, rolled()), replica(t, rolled())];
    const pristine = bytesOf(copies[0]);
    for (const directory of copies) {
      const file = random.pick(filesOf(directory));
      const at = random.below(fs.statSync(file).size);
      random.pick([
        () => flipBit(file, at),
        () => flipBit(file, random.pick(decodeBatches(fs.readFileSync(file))).position + random.below(17)),
        () => editFile(file, (bytes) => bytes.fill(0xa5, at, Math.min(at + 300, bytes.length))),
        () => fs.truncateSync(file, at),
        () => fs.rmSync(file),
      ])();
    }
    // A batch is gone for good only if neither copy has its bytes from the attributes on.
    const left = Buffer.concat(copies.map(bytesOf));
    const starts = [...decodeBatches(pristine).map(({ position }) => position), pristine.length];
    const isWhole = starts.slice(1).every((end, slot) => left.includes(pristine.subarray(starts[slot] + 17, end)));
    const options = { execute: true, config: random.pick([DELETED, COMPACTED, {}]) };
    for (const [own, donor] of [copies, copies.toReversed()]) {
      const before = treeOf(own);
      const [{ notes, reason = notes.find((note) => /other replica cannot/.test(note)) }] = (
        await repair(own, { ...options, from: donor })
      ).partitions;
      if (reason?.code) assert.deepEqual(treeOf(own), before, `seed ${seed}`);
      if (!reason) assert.ok(bytesOf(own).equals(pristine), `seed ${seed} lost or changed a batch`);
      assert.equal(reason === undefined, isWhole, `seed ${seed}: ${reason?.problem}`);
      if (!reason)
        assert.deepEqual(
          (await verify(own)).findings.filter(({ severity }) => severity !== "note"),
          [],
          `seed ${seed}`,
        );
    }
    healed += Number(isWhole);
  }
  assert.ok(healed > 10);
});

for (const fixture of ["kafka-2.1.1", "kafka-4.4.0", "kafka-4.4.0-killed"]) {
  test(`every partition that ${fixture} wrote gets its bytes back from another node's log directory`, async (t) => {
    const [own, donor] = [scratchDirectory(t), scratchDirectory(t)];
    for (const logs of [own, donor]) restoreFixture(fixture, logs);
    const names = fs.readdirSync(own).filter((name) => /-\d+$/.test(name) && !name.startsWith("__cluster"));
    for (const name of names) {
      const files = filesOf(path.join(own, name)).filter((file) => fs.statSync(file).size > 0);
      if (files.length > 0) flipBit(files[0], 30);
      if (files.length > 2) fs.rmSync(files[1]);
    }
    const { partitions } = await repair(own, { from: donor, execute: true });
    assert.deepEqual(
      partitions.filter(({ outcome }) => outcome === "refused").map(({ reason }) => reason),
      [],
    );
    // It also cuts off what a killed broker left unfinished.
    await repair(donor, { execute: true });
    for (const name of names) assert.ok(bytesOf(path.join(own, name)).equals(bytesOf(path.join(donor, name))), name);
  });
}

test("a compacted segment's lost end, which only its index shows, is filled too", async (t) => {
  const [own, donor] = [path.join(scratchDirectory(t), PARTITION), replica(t)];
  fs.cpSync(donor, own, { recursive: true });
  fs.truncateSync(logOf(own, 0), batchesOf(own)[1].position);
  await heal(own, donor, { config: COMPACTED });
  assert.deepEqual(bytesOf(own), bytesOf(donor));
});

test("a recompressed donor, a renamed one and the second of two all serve", async (t) => {
  const [own, bad, donor] = [replica(t), replica(t), replica(t)];
  const records = recordsOf(own);
  await recompress(donor, { codec: "gzip", execute: true });
  const copy = path.join(scratchDirectory(t), "copy");
  fs.cpSync(donor, copy, { recursive: true });
  for (const directory of [own, bad]) spoil(directory, 7);
  await ksegExits(0, ["repair", own, "--from", bad, "--from", copy, "--execute"]);
  assert.deepEqual(recordsOf(own), records);
});

test("a donor is refused if it is of another topic or partition, diverges, or lacks the range", async (t) => {
  const own = replica(t);
  spoil(own, 7);
  const changed = (change, segments) => {
    const donor = replica(t, segments);
    change(donor);
    return donor;
  };
  const otherId = (donor) =>
    fs.writeFileSync(path.join(donor, "partition.metadata"), `version: 0\ntopic_id: ${"A".repeat(21)}Q`);
  await assertRefused(own, changed(otherId), "no-donor", /another topic/);
  await assertRefused(own, own, "no-donor", /no other copy/);
  await assertRefused(own, writeLogDirectory(scratchDirectory(t), { "t-1": SEGMENTS }), "no-donor", /no other copy/);
  await assertRefused(own, replica(t, SEGMENTS.with(2, "a= | c=2 | x=9")), "donor-diverges", /offset 8/);
  const newEpoch = (donor) => {
    const raise = (bytes, from) =>
      decodeBatches(bytes)
        .slice(from)
        .forEach(({ position }) => void bytes.writeInt32BE(1, position + 12));
    editFile(logOf(donor, 6), (bytes) => raise(bytes, 1));
    fs.writeFileSync(path.join(donor, "leader-epoch-checkpoint"), "0\n2\n0 0\n1 7\n");
  };
  await assertRefused(
    own,
    changed(newEpoch, [...SEGMENTS.slice(0, 2), "a= | z=1"]),
    "donor-diverges",
    /leader epoch 1/,
  );
  await assertRefused(
    own,
    changed((donor) => spoil(donor, 7)),
    "donor-incomplete",
    /offsets 7 to 7 too: at byte/,
  );
  await assertRefused(own, replica(t, SEGMENTS.slice(0, 2)), "donor-incomplete", /offsets 7 to 7/);
  await assertRefused(
    own,
    changed((donor) => removeSegment(donor, 6)),
    "donor-incomplete",
    /7 to 7/,
    { config: COMPACTED },
  );
  await assert.rejects(repair(own, { from: own, salvage: true }), { code: "conflicting-options" });
});

test("an intact batch is not dropped because another has its offsets", async (t) => {
  const own = replica(t);
  const rival = fs.readFileSync(logOf(replica(t, SEGMENTS.with(0, "x=9 | b=1 c=1")), 0));
  editFile(logOf(own, 0), (bytes) => Buffer.concat([rival.subarray(0, decodeBatches(rival)[1].position), bytes]));
  await assertRefused(own, replica(t), "damaged", /have the same offsets/);
});

/** Each pass is two days after the last, so that tombstones and markers expire. */
async function clean(directory, passes) {
  const config = { ...COMPACTED, "segment.index.bytes": 12 };
  for (let pass = 0; pass < passes; pass++)
    await compact(directory, { config, execute: true, now: BigInt(NOW_MS + pass * 2 * 86_400_000) });
  return directory;
}

const LAST = "7: y=1 | 7: COMMIT | z=1";

test("a value or an aborted record does not come back where this log has dropped what hid it", async (t) => {
  for (const [segments, problem] of [
    [["k=1 | b=1", "c=1 | k= | d=1", LAST], /key at offset 0/],
    [["7: k=1 | b=1", "c=1 | 7: ABORT | d=1", LAST], /transaction at offset 0/],
  ]) {
    const own = await clean(replica(t, segments), 3);
    spoil(own, 1);
    await assertRefused(own, replica(t, segments), "would-revive", problem, { config: COMPACTED });
  }
});

test("nor where the topic is no longer compacted", async (t) => {
  const segments = ["k=1 | b=1", "c=1 | k= | d=1", LAST];
  const own = await clean(replica(t, segments), 3);
  spoil(own, 1);
  await assertRefused(own, replica(t, segments), "would-revive", /key at offset 0/, { config: DELETED });
});

test("nor does one stay where the donor has dropped what hides it", async (t) => {
  for (const [segments, problem] of [
    [["k=1 | b=1", "c=1 | k= | d=1", LAST], /key at offset 0/],
    [["7: k=1 | b=1", "c=1 | 7: ABORT | d=1", LAST], /transaction at offset 0/],
  ]) {
    const own = replica(t, segments);
    spoil(own, 3);
    await assertRefused(own, await clean(replica(t, segments), 3), "would-revive", problem, { config: COMPACTED });
  }
});

test("a donor that ends before this log's cleaned part cannot vouch for it", async (t) => {
  const segments = ["k=1 | b=1", "c=1 | k= | d=1", LAST];
  const own = await clean(replica(t, segments), 3);
  spoil(own, 1);
  await assertRefused(own, replica(t, segments.slice(0, 1)), "would-revive", /key at offset 0/, { config: COMPACTED });
});

test("it warns where records that were erased only here may come back", async (t) => {
  const segments = ["a=1 | k=1 | b=1", "c=1 | j=2 d=1", "e=1"];
  for (const isErased of [false, true]) {
    const own = replica(t, segments);
    if (isErased) await erase(own, { keys: ["k", "j"], noBackup: true, execute: true });
    spoil(own, 0);
    const { warnings } = await heal(own, replica(t, segments), { config: DELETED });
    assert.equal(/erase them again/.test(warnings.join()), isErased);
  }
});

test("copies that were cleaned differently are mixed where that is harmless, and the cleaner looks again", async (t) => {
  const segments = ["k=1 | b=1", "c=1 | k=2 | d=1", LAST];
  const own = await clean(replica(t, segments), 1);
  spoil(own, 1);
  await heal(own, replica(t, segments), { config: COMPACTED });
  assert.deepEqual(
    batchesOf(own).map(({ baseOffset }) => baseOffset),
    [0, 1, 2, 3, 4, 5, 6, 7],
  );
  assert.equal(fs.readFileSync(path.join(own, "../cleaner-offset-checkpoint"), "utf8"), "0\n1\nt 0 0\n");

  const dirty = replica(t, segments);
  spoil(dirty, 0);
  await heal(dirty, await clean(replica(t, segments), 1), { config: COMPACTED });
  assert.deepEqual(
    batchesOf(dirty).map(({ baseOffset }) => baseOffset),
    [1, 2, 3, 4, 5, 6, 7],
  );
});
