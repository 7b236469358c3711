import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { readBatches, readRecords } from "#src/index.js";
import { diskError } from "#src/io/disk.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { contractOf, dumpJson, ksegExits, ksegJson } from "../support/cli.js";
import { expectedCommitted, expectedRecords, FIXTURES, fixturePath, manifest } from "../support/fixtures.js";
import { editFile, filesOf, flipBit, marker, scratchDirectory, writePartition } from "../support/logs.js";
import { seededRandom } from "../support/random.js";

const LOGS = fixturePath("kafka-4.4.0", "logs");

const offsetsOf = (records) => records.map(({ offset }) => offset);
const argumentOf = (bytes) => `base64:${bytes.base64 ?? Buffer.from(bytes).toString("base64")}`;
const dataPartitions = (fixture) =>
  Object.keys(manifest(fixture).partitions).filter((name) => !name.startsWith("__cl"));

async function collect(iterator) {
  const items = [];
  for await (const item of iterator) items.push(item);
  return items;
}

function latestOf(records) {
  const last = new Map(records.map((record) => [JSON.stringify(record.key), record]));
  return records.filter((r) => r.key !== null && r.value !== null && last.get(JSON.stringify(r.key)) === r);
}

/** Flags with the test that each stands for, drawn from the records so that they tend to match. */
function randomFilters(random, records) {
  const [low, high] = [random.pick(records), random.pick(records)].sort((a, b) => a.offset - b.offset);
  const [early, late] = [low.timestamp, high.timestamp].map((time) => Math.max(time, 0)).sort((a, b) => a - b);
  const keys = [low.key ?? "none", high.key ?? "none"];
  const texts = ({ key, value, headers }) => [key, value, ...headers.map((header) => header.value)];
  const asText = (bytes) => (bytes?.base64 ? Buffer.from(bytes.base64, "base64").toString() : (bytes ?? ""));
  return [
    [["--from-offset", low.offset], (r) => r.offset >= low.offset],
    [["--to-offset", high.offset], (r) => r.offset <= high.offset],
    [["--from-time", new Date(early).toISOString()], (r) => r.timestamp >= early],
    [["--to-time", late], (r) => r.timestamp <= late],
    [keys.flatMap((key) => ["--key", argumentOf(key)]), (r) => keys.some((key) => isDeepStrictEqual(key, r.key))],
    [["--grep", "[A-Z]-[12]", "-i"], (r) => texts(r).some((bytes) => /[a-z]-[12]/i.test(asText(bytes)))],
  ].filter(() => random.chance(0.3));
}

for (const fixture of FIXTURES) {
  test(`${fixture}: isolation levels, marks and latest values follow Kafka's consumer`, async () => {
    for (const name of dataPartitions(fixture)) {
      const directory = fixturePath(fixture, "logs", name);
      const { logStartOffset, lastStableOffset } = manifest(fixture).partitions[name];
      const committed = expectedCommitted(fixture, name);
      const uncommitted = expectedRecords(fixture, name).filter(({ offset }) => offset >= logStartOffset);
      const query = async (...flags) => (await dumpJson([directory, ...flags])).map(contractOf);
      assert.deepEqual(await query("--isolation", "read_committed"), committed, name);
      assert.deepEqual(await query("--isolation", "read_uncommitted"), uncommitted, name);
      assert.deepEqual(await query("--latest"), latestOf(committed), name);
      assert.deepEqual(await query("--latest", "--tail", 3), latestOf(committed).slice(-3), name);
      assert.deepEqual(
        await query("--latest", "--to-offset", 30),
        latestOf(committed.filter((r) => r.offset <= 30)),
        name,
      );

      const all = await dumpJson([directory, "--records"]);
      const unmarked = all.filter(({ offset, marks }) => !marks && offset < lastStableOffset);
      assert.deepEqual(offsetsOf(unmarked), offsetsOf(committed), name);
      for (const { offset, marks = [] } of all) {
        assert.equal(marks.includes("below-log-start"), offset < logStartOffset);
        if (offset === lastStableOffset) assert.deepEqual(marks, ["undecided"]);
      }
    }
  });

  test(`${fixture}: random queries equal a filter over all records`, async () => {
    const random = seededRandom(6);
    for (const name of dataPartitions(fixture)) {
      const records = expectedRecords(fixture, name);
      for (let round = 0; round < 12 && records.length > 0; round++) {
        const filters = randomFilters(random, records);
        const flags = filters.flatMap(([words]) => words);
        let expected = records.filter((record) => filters.every(([, admits]) => admits(record)));
        const count = random.between(1, 40);
        if (round % 3 === 1) expected = expected.slice(-count);
        if (round % 3 === 2) expected = expected.slice(0, count);
        if (round % 3 !== 0) flags.push(round % 3 === 1 ? "--tail" : "--limit", count);
        const found = await dumpJson([fixturePath(fixture, "logs", name), "--records", ...flags]);
        assert.deepEqual(offsetsOf(found), offsetsOf(expected), `${name} ${flags.join(" ")}`);
      }
    }
  });
}

test("headers, producers and batches can be chosen", async () => {
  const orders = path.join(LOGS, "orders-0");
  const traced = expectedRecords("kafka-4.4.0", "orders-0").filter((r) => r.headers.some(({ key }) => key === "trace"));
  assert.deepEqual(offsetsOf(await dumpJson([orders, "--header", "trace"])), offsetsOf(traced));
  assert.deepEqual(offsetsOf(await dumpJson([orders, "--header", "trace=t-2"])), [2]);
  assert.deepEqual(await dumpJson([orders, "--header", "trace", "--header", "absent"]), []);

  const payments = path.join(LOGS, "payments-0");
  const batches = await dumpJson([payments]);
  const { producerId } = batches[1];
  assert.deepEqual(
    await dumpJson([payments, "--producer-id", producerId]),
    batches.filter((b) => b.producerId === producerId),
  );
  assert.deepEqual(await dumpJson([payments, "--tail", 5]), batches.slice(-5));
  assert.deepEqual(
    await dumpJson([payments, "--from-offset", 30, "--to-offset", 70]),
    batches.filter(({ baseOffset, lastOffset }) => lastOffset >= 30 && baseOffset <= 70),
  );
});

test("--tail counts in each partition, and --limit in all", async () => {
  const partitionsOf = async (...flags) =>
    (await dumpJson([LOGS, "--topic", "orders", "-r", ...flags])).map((r) => r.partition);
  assert.deepEqual(await partitionsOf("--tail", 2), [0, 0, 1, 1]);
  assert.deepEqual(await partitionsOf("--tail", 2, "--limit", 3), [0, 0, 1]);
  assert.deepEqual(await partitionsOf("--tail", 0), []);
});

test("one segment's records are marked by the markers of its partition", async () => {
  const payments = path.join(LOGS, "payments-0");
  assert.deepEqual(await dumpJson([...filesOf(payments), "--records"]), await dumpJson([payments, "--records"]));
});

test("queries read little of a long log, and a wrong index costs only time", async (t) => {
  const transaction = (i) => [
    { records: [{ timestamp: BigInt(2000 + i), value: "v".repeat(4000) }], producerId: 1n, isTransactional: true },
    marker(i % 2 ? "ABORT" : "COMMIT", 1n),
  ];
  const segments = [0, 1000].map((first) => Array.from({ length: 1000 }, (_, i) => transaction(first + i)).flat());
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), segments);
  let bytesRead = 0;
  const open = (name) => {
    const file = nodeDisk.open(name);
    const read = (target, start, length, position) => {
      bytesRead += length;
      return file.read(target, start, length, position);
    };
    return { size: () => file.size(), read, close: () => file.close() };
  };
  const disk = Object.create(nodeDisk, { open: { value: open } });
  const queries = [
    [{ fromOffset: 2602, toOffset: 2604 }, ["2602 aborted", "2604 "]],
    [{ fromTime: 3501n, limit: 1 }, ["3002 aborted"]],
    [{ tail: 2 }, ["3996 ", "3998 aborted"]],
  ];
  const run = async (query) =>
    (await collect(readRecords(directory, { ...query, disk }))).map((r) => `${r.offset} ${r.marks}`);
  for (const [query, expected] of queries) {
    bytesRead = 0;
    assert.deepEqual(await run(query), expected);
    assert.ok(bytesRead < 800_000, `${bytesRead} of 8 MB`);
  }
  for (const index of filesOf(directory, "index")) editFile(index, (bytes) => bytes.subarray(4));
  for (const [query, expected] of queries) assert.deepEqual(await run(query), expected);
  const all = await collect(readRecords(directory));
  assert.deepEqual(
    all.map(({ marks }) => marks.length),
    Array.from({ length: 2000 }, (_, i) => i % 2),
  );
});

test("--to-time finds a straggler however late it comes, and says how to stop sooner", async (t) => {
  const dated = (timestamp, value = "v") => ({ records: [{ timestamp, value }] });
  const later = Array(18).fill(dated(2000n, Buffer.alloc(2 ** 20)));
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [[dated(1000n), ...later, dated(999n)]]);
  const { stdout, stderr } = await ksegExits(0, ["dump", directory, "--to-time", 1000, "--format", "%o "]);
  assert.equal(stdout, "0 19 ");
  assert.match(stderr, /^t-0: from offset 1 on, .* --to-offset 1\n$/);
  assert.equal((await ksegExits(0, ["dump", directory, "--to-time", 1000, "--to-offset", 19])).stderr, "");
});

test("the library's iterators own their bytes, and throw at damage unless told to go on", async (t) => {
  const batch = (value) => ({ records: [{ key: "k", value, timestamp: 5n }] });
  const directory = writePartition(path.join(scratchDirectory(t), "t-1"), [[batch("a"), batch("b")], [batch("c")]]);
  const [file] = filesOf(directory);
  const [first] = await collect(readRecords(directory));
  const record = {
    offset: 0,
    timestamp: 5n,
    timestampType: "CreateTime",
    key: Buffer.from("k"),
    value: Buffer.from("a"),
    headers: [],
  };
  assert.deepEqual(first, { topic: "t", partition: 1, file, ...record, isControl: false, marks: [] });
  const [found, ...others] = await collect(readBatches(directory, { pattern: /a/g }));
  assert.deepEqual([found.records, others], [[record], []]);

  flipBit(file, 138);
  const seen = [];
  await assert.rejects(
    async () => {
      for await (const { offset } of readRecords(directory)) seen.push(offset);
    },
    { code: "damaged", file, position: 70 },
  );
  assert.deepEqual(seen, [0]);
  const problems = [];
  const records = await collect(readRecords(directory, { onProblem: (problem) => problems.push(problem.position) }));
  assert.deepEqual([records.map(({ marks }) => marks), problems], [[[], ["bad-crc"], []], [70]]);
  await assert.rejects(collect(readRecords(filesOf(directory, ".index")[0])), { code: "not-kafka-data" });
});

test("lookup --key gives a key's history and its current record", async () => {
  const payments = path.join(LOGS, "payments-0");
  const records = await dumpJson([payments, "--records"]);
  for (const key of new Set(records.map((record) => record.key))) {
    const history = records.filter((record) => record.key === key);
    const record = history.findLast(({ marks }) => !marks) ?? null;
    assert.deepEqual(await ksegJson(["lookup", payments, "--key", key]), { history, record });
  }
  const { stdout } = await ksegExits(0, ["lookup", LOGS, "--topic", "payments", "--key", records[0].key]);
  assert.match(stdout, /\npayments-0 has \d+ records? with this key; /);
  const { lastStableOffset } = manifest("kafka-4.4.0").partitions["payments-0"];
  for (const { key } of records.slice(0, 20)) {
    const current = records.findLast((record) => record.key === key && !record.marks);
    const { stderr } = await ksegExits(0, ["lookup", payments, "--key", key]);
    assert.equal(stderr.includes(`open from ${lastStableOffset} ends`), current?.offset > lastStableOffset, key);
  }
  assert.deepEqual(await ksegJson(["lookup", payments, "--key", "absent"], 1), { history: [], record: null });
});

test("the library refuses a count that is none, and goes on past a partition that it cannot list", async () => {
  await assert.rejects(collect(readRecords(LOGS, { tail: Number.NaN })), { code: "invalid-value" });
  const list = (directory) => {
    if (directory.endsWith("orders-0")) throw diskError("EACCES", "list", directory);
    return nodeDisk.list(directory);
  };
  const problems = [];
  const disk = Object.create(nodeDisk, { list: { value: list } });
  const records = await collect(
    readRecords(LOGS, { topics: ["orders"], disk, onProblem: ({ code }) => problems.push(code) }),
  );
  assert.deepEqual(offsetsOf(records), offsetsOf(expectedRecords("kafka-4.4.0", "orders-1")));
  assert.deepEqual(problems, ["permission-denied"]);
});
