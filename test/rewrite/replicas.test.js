// What a change to one replica does to the cluster. test/replicas/ proves the same on real brokers.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { decodeLeaderEpochs, encodeLeaderEpochs } from "#src/index.js";
import { cluster, partition, topic, topicConfig } from "../cluster/metadata.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { batchAt } from "../support/faults.js";
import { filesOf, flipBit, recordsOf, treeOf, writePartition } from "../support/logs.js";

const CLAIM = '{"version":0,"brokerEpoch":7}';
const NOW = 1_700_000_000_000;
const pair = (key) => ({ leaderEpoch: 0, records: [0, 1].map(() => ({ key, value: "v", timestamp: BigInt(NOW) })) });
const offsetsOf = (directory) => recordsOf(directory).map(({ offset }) => offset);
const warningsOf = ({ partitions }) => partitions.flatMap(({ warnings }) => warnings).join("\n");
const checkpoint = (logs, name, offset) =>
  fs.writeFileSync(path.join(logs, `${name}-offset-checkpoint`), `0\n1\norders 0 ${offset}\n`);

/** A stopped node whose orders-0 has offsets `startOffset` to 11 above it, in three segments of two batches. */
function stoppedNode(t, { replicas = [1, 2, 3], metadata = [], isKnown = true, startOffset = 0 } = {}) {
  const { logs, orders } = cluster(
    t,
    ...(isKnown ? [[topic("orders", 1), partition(1, 0, replicas), ...metadata]] : []),
  );
  for (const part of [".log", ".index", ".timeindex"]) for (const file of filesOf(orders, part)) fs.rmSync(file);
  writePartition(
    orders,
    [
      [pair("a"), pair("b")],
      [pair("c"), pair("d")],
      [pair("e"), pair("a")],
    ],
    { startOffset },
  );
  const epochs = path.join(orders, "leader-epoch-checkpoint");
  fs.writeFileSync(epochs, encodeLeaderEpochs([{ epoch: 0, startOffset: 0 }]));
  for (const name of ["replication", "recovery-point"]) checkpoint(logs, name, startOffset + 12);
  const marker = path.join(logs, ".kafka_cleanshutdown");
  fs.writeFileSync(marker, CLAIM);
  const damage = () => flipBit(filesOf(orders)[1], batchAt(filesOf(orders)[1], 1).position + 70);
  return {
    logs,
    orders,
    epochs,
    damage,
    aside: path.join(logs, "..", "aside"),
    claim: () => fs.readFileSync(marker, "utf8"),
  };
}

const SHORTENERS = {
  "truncate --after": ({ orders }) => ["truncate", orders, "--after", 5],
  "repair --refetch": ({ orders, damage }) => damage() ?? ["repair", orders, "--refetch", "--no-backup"],
  "repair of a log that lost its tail": ({ orders }) => fs.truncateSync(filesOf(orders)[2], 0) ?? ["repair", orders],
  "set-aside": ({ orders, aside }) => ["set-aside", orders, "--to", aside],
};

for (const [name, prepare] of Object.entries(SHORTENERS)) {
  test(`${name} says what to start first, and withdraws the claim only when it runs`, async (t) => {
    const node = stoppedNode(t);
    const args = prepare(node);
    assert.match((await ksegExits(0, args)).stdout.replace(/\s+/g, " "), /start the other replicas first/);
    assert.equal(node.claim(), CLAIM);
    await ksegExits(0, [...args, "--execute"]);
    assert.equal(node.claim(), "");
  });
}

test("a copy with a shortened log makes no claim, and what keeps the tail leaves it alone", async (t) => {
  const { logs, orders, aside, claim } = stoppedNode(t);
  await ksegExits(0, ["truncate", logs, "--topic", "orders", "--after", 5, "--output", aside]);
  assert.equal(fs.readFileSync(path.join(aside, ".kafka_cleanshutdown"), "utf8"), "");
  await ksegExits(0, ["truncate", orders, "--before", 4, "--execute"]);
  await ksegExits(0, ["recompress", orders, "--codec", "gzip", "--execute"]);
  assert.equal(claim(), CLAIM);
});

test("a raised log start is said to spread, unless there is no other replica", async (t) => {
  for (const args of [
    ["retain", "--retention-bytes", 1],
    ["truncate", "--before", 8],
  ]) {
    const planOn = async (replicas) =>
      warningsOf(await ksegJson([args[0], stoppedNode(t, { replicas }).orders, ...args.slice(1)]));
    assert.match(await planOn([1, 2]), /every other replica takes its log start .* below offset 8\./);
    assert.doesNotMatch(await planOn([1]), /replica/);
  }
});

test("a cut inside a batch names the boundaries on either side", async (t) => {
  const plan = await ksegJson(["truncate", stoppedNode(t).orders, "--after", 6]);
  assert.match(warningsOf(plan), /nearest batch boundaries are --after 5 and --after 7\./);
  assert.match(warningsOf(plan), /truncate every replica in the same way/);
});

test("verify's cure for damage is to fetch it again, where there is a replica to fetch from", async (t) => {
  const { orders, damage, aside } = stoppedNode(t);
  damage();
  const [{ command }] = (await ksegJson(["verify", orders], 1)).findings;
  assert.equal(command, `kseg repair ${orders} --refetch --backup DIR`);
  const before = treeOf(orders);
  await ksegExits(2, ["repair", orders, "--refetch", "--execute"]);
  const done = await ksegJson([...command.replace("DIR", aside).split(" ").slice(1), "--execute"]);
  assert.deepEqual([done.partitions[0].details.refetchOffset, offsetsOf(orders)], [6, [0, 1, 2, 3, 4, 5]]);
  await ksegExits(0, ["verify", orders]);
  await ksegExits(0, ["undo", aside, "--execute"]);
  assert.deepEqual(treeOf(orders), before);

  const secondDisk = stoppedNode(t, { isKnown: false });
  secondDisk.damage();
  assert.match(
    (await ksegJson(["verify", secondDisk.orders], 1)).findings[0].command,
    /^kseg verify .* --broker-config/,
  );

  const alone = stoppedNode(t, { replicas: [1] });
  alone.damage();
  assert.match((await ksegJson(["verify", alone.orders], 1)).findings[0].command, /--salvage/);
  assert.equal(
    (await ksegJson(["repair", alone.orders, "--refetch"], 3)).partitions[0].reason.code,
    "no-other-replica",
  );
});

const REFETCHED = {
  "the last segment's log is gone": [8, ({ orders }) => fs.rmSync(filesOf(orders)[2])],
  "every segment's log is gone": [0, ({ orders }) => filesOf(orders).map((file) => fs.rmSync(file))],
  "a checkpoint is garbled too": [
    6,
    ({ logs, damage }) => damage() ?? fs.writeFileSync(path.join(logs, "cleaner-offset-checkpoint"), "garbled"),
  ],
};

for (const [name, [records, harm]] of Object.entries(REFETCHED)) {
  test(`repair --refetch leaves a sound log and no claim where ${name}`, async (t) => {
    const node = stoppedNode(t);
    harm(node);
    await ksegExits(0, ["repair", node.logs, "--topic", "orders", "--refetch", "--no-backup", "--execute"]);
    assert.deepEqual([offsetsOf(node.orders).length, node.claim()], [records, ""]);
    await ksegExits(0, ["verify", node.logs, "--topic", "orders"]);
  });
}

test("a compacted log is fetched whole once the leader may have dropped its tombstones", async (t) => {
  const { orders, damage } = stoppedNode(t, { metadata: [topicConfig("orders", "cleanup.policy", "compact")] });
  damage();
  const offsetAt = async (now) =>
    (await ksegJson(["repair", orders, "--refetch", "--now", now])).partitions[0].details.refetchOffset;
  assert.deepEqual([await offsetAt(NOW + 86_000_000), await offsetAt(NOW + 87_000_000)], [6, 0]);
});

test("no command raises the first epoch of a log whose older part may be remote", async (t) => {
  const commands = [
    ["retain", "--retention-bytes", 1],
    ["truncate", "--before", 50],
    ["truncate", "--after", 105],
    ["repair"],
  ];
  for (const [name, ...flags] of commands) {
    const { logs, orders, epochs } = stoppedNode(t, { isKnown: false, startOffset: 100 });
    checkpoint(logs, "log-start", 0);
    await ksegExits(0, [name, orders, ...flags, "--execute"]);
    assert.equal(decodeLeaderEpochs(fs.readFileSync(epochs))[0].startOffset, 0, name);
  }
});

test("a log that is tiered by its signs is refused, and its garbled epochs are not guessed", async (t) => {
  const signs = [
    (logs) => fs.mkdirSync(path.join(logs, "remote-log-index-cache")),
    (_, orders) => fs.writeFileSync(path.join(orders, `${"0".repeat(20)}.tierstate`), ""),
  ];
  for (const addSign of signs) {
    const { logs, orders, epochs } = stoppedNode(t, { isKnown: false, startOffset: 100 });
    checkpoint(logs, "log-start", 0);
    addSign(logs, orders);
    assert.equal((await ksegJson(["retain", orders, "--retention-bytes", 1], 3)).partitions[0].reason.code, "tiered");
    const [{ range, localStartOffset }] = (await ksegJson(["lookup", orders, "--offset", 5], 1)).partitions;
    assert.deepEqual([range.logStartOffset, localStartOffset], [0, 100]);
    fs.writeFileSync(epochs, "garbled");
    assert.match((await ksegJson(["repair", orders, "--execute"], 1)).remaining[0].remedy, /tiered storage/);
    assert.equal(fs.readFileSync(epochs, "utf8"), "garbled");
  }
});

test("erase covers the copies that a broker has set aside or is filling, on each of its disks", async (t) => {
  const { logs, orders } = stoppedNode(t);
  const second = path.join(logs, "..", "second");
  const copies = [
    [logs, "delete"],
    [logs, "stray"],
    [second, "future"],
  ].map(([home, state]) => path.join(home, `orders-0.${"a".repeat(32)}-${state}`));
  for (const copy of copies) fs.cpSync(orders, copy, { recursive: true });
  fs.copyFileSync(path.join(logs, "meta.properties"), path.join(second, "meta.properties"));
  assert.match(warningsOf(await ksegJson(["erase", orders, "--key", "a"])), /-future copy .* --broker-config/);

  const config = path.join(logs, "..", "server.properties");
  fs.writeFileSync(config, `node.id=1\nprocess.roles=broker\nlog.dirs=${logs},${second}\n`);
  await ksegExits(0, ["erase", orders, "--key", "a", "--broker-config", config, "--execute"]);
  await ksegExits(0, ["erase", orders, "--offset", 4, "--broker-config", config, "--execute"]);
  for (const directory of [orders, ...copies]) assert.deepEqual(offsetsOf(directory), [2, 3, 5, 6, 7, 8, 9], directory);
});

test("undo restores the copies that erase covered, and an offset spares a stray of another topic", async (t) => {
  const { orders, aside } = stoppedNode(t);
  const copies = ["future", "stray"].map((state) => `${orders}.${"a".repeat(32)}-${state}`);
  for (const copy of copies) fs.cpSync(orders, copy, { recursive: true });
  const counts = () => [orders, ...copies].map((directory) => offsetsOf(directory).length);
  await ksegExits(0, ["erase", orders, "--offset", 4, "--backup", aside, "--execute"]);
  assert.deepEqual(counts(), [11, 11, 11]);
  await ksegExits(0, ["undo", aside, "--execute"]);
  assert.deepEqual(counts(), [12, 12, 12]);

  for (const copy of copies) fs.rmSync(path.join(copy, "partition.metadata"));
  await ksegExits(3, ["erase", orders, "--offset", 4, "--execute"]);
  assert.deepEqual(counts(), [11, 11, 12]);
});

test("compact warns of each default that removes records, until it is given", async (t) => {
  const { orders } = stoppedNode(t, { isKnown: false });
  const plan = (...settings) =>
    ksegJson(["compact", orders, ...settings.flatMap((one) => ["--config", one])]).then(warningsOf);
  assert.match(await plan(), /cleanup.policy is not known.*\nmin.compaction.lag.ms is not known/);
  assert.equal(await plan("cleanup.policy=compact", "min.compaction.lag.ms=0"), "");
});

test("recompress warns of the codecs that some clients lack", async (t) => {
  const { orders } = stoppedNode(t);
  for (const codec of ["lz4", "snappy", "zstd", "gzip"])
    assert.equal(
      /KafkaJS/.test(warningsOf(await ksegJson(["recompress", orders, "--codec", codec]))),
      codec !== "gzip",
    );
});

test("set-aside moves what is not Kafka's with no claim withdrawn, and refuses what would do harm", async (t) => {
  const { logs, orders, aside, claim } = stoppedNode(t);
  const strays = [path.join(logs, "lost+found"), path.join(orders, "copy.index")];
  fs.mkdirSync(path.join(strays[0], "inner"), { recursive: true });
  fs.writeFileSync(strays[1], "bytes");
  await ksegExits(0, ["set-aside", ...strays, "--to", aside, "--execute"]);
  assert.deepEqual(fs.readdirSync(aside, { recursive: true }).sort(), ["copy.index", "lost+found", "lost+found/inner"]);
  assert.deepEqual([strays.some(fs.existsSync), claim()], [false, CLAIM]);

  const before = treeOf(logs);
  fs.mkdirSync(path.join(aside, "orders-0"));
  await ksegExits(3, ["set-aside", orders, "--to", aside, "--execute"]);
  await ksegExits(3, ["set-aside", orders, "--to", path.join(logs, "old"), "--execute"]);
  for (const needed of [filesOf(orders)[1], path.join(logs, "meta.properties"), logs])
    await ksegExits(2, ["set-aside", needed, "--to", aside, "--execute"]);
  assert.deepEqual(treeOf(logs), before);
});

test("set-aside removes a source only for a copy with the same contents, and nothing that is in `to`", async (t) => {
  const { logs, orders, aside } = stoppedNode(t);
  const copy = path.join(aside, "orders-0");
  const stamp = () => {
    for (const home of [orders, copy])
      for (const name of fs.readdirSync(home)) fs.utimesSync(path.join(home, name), 1, 1);
  };
  fs.cpSync(orders, copy, { recursive: true });
  flipBit(filesOf(copy)[1], 70);
  stamp();
  await ksegExits(3, ["set-aside", orders, "--to", aside, "--execute"]);
  flipBit(filesOf(copy)[1], 70);
  stamp();
  await ksegExits(0, ["set-aside", orders, "--to", aside, "--execute"]);
  assert.deepEqual([fs.existsSync(orders), offsetsOf(copy).length], [false, 12]);

  const strays = ["old.partial", "old"].map((name) => path.join(logs, name));
  for (const stray of strays) fs.mkdirSync(path.join(stray, "inner"), { recursive: true });
  await ksegExits(0, ["set-aside", ...strays, path.join(strays[1], "inner"), "--to", aside, "--execute"]);
  assert.deepEqual(fs.readdirSync(aside).sort(), ["old", "old.partial", "orders-0"]);
});

test("set-aside keeps the lock, and does not copy a linked partition into itself", async (t) => {
  const { logs, orders, aside } = stoppedNode(t);
  fs.writeFileSync(path.join(logs, ".lock"), "");
  await ksegExits(2, ["set-aside", path.join(logs, ".lock"), "--to", aside]);
  fs.renameSync(orders, aside);
  fs.symlinkSync(aside, orders);
  await ksegExits(3, ["set-aside", orders, "--to", path.join(aside, "old")]);
});

test("a loss that only an index shows outlasts a repair, until it is fetched again", async (t) => {
  const { orders, claim } = stoppedNode(t, { isKnown: false });
  await ksegExits(0, ["reindex", orders, "--all", "--config", "index.interval.bytes=1", "--execute"]);
  fs.truncateSync(filesOf(orders)[1], batchAt(filesOf(orders)[1], 1).position);
  await ksegExits(1, ["repair", orders, "--execute"]);
  await ksegExits(0, ["repair", orders, "--refetch", "--no-backup", "--now", NOW, "--execute"]);
  assert.deepEqual([offsetsOf(orders), claim()], [[0, 1, 2, 3, 4, 5], ""]);
  await ksegExits(0, ["verify", orders]);
});
