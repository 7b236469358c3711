/**
 * The table's columns. Each has `line(scene)`, the words after `kseg`, or nothing if it has no question for this scene.
 *
 * A reader has `claims(report, scene, result)`, which checks what is particular to it and returns what it says of the
 * log's `start` and `end`, and of the `outcome` of `scene.probe`. A writer has `asked(scene, report)` for `judgeWrite`,
 * or a `judge(scene, cell)` of its own. It may `prepare(disk)`, run `after` another column, or write to an `output`.
 */
import assert from "node:assert/strict";
import { listingOf, readFile, requireSameFiles, writeFile } from "../../crash/support/trees.js";
import { contractOf, jsonLines } from "../../support/cli.js";
import { offsetsOf, storedRecords } from "./judge.js";
import { ASIDE, isMarker, LOGS, REPLICA } from "./subjects.js";

export const IN_DOUBT = "in-doubt";
const BACKUP = `${ASIDE}-backup`;

/** Commands that open no log. */
export const WITHOUT_COLUMN = ["completion"];

const boundsOf = (report) => ({ start: report?.logStartOffset, end: report?.logEndOffset });
const keyArgument = ({ key }) => (typeof key === "string" ? key : `base64:${key.base64}`);
const batchAt = ({ batches }, offset) => batches.find(({ lastOffset }) => lastOffset >= offset);
const intactBatches = ({ subject, damage }) => subject.batches.filter((batch) => !damage.hit.includes(batch));

/** Whether a `read_committed` consumer gets its records. */
const isServed = ({ lastStableOffset }, batch) =>
  !isMarker(batch) && (batch.outcome ?? "committed") === "committed" && batch.baseOffset < lastStableOffset;

const isMarkedBad = ({ marks = [] }) => marks.some((mark) => mark.startsWith("bad-"));

/** With exit 0 and no mark, a record that is shown has to be the one that Kafka wrote. */
function requireTrue({ subject }, records, status) {
  for (const record of records.filter((one) => status === 0 && !isMarkedBad(one))) {
    const written = batchAt(subject, record.offset)?.records.find(({ offset }) => offset === record.offset);
    assert.deepEqual(contractOf(record), written, `it shows a false record at offset ${record.offset}, with exit 0`);
  }
}

function requireShown(records, offsets) {
  const shown = new Set(records.map(({ offset }) => offset));
  const missing = offsets.filter((offset) => !shown.has(offset));
  assert.ok(missing.length === 0, `it leaves out the intact offsets ${missing}`);
}

function outcomeByMarks(records, { probe }) {
  const record = records.find((one) => one.offset === probe.offset && !isMarkedBad(one));
  if (!record) return undefined;
  const outcomes = { aborted: "aborted", undecided: "open", "in-doubt": IN_DOUBT };
  return outcomes[record.marks?.findLast((mark) => mark in outcomes)] ?? "committed";
}

/** What `verify` is given has to hold the damaged file. */
const holderOf = ({ subject, damage }) =>
  damage.file && !damage.file.startsWith(subject.directory) ? LOGS : subject.directory;

const READERS = {
  dump: {
    line: ({ subject }) => ["dump", subject.directory],
    parse: jsonLines,
    claims(lines, scene, { status }) {
      const batches = lines.map(({ baseOffset }) => ({ offset: baseOffset }));
      requireShown(
        batches,
        intactBatches(scene).map(({ baseOffset }) => baseOffset),
      );
      return { end: status === 0 ? lines.findLast((line) => "lastOffset" in line).lastOffset + 1 : undefined };
    },
  },
  "dump --records": {
    line: ({ subject }) => ["dump", subject.directory, "--records"],
    parse: jsonLines,
    claims(records, scene, { status }) {
      requireTrue(scene, records, status);
      if (records.length === 0 && status !== 0 && scene.damage.file) return {};
      const data = intactBatches(scene).filter((batch) => !isMarker(batch));
      requireShown(records, data.flatMap(offsetsOf));
      const first = records.find(({ marks }) => !marks?.includes("below-log-start"));
      return { start: first.offset, outcome: outcomeByMarks(records, scene) };
    },
  },
  "dump --isolation read_committed": {
    line: ({ subject }) => ["dump", subject.directory, "--isolation", "read_committed"],
    parse: jsonLines,
    claims(records, scene, { status }) {
      const { subject, damage } = scene;
      requireTrue(scene, records, status);
      for (const { offset } of records.filter(({ marks }) => !marks)) {
        const batch = batchAt(subject, offset);
        if (batch && !damage.hit.includes(batch))
          assert.ok(isServed(subject, batch), `it shows ${batch.outcome} ${offset}`);
      }
      const served = subject.batches.filter((batch) => isServed(subject, batch)).flatMap(offsetsOf);
      if (status === 0)
        requireShown(
          records,
          served.filter((offset) => offset >= subject.start && offset < (damage.end ?? subject.end)),
        );
      return { outcome: outcomeByMarks(records, scene) };
    },
  },
  "dump --latest": {
    line: ({ subject }) => ["dump", subject.directory, "--latest"],
    parse: jsonLines,
    claims(records, scene, { status }) {
      requireTrue(scene, records, status);
      const { subject, damage } = scene;
      const stable = subject.batches.filter(
        (batch) => isServed(subject, batch) && batch.baseOffset < (damage.end ?? subject.end),
      );
      const latest = new Map(stable.flatMap((batch) => batch.records).map((one) => [JSON.stringify(one.key), one]));
      for (const { key, offset } of status === 0 ? records : [])
        assert.equal(offset, latest.get(JSON.stringify(key)).offset, "it shows an old value as current, with exit 0");
      return { outcome: outcomeByMarks(records, scene) };
    },
  },
  export: {
    line: ({ subject }) => ["export", subject.directory, "--format", "csv", "--output", ASIDE],
    judge(scene, { before, disk, report, status }) {
      requireSameFiles(listingOf(disk, LOGS), listingOf(before, LOGS));
      const text = report.partitions.map(({ files }) => readFile(disk, files[0])).join();
      const rows = Array.from(text.matchAll(/^"[\w-]+",0,(\d+),/gm), ([, offset]) => ({ offset: Number(offset) }));
      if (rows.length === 0 && status !== 0 && scene.damage.file) return {};
      const intact = intactBatches(scene).flatMap((batch) => (isMarker(batch) ? [] : offsetsOf(batch)));
      requireShown(rows, intact);
      if (status === 0)
        assert.ok(
          rows.every(({ offset }) => offset < scene.subject.end),
          "a false offset, with exit 0",
        );
      return {};
    },
  },
  "dump-log": {
    line: ({ subject, damage }) => {
      const file = damage.near?.file ?? subject.segments[0].file;
      const files = ["log", "index", "timeindex"].map((part) => file.replace(/log$/, part));
      return ["dump-log", "--deep-iteration", "--files", files.join(",")];
    },
    parse: null,
    claims: () => ({}),
  },
  "lookup --offset": {
    line: ({ subject, probe }) => ["lookup", subject.directory, "--offset", probe.offset],
    claims({ record, partitions: [{ transaction }] }, scene, { status }) {
      if (status === 0) assert.equal(record?.offset, scene.probe.offset, "it misses an intact record, with exit 0");
      if (record?.offset !== scene.probe.offset) return {};
      requireTrue(scene, [record], status);
      return { outcome: transaction?.state === "unknown" ? IN_DOUBT : transaction?.state };
    },
  },
  "lookup --offset, past the end": {
    line: ({ subject }) => ["lookup", subject.directory, "--offset", subject.end],
    claims({ partitions: [{ outcome, range }] }, _, { stderr }) {
      // It exits with 1 whatever the state of the log.
      return { ...boundsOf(range), isSure: outcome === "out-of-range" && stderr === "" };
    },
  },
  "lookup --timestamp": {
    line: ({ subject, probe }) => ["lookup", subject.directory, "--timestamp", probe.timestamp],
    claims({ record }, { subject, probe }, { status }) {
      const records = subject.batches.flatMap((batch) => batch.records);
      const first = records.find(({ offset, timestamp }) => offset >= subject.start && timestamp >= probe.timestamp);
      if (status === 0) assert.deepEqual(record && contractOf(record), first, "another record, with exit 0");
      return {};
    },
  },
  "lookup --key": {
    line: ({ subject, probe }) => ["lookup", subject.directory, "--key", keyArgument(probe)],
    claims({ history }, scene, { status }) {
      requireTrue(scene, history, status);
      return { outcome: outcomeByMarks(history, scene) };
    },
  },
  verify: {
    line: (scene) => ["verify", holderOf(scene), "--deep"],
    claims({ findings }, { damage }) {
      if (!damage.isHarmless) assert.ok(findings.length > 0, "it finds nothing");
      return {};
    },
  },
  "verify-index": { line: ({ subject }) => ["verify-index", subject.directory], claims: () => ({}) },
  stats: {
    line: ({ subject }) => ["stats", subject.directory, "--deep"],
    claims({ partitions: [partition] }) {
      const lastOffset = partition?.segments?.at(-1).lastOffset;
      return { start: partition?.logStartOffset, end: partition?.logEndOffset ?? (lastOffset && lastOffset + 1) };
    },
  },
  explain: { line: ({ subject }) => ["explain", subject.directory, "--now", subject.now], claims: boundsOf },
  transactions: {
    line: ({ subject }) => ["transactions", subject.directory, "--now", subject.now],
    claims({ partitions: [partition] }, { subject, damage, probe }, { status }) {
      const isOpen = ({ outcome, marker }) => outcome === "open" || marker?.baseOffset >= damage.end;
      const open = subject.batches.filter(isOpen);
      const firsts = open.filter((batch) => batch === open.find(({ producerId }) => producerId === batch.producerId));
      const listed = partition?.transactions.map(({ firstOffset }) => firstOffset) ?? [];
      if (status === 0)
        assert.deepEqual(
          listed,
          firsts.map(({ baseOffset }) => baseOffset),
          "other open transactions, with exit 0",
        );
      const own = partition?.transactions.find(
        ({ producerId, firstOffset }) => producerId === probe.producerId && firstOffset <= probe.offset,
      );
      return { ...boundsOf(partition), outcome: own && (own.isInDoubt ? IN_DOUBT : "open") };
    },
  },
  groups: {
    line: ({ subject, damage }) => (damage.file || subject.partition.startsWith("__consumer")) && ["groups", LOGS],
    claims({ groups }, _, { status }) {
      const offsets = Object.fromEntries(groups.map(({ group, offsets }) => [group, offsets[0]?.offset]));
      if (status === 0) assert.deepEqual(offsets, { audit: 42, billing: 100, shipping: 20 });
      assert.notEqual(offsets.shipping, 30, "it takes an aborted commit for the group's offset");
      return {};
    },
  },
  inventory: {
    line: () => ["inventory", LOGS],
    claims({ partitions, findings }, { subject }) {
      const partition = partitions.find(({ directory }) => directory === subject.directory);
      // It exits with 0 whatever it finds.
      return { ...boundsOf(partition), isSure: findings.every(({ severity }) => severity === "note") };
    },
  },
  cluster: {
    line: () => ["cluster", LOGS, "--deep"],
    claims({ partitions, findings }, { subject, damage }) {
      if (!damage.isHarmless) assert.ok(findings.length > 0, "it finds nothing");
      return boundsOf(
        partitions.find(({ topic, partition }) => `${topic}-${partition}` === subject.partition).replicas[0],
      );
    },
  },
  diff: {
    line: ({ subject }) => ["diff", subject.directory, `${REPLICA}/${subject.partition}`],
    claims({ verdict, a }, { damage }, { status }) {
      if (damage.hit.length > 0) assert.notEqual(status, 0, `its verdict on a damaged batch is ${verdict}`);
      return boundsOf(a);
    },
  },
};

function isSuperseded(subject, record, isKept) {
  const isSameKey = ({ key }) => JSON.stringify(key) === JSON.stringify(record.key);
  const later = subject.batches.filter((batch) => isServed(subject, batch));
  return later.some(({ records }) =>
    records.some((other) => other.offset > record.offset && isKept(other.offset) && isSameKey(other)),
  );
}

const compaction = ({ subject }) => ({
  mayDrop(offset, batch, isKept) {
    const record = batch.records.find((one) => one.offset === offset);
    if (!record || offset >= subject.lastStableOffset) return false;
    return batch.outcome === "aborted" || record.key === null || isSuperseded(subject, record, isKept);
  },
});

const below = (limit) => ({ mayDrop: (offset) => offset < limit });
const secondBaseOffset = ({ segments }) => segments[1].batches[0].baseOffset;
const retention = ({ subject }) => below(secondBaseOffset(subject));
/** The first record of the segment's last batch of records but one. */
const offsetIn = ({ segments }, slot) =>
  segments
    .at(slot)
    .batches.filter((batch) => !isMarker(batch))
    .at(-2).baseOffset;

const policy = (name) => ["--config", `cleanup.policy=${name}`];
const writer = (words, asked = () => ({})) => ({
  line({ subject }) {
    const [command, ...flags] = typeof words === "function" ? words(subject) : words;
    const mode = flags.includes("--output") ? [] : ["--execute"];
    return [command, subject.directory, ...flags, "--now", subject.now, ...mode];
  },
  asked,
});

function salvaged(_, report) {
  const doubts = report.partitions[0].details.transactionsInDoubt;
  const covers = (batch) => (doubt) => doubt.producerId === batch.producerId && doubt.firstOffset <= batch.baseOffset;
  return { isInDoubt: (batch) => doubts.some(covers(batch)) };
}

/** Everything before the damage stays. */
function refetched({ damage: { hit, nextOffset } }, report) {
  const cut = hit[0]?.baseOffset ?? nextOffset;
  if (cut === undefined || report.partitions[0].details.refetchOffset === undefined) return {};
  return { mayDrop: (offset) => offset >= cut, ends: [cut, cut] };
}

const WRITERS = {
  compact: writer(["compact", ...policy("compact")], compaction),
  "compact --include-active": writer(["compact", "--include-active", ...policy("compact")], compaction),
  "retain --retention-bytes": writer(({ segments }) => {
    // Half of the second segment and all after it, so that only the first may go.
    const bytes = segments.slice(2).reduce((sum, { size }) => sum + size, segments[1].size >> 1);
    return ["retain", "--retention-bytes", bytes, ...policy("delete")];
  }, retention),
  "retain --retention-ms": writer(({ segments, now }) => {
    const newest = Math.max(...segments[0].batches.map(({ maxTimestamp }) => maxTimestamp));
    return ["retain", "--retention-ms", now - newest - 1, ...policy("delete")];
  }, retention),
  recompress: writer(["recompress", "--codec", "snappy"]),
  "recompress --output": { ...writer(["recompress", "--codec", "gzip", "--output", ASIDE]), output: ASIDE },
  reindex: writer(["reindex", "--all"]),
  repair: writer(["repair"]),
  "repair --salvage": writer(["repair", "--salvage", "--backup", BACKUP], salvaged),
  "repair --refetch": {
    ...writer(["repair", "--refetch", "--no-backup"], refetched),
    // The metadata log would show that there is no other replica.
    prepare: (disk) => disk.rename(`${LOGS}/__cluster_metadata-0`, `${ASIDE}-metadata`),
  },
  "repair --from": {
    line: ({ subject }) => ["repair", subject.directory, "--from", REPLICA, "--execute"],
    judge({ subject, damage }, { disk, report, stderr }) {
      assert.notEqual(report.partitions[0].outcome, "refused", stderr);
      // A tail that was never flushed or replicated is no loss.
      const isDue = ({ offset }) => offset < (damage.end ?? subject.end);
      const [ours, theirs] = [LOGS, REPLICA].map((logs) => storedRecords(disk, `${logs}/${subject.partition}`));
      assert.deepEqual(ours.filter(isDue), theirs.filter(isDue));
      return {};
    },
  },
  move: {
    prepare(disk) {
      disk.makeDirectory(ASIDE, disk.stat(LOGS));
      const identity = String(readFile(disk, `${REPLICA}/meta.properties`)).replace(/^directory\.id.*$/m, "");
      writeFile(disk, `${ASIDE}/meta.properties`, Buffer.from(identity));
    },
    line: ({ subject }) => ["move", subject.directory, "--to", ASIDE, "--execute"],
    judge({ subject }, { before, disk, status }) {
      const places = [subject.directory, `${ASIDE}/${subject.partition}`];
      const [place, other] = status === 0 ? places.reverse() : places;
      requireSameFiles(listingOf(disk, place), listingOf(before, subject.directory));
      assert.equal(disk.stat(other), undefined);
      return {};
    },
  },
  "set-aside": {
    line: ({ subject }) => ["set-aside", subject.directory, "--to", ASIDE, "--execute"],
    judge({ subject }, { before, disk, status }) {
      const place = status === 0 ? `${ASIDE}/${subject.partition}` : subject.directory;
      requireSameFiles(listingOf(disk, place), listingOf(before, subject.directory));
      if (status === 0) assert.ok(!readFile(disk, `${LOGS}/.kafka_cleanshutdown`)?.length, "the marker is not emptied");
      return {};
    },
  },
  restore: {
    prepare(disk) {
      const metadata = `${LOGS}/__cluster_metadata-0`;
      for (const name of disk.list(metadata)) disk.unlink(`${metadata}/${name}`);
      disk.removeDirectory(metadata);
    },
    line: () => ["restore", LOGS, "--deep", "--backup", BACKUP, "--execute"],
    judge({ subject, damage }, { before, disk, status, report }) {
      const filesOf = (one) => ({ ...listingOf(one, subject.directory), "partition.metadata": undefined });
      requireSameFiles(filesOf(disk), filesOf(before));
      if (status !== 0) return requireSameFiles(listingOf(disk, LOGS), listingOf(before, LOGS)) ?? {};
      const isDamaged = report.warnings.some((one) => one.includes("damaged") && one.includes(subject.partition));
      const { name, partitions } = report.topics.find((topic) => subject.partition.startsWith(`${topic.name}-`));
      if (damage.hit.length > 0 && damage.end === undefined)
        assert.ok(isDamaged, `it does not say that ${name} is damaged`);
      return { end: partitions[0].logEndOffset, isSure: !isDamaged };
    },
  },
  undo: {
    after: "repair --salvage",
    line: ({ disk }) => disk.stat(BACKUP) && ["undo", BACKUP, "--execute"],
    asked: () => ({}),
  },
  erase: writer(
    (subject) => ["erase", "--offset", offsetIn(subject, 1), "--offset", offsetIn(subject, -1)],
    ({ subject }) => ({ mayDrop: (offset) => [1, -1].some((slot) => offset === offsetIn(subject, slot)) }),
  ),
  "truncate --before": writer(
    (subject) => ["truncate", "--before", offsetIn(subject, -1)],
    ({ subject }) => below(offsetIn(subject, -1)),
  ),
  "truncate --after": writer(
    (subject) => ["truncate", "--after", offsetIn(subject, -1)],
    ({ subject }) => {
      const last = offsetIn(subject, -1);
      return { mayDrop: (offset) => offset > last, ends: [last + 1, batchAt(subject, last).lastOffset + 1] };
    },
  ),
};

export const COLUMNS = { ...READERS, ...WRITERS };
