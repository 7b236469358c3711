import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { contractOf, dumpJson, ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture, expectedBatches, expectedRecords, FIXTURES, fixturePath, manifest } from "../support/fixtures.js";
import { filesOf, scratchDirectory, treeOf, writePartition } from "../support/logs.js";

const LOGS = fixturePath("kafka-4.4.0", "logs");
const TIME = 1_700_000_000_000n;

const partitionOf = (t, records, name = "t-3") => writePartition(path.join(scratchDirectory(t), name), [[{ records }]]);
const body = async (args, environment) =>
  (await ksegExits(0, ["dump", ...args], environment)).stdout.replace(/^.*\n/, "");

for (const fixture of FIXTURES) {
  test(`${fixture}: records and batches are what Kafka read`, async () => {
    for (const name of Object.keys(manifest(fixture).partitions)) {
      const directory = fixturePath(fixture, "logs", name);
      const records = await dumpJson([directory, "--records", "--show-secrets"]);
      assert.deepEqual(records.map(contractOf), expectedRecords(fixture, name), name);

      const batches = await dumpJson([directory]);
      const expected = expectedBatches(fixture, name);
      assert.equal(batches.length, expected.length);
      for (const [i, { kind, count, baseOffset, deleteHorizon, ...fields }] of expected.entries()) {
        const batch = batches[i];
        const isWrapper = fields.magic < 2 && fields.codec !== "none";
        assert.deepEqual([batch.baseOffset, batch.recordCount], isWrapper ? [null, null] : [baseOffset, count]);
        assert.equal(batch.deleteHorizon ?? -1, deleteHorizon);
        assert.equal(batch.isControl, kind !== "data" && kind !== "transactional");
        for (const field in fields) if (field in batch) assert.equal(batch[field], fields[field], field);
      }
    }
  });

  test(`${fixture}: every file can be dumped, and nothing changes`, async (t) => {
    const logs = copyFixture(t, fixture);
    const before = treeOf(logs);
    const { stdout, stderr } = await ksegExits(0, ["dump-segments", logs, "--all-files", "--control"]);
    assert.equal(stderr, "");
    const shown = stdout.match(/(?<=^# ).*/gm).map((file) => path.relative(logs, file));
    const files = Object.keys(before).filter((name) => before[name] !== "directory" && !before[name].startsWith("0 "));
    assert.deepEqual(
      files.filter((name) => !shown.includes(name)),
      [],
    );
    assert.deepEqual(treeOf(logs), before);
  });
}

test("a record's line, as JSON and as text", async (t) => {
  const headers = [
    { key: "trace", value: "abc" },
    { key: "none", value: null },
  ];
  const directory = partitionOf(t, [
    { timestamp: TIME, key: "k1", value: Buffer.from([0xff, 0]), headers },
    { timestamp: 2n ** 62n + 1n, key: "", value: null },
  ]);
  const start = '{"topic":"t","partition":3,"offset":';
  assert.equal(
    (await ksegExits(0, ["dump", directory, "--records", "--json"])).stdout,
    `${start}0,"timestamp":1700000000000,"timestampType":"CreateTime","key":"k1","value":{"base64":"/wA="},"headers":[{"key":"trace","value":"abc"},{"key":"none","value":null}]}\n` +
      `${start}1,"timestamp":4611686018427387905,"timestampType":"CreateTime","key":"","value":null,"headers":[]}\n`,
  );
  assert.equal(
    await body([directory, "-r", "--limit", 1]),
    'offset=0 time=2023-11-14T22:13:20.000Z (1700000000000) key="k1" value=hex:ff00 headers={"trace":"abc","none":null}\n',
  );
  assert.match(
    await body([directory]),
    /^offsets=0\.\.1 records=2 position=0 size=\d+ time=\S+ \S+ codec=none magic=2\n$/,
  );
  assert.match(await body([directory, "--encoding", "base64"]), / key=base64:azE= value=base64:\/wA= /);
  const [{ key, value }] = await dumpJson([directory, "--encoding", "hex"]);
  assert.deepEqual([key, value], [{ hex: "6b31" }, { hex: "ff00" }]);
});

test("--format writes raw bytes to a pipe", async (t) => {
  const headers = [
    { key: "a", value: "1" },
    { key: "b", value: null },
  ];
  const directory = partitionOf(t, [{ timestamp: TIME, key: "k", value: Buffer.from([0xff, 0x1b]), headers }, {}]);
  const formatted = async (...flags) =>
    (await ksegExits(0, ["dump", directory, "--format", ...flags])).stdoutBytes.toString("latin1");
  assert.equal(
    await formatted("%t/%p@%o %T %K:%k %S:%s [%h] 100%%\\x00\\n"),
    "t/3@0 1700000000000 1:k 2:\xff\x1b [a=1,b=NULL] 100%\0\nt/3@1 -1 -1: -1: [] 100%\0\n",
  );
  assert.equal(await formatted("%R%s"), "\0\0\0\x02\xff\x1b\xff\xff\xff\xff");
  assert.equal(await formatted("%s,", "--encoding", "hex"), "ff1b,,");
});

test("wrong flags are refused with the reason", async () => {
  for (const [flags, reason] of [
    [["--format", "%z"], /"%z" means nothing/],
    [["--format", "%s", "--json"], /cannot be used with/],
    [["--grep", "("], /regular expression/],
    [["--key", "KEY-5", "--ignore-case"], /only to --grep/],
    [["--key", "hex:0"], /valid hex/],
    [["--producer-id", "x"], /whole number/],
    [["--from-offset", 5, "--to-offset", 4], /--from-offset is after --to-offset/],
    [["--topic", "nope"], /no partition here matches/],
  ]) {
    assert.match((await ksegExits(2, ["dump", LOGS, ...flags])).stderr, reason);
  }
});

test("Confluent's framing gives a schema id", async (t) => {
  const framed = (id) => Buffer.from(`00${id.toString(16).padStart(8, "0")}0261`, "hex");
  const directory = partitionOf(t, [{ key: framed(7), value: framed(100_042) }, { value: Buffer.alloc(8) }]);
  const [first, second] = await dumpJson([directory, "--records"]);
  assert.deepEqual([first.keySchemaId, first.valueSchemaId, second.valueSchemaId], [7, 100_042, undefined]);
  assert.match(await body([directory, "--records"]), / valueSchemaId=100042 value=/);
});

test("side files give their entries", async () => {
  const payments = path.join(LOGS, "payments-0");
  const [abort] = await dumpJson(filesOf(payments, ".txnindex"));
  const marker = expectedBatches("kafka-4.4.0", "payments-0").find(({ kind }) => kind === "abort");
  assert.deepEqual(
    [abort.kind, abort.producerId, abort.lastOffset],
    ["txnindex", marker.producerId, marker.lastOffset],
  );

  const orders = path.join(LOGS, "orders-0");
  const batches = await dumpJson([orders]);
  const entries = await dumpJson(filesOf(orders, ".index"));
  assert.ok(entries.length > 0);
  for (const { offset, position } of entries)
    assert.equal(batches.find((b) => b.lastOffset === offset).position, position);

  assert.match(await body([path.join(LOGS, "log-start-offset-checkpoint")]), /^topic="trimmed" partition=0 offset=7$/m);
});

test("a renamed copy has no topic, and its index counts from its log", async (t) => {
  const scratch = scratchDirectory(t);
  const batch = { records: [{ value: "v".repeat(200) }] };
  const directory = writePartition(path.join(scratch, "t-0"), [[batch, batch]], { startOffset: 50 });
  for (const part of [".log", ".index"])
    fs.copyFileSync(filesOf(directory, part)[0], path.join(scratch, `broken${part}`));
  const [{ topic, partition, offset }] = await dumpJson([path.join(scratch, "broken.log"), "--records"]);
  assert.deepEqual([topic, partition, offset], [null, null, 50]);
  assert.equal((await dumpJson([path.join(scratch, "broken.index")]))[0].offset, 51);
});

test("internal topics are decoded by name or on request", async (t) => {
  const offsets = path.join(LOGS, "__consumer_offsets-0");
  const commits = (await dumpJson([offsets, "--latest"])).filter(({ decoded }) => decoded.type === "OffsetCommit");
  const byGroup = Object.fromEntries(commits.map(({ decoded }) => [decoded.key.group, decoded.value.offset]));
  assert.deepEqual(byGroup, { billing: 100, shipping: 20, audit: 42 });
  assert.deepEqual((await ksegJson(["lookup", offsets, "--offset", commits[0].offset])).record, commits[0]);

  const copy = path.join(scratchDirectory(t), "copy");
  fs.cpSync(offsets, copy, { recursive: true });
  assert.equal((await dumpJson([copy, "--records"]))[0].decoded, undefined);
  assert.equal((await dumpJson([offsets, "--decode", "none"]))[0].decoded, undefined);
  assert.match(await body([copy, "--decode", "consumer-offsets"]), /type=OffsetCommit key=\{"group":"billing"/);
  assert.match(
    await body([path.join(LOGS, "orders-0"), "--decode", "transaction-state"]),
    / undecoded=".*key="order-0"/,
  );
  assert.match(await body([path.join(LOGS, "__cluster_metadata-0"), "--control"]), /control=LEADER_CHANGE value=\{/);
});

test("secrets stay hidden in every form of output, and in copies", async (t) => {
  const compact = (text) => Buffer.concat([Buffer.from([text.length + 1]), Buffer.from(text)]);
  const setting = (name, value) => ({
    value: Buffer.concat([Buffer.from([1, 4, 0, 4]), compact("1"), compact(name), compact(value), Buffer.from([0])]),
  });
  const records = [setting("ssl.key.password", "hunter2"), setting("log.retention.ms", "12345")];
  const metadata = partitionOf(t, records, "__cluster_metadata-0");
  const revealing = new RegExp(`hunter2|${Buffer.from("hunter2").toString("hex")}`);
  for (const directory of [metadata, partitionOf(t, records, "copy"), partitionOf(t, records, "backup-1")]) {
    for (const flags of [
      ["-r"],
      ["-r", "--json"],
      ["--decode", "none"],
      ["--encoding", "hex", "--json"],
      ["--format", "%s"],
    ]) {
      const { stdout } = await ksegExits(0, ["dump", directory, ...flags]);
      assert.doesNotMatch(stdout, revealing);
      assert.match(stdout, /\(hidden\).*(12345|3132333435)/s);
      assert.match((await ksegExits(0, ["dump", directory, ...flags, "--show-secrets"])).stdout, revealing);
    }
    for (const flags of [[], ["--json"]]) {
      const lookup = ["lookup", directory, "--offset", 0, ...flags];
      const { stdout } = await ksegExits(0, lookup);
      assert.doesNotMatch(stdout, revealing);
      assert.match(stdout, directory === metadata ? /ssl\.key\.password.*\(hidden\)/s : /\(hidden\)/);
      assert.match((await ksegExits(0, [...lookup, "--show-secrets"])).stdout, revealing);
    }
  }
  const [file] = filesOf(metadata);
  fs.writeFileSync(file, fs.readFileSync(file, "latin1").replace("password", "pbssword"), "latin1");
  assert.doesNotMatch((await ksegExits(1, ["dump", metadata, "--records", "--json"])).stdout, revealing);

  const keyed = partitionOf(t, [{ key: "k", ...records[0] }], "__cluster_metadata-0");
  assert.doesNotMatch((await ksegExits(0, ["lookup", keyed, "--key", "k", "--json"])).stdout, revealing);
  assert.match((await ksegExits(0, ["lookup", keyed, "--key", "k", "--show-secrets"])).stdout, revealing);
});

test("hostile bytes neither reach a terminal nor break a line", async (t) => {
  const hostile = '\x1b]0;x\x07\r\n\x9b2J\u202e\u2028\x7f"\\';
  const record = { key: hostile, value: Buffer.from([0x1b, 0x9b, 0x0a]), headers: [{ key: hostile, value: hostile }] };
  const name = hostile.replace(/[\r\n\u2028]/g, "");
  const directory = partitionOf(t, [record], `${name}-0`);
  fs.appendFileSync(filesOf(directory)[0], "junk");
  const log = filesOf(directory)[0];
  for (const args of [
    ["dump", directory, "--all-files"],
    ["dump", directory, "--all-files", "--json"],
    ["dump", directory, "--records"],
    ["dump", directory, "--format", "%t %k %s %R %h\\n"],
    ["dump", directory, "--decode", "consumer-offsets"],
    ["lookup", directory, "--key", hostile],
    ["dump-log", "--print-data-log", "--files", `${log},${hostile},${hostile}.log`],
  ]) {
    const { stdout, stderr } = await ksegExits(1, [...args, ...(args[0] === "dump-log" ? [] : ["--no-color"])], {
      isTerminal: true,
    });
    assert.match(stdout, /\\u001b\]0;x\\u0007(\\r\\n)?\\u009b2J\\u202e/);
    assert.doesNotMatch((stdout + stderr).replaceAll("\n", ""), /[\p{Cc}\u202e\u2028]/u, args.join(" "));
  }
  const [parsed] = await dumpJson([directory, "--records"], 1);
  assert.deepEqual([parsed.topic, parsed.key, parsed.headers], [name, hostile, record.headers]);
});
