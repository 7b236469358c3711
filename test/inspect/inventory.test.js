import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { cluster, encodeBatch, inventory, verify } from "kseg";
import { writeLogDirectory } from "../crash/support/log-directories.js";
import { kseg, ksegExits } from "../support/cli.js";
import { copyFixture, FIXTURES, fixturePath, manifest } from "../support/fixtures.js";
import { batchesOf, editFile, filesOf, flipBit, scratchDirectory, treeOf } from "../support/logs.js";
import { diskThatMerges } from "../support/merging-disk.js";
import { writeNode } from "../support/nodes.js";

const STORED = fixturePath("inventory-v1", "node1.json");
const SECRET = "hunter2-hunter2";

function saved(t, contents) {
  const file = path.join(scratchDirectory(t), "node.json");
  fs.writeFileSync(file, contents);
  return file;
}

function changed(t, change) {
  const document = JSON.parse(fs.readFileSync(STORED, "utf8"));
  change(document);
  return saved(t, JSON.stringify(document));
}

for (const name of FIXTURES) {
  test(`${name} is described as Kafka has it, and is not written to`, async (t) => {
    const logs = copyFixture(t, name);
    const before = treeOf(logs);
    for (const deep of [[], ["--deep"]]) {
      const { stdout } = await ksegExits(0, ["inventory", logs, ...deep]);
      const { partitions } = await cluster(saved(t, stdout));
      const found = Object.fromEntries(
        partitions.map((one) => [`${one.topic}-${one.partition}`, one.replicas[0].logEndOffset]),
      );
      for (const [partition, { logEndOffset }] of Object.entries(manifest(name).partitions))
        if (!partition.startsWith("__cluster")) assert.equal(found[partition], logEndOffset, partition);
    }
    assert.deepEqual(treeOf(logs), before);
  });
}

test("a stored inventory of version 1 still opens, and its digests agree with today's", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  editFile(path.join(logs, "meta.properties"), (bytes) => Buffer.from(String(bytes).replace("node.id=1", "node.id=2")));
  fs.rmSync(path.join(logs, "__cluster_metadata-0"), { recursive: true });
  assert.deepEqual((await cluster(STORED)).counts, { error: 0, warning: 0, note: 0 });
  const file = changed(t, (document) => (document.metadata = null));
  const { partitions } = await cluster([file, logs], { deep: true });
  assert.deepEqual(
    partitions.map(({ best }) => best),
    Array(10).fill([1, 2]),
  );
});

test("keys, values and headers leave no trace, in digests or in findings", async (t) => {
  const logs = path.join(scratchDirectory(t), "logs");
  const describe = async (text) => {
    fs.rmSync(logs, { recursive: true, force: true });
    const change = () => ({ key: text, value: text, headers: [{ key: text, value: text }] });
    writeNode(logs, 1, { "whole-0": { end: 50, change }, "damaged-0": { end: 50, change } });
    flipBit(filesOf(path.join(logs, "damaged-0")).at(-1), 30);
    // As when a file system gives one file the blocks of another.
    for (const file of [
      "damaged-0/leader-epoch-checkpoint",
      "damaged-0/partition.metadata",
      "cleaner-offset-checkpoint",
    ])
      fs.writeFileSync(path.join(logs, file), text);
    const { findings } = await verify(logs);
    assert.match(JSON.stringify(findings), new RegExp(text), "verify does quote it");
    return [await inventory(logs), await inventory(logs, { deep: true })];
  };
  const first = await describe("yes");
  assert.deepEqual(await describe("nay"), first);
  for (const { findings } of first)
    assert.deepEqual(findings.map(({ code }) => code).sort(), [
      "bad-crc",
      "checkpoint-garbled",
      "epochs-garbled",
      "topic-id-garbled",
    ]);
});

test("no secret of the metadata log or of the settings is in it", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const compact = (text) => Buffer.concat([Buffer.from([text.length + 1]), Buffer.from(text)]);
  const record = (type, ...fields) => ({
    value: Buffer.concat([[1, type, 0], ...fields, [0]].map((field) => Buffer.from(field))),
    timestamp: 1n,
  });
  const config = (resource, name, key, value) => record(4, [resource], compact(name), compact(key), compact(value));
  const records = [
    config(2, "orders", "retention.ms", "1234567"),
    config(2, "orders", "plugin.harmless.name", SECRET),
    config(4, "1", "listener.name.a.ssl.key.password", SECRET),
    config(4, "", "sasl.jaas.config", SECRET),
    record(11, compact(SECRET), [1], compact(SECRET), compact(SECRET), compact(SECRET), [0, 0, 16, 0]),
  ];
  const metadata = path.join(logs, "__cluster_metadata-0");
  const { lastOffset, leaderEpoch } = batchesOf(metadata).at(-1);
  fs.appendFileSync(filesOf(metadata).at(-1), encodeBatch({ baseOffset: lastOffset + 1, leaderEpoch, records }));
  const brokerConfig = saved(
    t,
    `log.dirs=${logs}\nprocess.roles=broker,controller\nnode.id=1\nssl.key.password=${SECRET}\n`,
  );
  const { stdout } = await ksegExits(0, ["inventory", "--broker-config", brokerConfig, "--deep"]);
  assert.match(stdout, /"retention.ms":"1234567"/);
  for (const encoding of ["utf8", "hex", "base64"])
    assert.ok(!stdout.includes(Buffer.from(SECRET).toString(encoding)), encoding);
});

test("a disk that is not mounted stops the node, whether its settings or a path names it", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const empty = scratchDirectory(t);
  const brokerConfig = saved(t, `log.dirs=${logs},${empty}\nprocess.roles=broker,controller\nnode.id=1\n`);
  for (const args of [
    ["--broker-config", brokerConfig],
    [logs, empty],
    [logs, empty, "--broker-config", brokerConfig],
  ]) {
    const { nodes, findings, steps } = await cluster(saved(t, (await ksegExits(0, ["inventory", ...args])).stdout));
    assert.deepEqual(
      [nodes[0].nextStart, findings.map(({ code, file }) => [code, file])],
      ["refused", [["meta-properties-missing", empty]]],
    );
    assert.match(steps[0].action, /^Mount the disk/);
  }
});

test("it takes one node, and whole log directories", async (t) => {
  const [one, two] = [1, 2].map((id) => writeNode(scratchDirectory(t), id, { "orders-0": { end: 5 } }));
  for (const paths of [[one, two], path.join(one, "orders-0")])
    await assert.rejects(inventory(paths), { code: "needs-node" });
});

test("it is read as people save it", async (t) => {
  const document = JSON.parse(fs.readFileSync(STORED, "utf8"));
  const text = `\ufeff${JSON.stringify({ ...document, laterField: 1 }, null, 2)}\n`.replaceAll("\n", "\r\n");
  assert.deepEqual(await cluster(saved(t, text)), await cluster(STORED));
});

test("a bad file is refused with its name and the place", async (t) => {
  const huge = saved(t, "");
  fs.truncateSync(huge, 2 ** 26 + 1);
  const cases = [
    [saved(t, ""), /it is empty/],
    [saved(t, `password=${SECRET}`), /it is not JSON in UTF-8;/],
    [saved(t, fs.readFileSync(STORED).subarray(0, 30)), /not JSON in UTF-8, from character 30 on/],
    [saved(t, "null"), /it is not an inventory/],
    [huge, /67108865 bytes are too many/],
    [changed(t, (one) => (one.version = 2)), /it has version 2, and this kseg reads version 1/],
    [
      changed(t, (one) => (one.partitions[3].logEndOffset = 2 ** 53)),
      /partitions\[3\]\.logEndOffset is not a whole number/,
    ],
    [
      changed(t, (one) => (one.partitions[1].epochs = { offsets: [0, 5], values: [1, 0] })),
      /partitions\[1\]\.epochs is not ascending epochs/,
    ],
    [changed(t, (one) => (one.partitions[0].topic = "../up")), /partitions\[0\]\.topic is not a topic's name/],
    [
      changed(t, (one) => (one.metadata.topics[0].partitions += " 2:1:x::")),
      /metadata\.topics\[0\]\.partitions is not words like/,
    ],
  ];
  for (const [file, message] of cases) {
    const { stderr } = await ksegExits(2, ["cluster", file]);
    assert.match(stderr, message);
    assert.ok(stderr.includes(file));
  }
});

test("every field is checked", async (t) => {
  const document = JSON.parse(fs.readFileSync(STORED, "utf8"));
  document.findings = [
    {
      code: "bad-crc",
      situation: "compacted",
      severity: "error",
      count: 1,
      directory: "d",
      file: "f",
      position: 1,
      offset: 1,
      lastOffset: 1,
      problem: "p",
    },
  ];
  const file = saved(t, "");
  const spoil = async (parent) => {
    for (const [key, value] of Object.entries(parent).slice(0, Array.isArray(parent) ? 2 : undefined)) {
      parent[key] = 0.5;
      fs.writeFileSync(file, JSON.stringify(document));
      await assert.rejects(cluster(file), { code: "not-an-inventory" }, key);
      parent[key] = value;
      if (value && typeof value === "object") await spoil(value);
    }
  };
  await spoil(document);
});

test("text from it stays text, and no command comes from it", async (t) => {
  const odd = "\u001b[2J'; echo $(date)\n";
  const file = changed(t, ({ node, metadata, findings, partitions }) => {
    node.clusterId = metadata.topics[0].name = metadata.topics[0].settings.x = partitions[0].topic = odd;
    const finding = {
      severity: "error",
      count: 1,
      file: odd,
      problem: odd,
      command: "echo planted",
      remedy: "planted",
    };
    findings.push(
      { ...finding, code: "foreign-directory" },
      { ...finding, code: "constructor" },
      { ...finding, code: odd },
    );
  });
  for (const flags of [["--all"], ["--json"]]) {
    const { stdout } = await kseg(["cluster", file, ...flags]);
    assert.ok(!stdout.includes("\u001b") && !stdout.includes("planted"), stdout);
  }
  const commands = (await cluster(file)).steps.flatMap(({ commands }) => commands);
  assert.deepEqual(commands, [`kseg set-aside "$(printf '\\033')"'[2J'\\''; echo $(date)'"\n" --to DIR`]);
});

test("segments that a running broker's cleaner merges after the listing are no damage", async (t) => {
  const logs = writeLogDirectory(scratchDirectory(t), { "t-0": ["a=1", "b=1", "c=1"] });
  const [first, second] = filesOf(path.join(logs, "t-0"));
  const { findings, partitions } = await inventory(logs, { disk: diskThatMerges(first, second) });
  assert.deepEqual([findings.map(({ code }) => code), partitions[0].isDamaged], [["changed-while-read"], false]);
});

test("an epoch that the batches contradict does not make a shorter copy the best", async (t) => {
  const nodes = ["a=1 | b=1 | c=1 | d=1", "a=1 | b=1 | c=1"].map((segment, slot) => {
    const logs = writeLogDirectory(scratchDirectory(t), { "t-0": [segment] });
    fs.writeFileSync(path.join(logs, "meta.properties"), `version=0\nbroker.id=${slot + 1}\n`);
    return logs;
  });
  fs.writeFileSync(path.join(nodes[1], "t-0", "leader-epoch-checkpoint"), "0\n1\n99 1\n");
  const [{ best, replicas }] = (await cluster(nodes)).partitions;
  assert.deepEqual([best, replicas.map(({ divergesAt }) => divergesAt)], [[1], [null, null]]);
});
