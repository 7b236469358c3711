import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { offsetFileName } from "#src/codec/files/names.js";
import { decodeTxnIndex, txnIndexBytes } from "#src/codec/index/txn-index.js";
import { encodeBatch, verify } from "#src/index.js";
import { kindOf } from "#src/inspect/verify/findings.js";
import { diskError } from "#src/io/disk.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { batchAt, crash, FAULTS, FAULTY_FIXTURE, segmentFile, withFault } from "../support/faults.js";
import { copyFixture, FIXTURES, fixturePath } from "../support/fixtures.js";
import { editFile, filesOf, flipBit, marker, scratchDirectory, treeOf, writePartition } from "../support/logs.js";
import { diskThatMerges } from "../support/merging-disk.js";

const config = { "cleanup.policy": "delete" };
const kindsIn = ({ findings }) => [...new Set(findings.map(kindOf))].filter((kind) => kind !== "unclean-shutdown");
const kindsAt = async (target, options) => kindsIn(await verify(target, options));
const batches = (count) => Array.from({ length: count }, () => ({ records: [{ value: "v", timestamp: 5n }] }));

for (const fixture of FIXTURES) {
  test(`nothing is wrong with ${fixture}, whole or in parts, and nothing is written`, async (t) => {
    const logs = copyFixture(t, fixture);
    const before = treeOf(logs);
    const result = await verify(logs, { deep: true });
    assert.deepEqual(kindsIn(result), []);
    assert.ok(result.batchCount > 200);
    const copies = result.partitions.map(({ directory }, slot) => {
      fs.cpSync(directory, path.join(logs, "..", `copy${slot}`), { recursive: true });
      return path.join(logs, "..", `copy${slot}`);
    });
    assert.deepEqual(await kindsAt(copies), []);
    const payments = path.join(logs, "payments-0");
    assert.deepEqual(await kindsAt([...filesOf(payments, ""), path.join(logs, "meta.properties")]), []);
    assert.deepEqual(treeOf(logs), before);
  });
}

// What else a cause brings about, rightly.
const SIDE_EFFECTS = {
  "topic-id-wrong": ["metadata-log-behind"],
  "torn-tail/indexed": ["index-wrong", "timeindex-wrong"],
  "checkpoint-past-end": ["snapshot-past-end"],
  "log-missing": ["leftover-file", "offset-gap/between-segments"],
  "offset-overflow": ["offset-gap"],
  "interrupted-swap/apart": ["interrupted-swap"],
  "metadata-snapshot-missing": ["index-missing"],
};

for (const kind of Object.keys(FAULTS)) {
  test(`finds ${kind}, and nothing else`, async (t) => {
    const options = { deep: true, brokerConfig: fixturePath(FAULTY_FIXTURE, "server.properties") };
    const { findings } = await verify(withFault(t, kind), options);
    const found = new Set(findings.map(kindOf).filter((one) => one !== "unclean-shutdown" || one === kind));
    assert.deepEqual([...found].sort(), [kind, ...(SIDE_EFFECTS[kind] ?? [])].sort());
  });
}

test("a finding has its place, what a broker does, and a command that is safe to paste", async (t) => {
  const directory = writePartition(path.join(scratchDirectory(t), "my $copy"), [batches(4)]);
  const [file] = filesOf(directory);
  const { position } = batchAt(file, 2);
  flipBit(file, position + 65);
  const { findings, counts } = await ksegJson(["verify", directory], 1);
  const [{ title, problem, broker, remedy, ...finding }] = findings;
  const command = `kseg repair '${directory}' --salvage --backup DIR`;
  const place = { directory, file, position, offset: 2, lastOffset: 2 };
  assert.deepEqual(finding, { code: "bad-crc", severity: "error", count: 1, ...place, command });
  assert.match(`${title} ${problem} ${broker}`, /checksum.*stored CRC.*consumers stop/);
  assert.deepEqual(counts, { error: 1, warning: 0, note: 0 });
});

test("after a power cut, one check lists all seven faults in 80 columns", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  for (const kind of [
    "torn-tail/unrecovered",
    "timeindex-padded",
    "epochs-garbled",
    "interrupted-swap",
    "foreign-directory",
  ]) {
    FAULTS[kind](logs);
  }
  crash(logs, Number.parseInt(path.basename(segmentFile(logs, "orders-0", -1)), 10));
  fs.appendFileSync(segmentFile(logs, "orders-1", -1), Buffer.alloc(4096));
  const file = segmentFile(logs, "accounts-0", 1);
  const { position } = batchAt(file, 3);
  editFile(file, (bytes) => void bytes.writeBigInt64BE(1n, position));

  const { stdout } = await ksegExits(1, ["verify", logs]);
  assert.deepEqual(stdout.match(/^(\w.*[a-z]$| {2}[a-z-]+(?=:))/gm), [
    ...["Stops the broker or its readers", "  foreign-directory", "  epochs-garbled"],
    ...["Loses data", "  offsets-out-of-order", "  timeindex-padded"],
    ...["Harmless", "  unclean-shutdown", "  torn-tail", "  interrupted-swap", "  zero-tail"],
  ]);
  assert.deepEqual(
    stdout.split("\n").filter((line) => line.length > 80 && !line.includes("$ ")),
    [],
  );
});

test("fifty like findings are one entry with a count and one command", async (t) => {
  const logs = scratchDirectory(t);
  fs.writeFileSync(path.join(logs, "meta.properties"), "version=0\nbroker.id=1\n");
  fs.writeFileSync(path.join(logs, ".kafka_cleanshutdown"), "");
  for (let partition = 0; partition < 50; partition++) {
    fs.rmSync(filesOf(writePartition(path.join(logs, `t-${partition}`), [batches(2)]), ".timeindex")[0]);
  }
  const { stdout } = await ksegExits(1, ["verify", logs]);
  assert.match(stdout, /timeindex-missing: .* \(50 times\)\n(.*\n){2,3} {4}and 49 more; 50 partitions in all\n/);
  assert.deepEqual(stdout.match(/\$ .*/g), [`$ kseg reindex ${logs}`]);
});

test("a flood of findings is counted rather than kept", async (t) => {
  const file = path.join(scratchDirectory(t), offsetFileName(0, "log"));
  const all = batches(6000).map((batch, baseOffset) => encodeBatch({ ...batch, baseOffset }));
  for (const [slot, batch] of all.entries()) batch[65] ^= slot % 2;
  fs.writeFileSync(file, Buffer.concat(all));
  const { findings, counts } = await verify(file);
  assert.equal(counts.error, 3000);
  assert.equal(findings.length, 20);
});

test("a partition with very many findings does not crowd out the next one's", async (t) => {
  const directories = [1200, 2].map((count, slot) => {
    const directory = writePartition(path.join(scratchDirectory(t), `t-${slot}`), [batches(1)]);
    for (let n = 0; n < count; n++) fs.writeFileSync(path.join(directory, offsetFileName(n, "log", "deleted")), "");
    return directory;
  });
  const { findings, counts } = await verify(directories);
  assert.deepEqual([findings.length, counts.note], [1001, 1202]);
  assert.deepEqual([findings.at(-1).directory, findings.at(-1).count], [directories[1], 2]);
});

test("a base offset that is too high is blamed, not the batches or the index entries behind it", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const file = segmentFile(logs, "orders-0", 0);
  const { position } = batchAt(file, 4);
  flipBit(file, position + 2);
  const { findings } = await verify(logs);
  assert.deepEqual(
    findings.map((finding) => [finding.code, finding.position]),
    [["offsets-out-of-order", position]],
  );
});

test("a cut file that was flushed is no torn tail, even after a crash", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const file = segmentFile(logs, "orders-0", -1);
  crash(logs, batchAt(file, -1).lastOffset + 1);
  fs.truncateSync(file, fs.statSync(file).size - 9);
  assert.deepEqual(await kindsAt(logs), ["torn-tail/flushed"]);
});

test("only --deep decodes records", async (t) => {
  const logs = withFault(t, "bad-record");
  await ksegExits(0, ["verify", logs]);
  await ksegExits(1, ["verify", logs, "--deep"]);
});

test("verify-index judges indexes alone, in a log directory or as a file", async (t) => {
  const logs = withFault(t, "bad-crc");
  FAULTS["epochs-garbled"](logs);
  assert.deepEqual(kindsIn(await ksegJson(["verify-index", logs])), ["log-damaged"]);
  FAULTS["txnindex-incomplete"](logs);
  FAULTS["index-wrong"](logs);
  assert.deepEqual(kindsIn(await ksegJson(["verify-index", logs], 1)), [
    "index-wrong",
    "txnindex-incomplete",
    "log-damaged",
  ]);
  await ksegExits(1, ["verify-index", segmentFile(logs, "orders-0", 0, "index")]);
  await ksegExits(0, ["verify-index", segmentFile(logs, "orders-0", 1, "index")]);
  await ksegExits(0, ["verify-index", logs, "--topic", "acc*"]);
});

test("a lone renamed segment needs no indexes, and is mended by its own name", async (t) => {
  const file = path.join(scratchDirectory(t), "broken.log");
  fs.copyFileSync(segmentFile(fixturePath(FAULTY_FIXTURE, "logs"), "orders-0", 1), file);
  assert.deepEqual(await kindsAt(file), []);
  fs.truncateSync(file, 1000);
  assert.equal((await verify(file)).findings[0].command, `kseg repair ${file}`);
});

test("a byte order mark garbles a checkpoint, and CRLF does not", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const names = [
    "meta.properties",
    "cleaner-offset-checkpoint",
    "orders-0/leader-epoch-checkpoint",
    "orders-0/partition.metadata",
  ];
  const editAll = (change) =>
    names.map((name) => editFile(path.join(logs, name), (bytes) => Buffer.from(change(`${bytes}`))));
  editAll((text) => text.replaceAll("\n", "\r\n"));
  assert.deepEqual(await kindsAt(logs), []);
  editAll((text) => `\ufeff${text}`);
  assert.deepEqual(await kindsAt(logs), ["checkpoint-garbled", "epochs-garbled"]);
});

test("the metadata log is never offered to repair", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  flipBit(segmentFile(logs, "__cluster_metadata-0", 0), 70);
  const { findings } = await verify(logs);
  assert.deepEqual(
    findings.map(({ code, command }) => [code, command]),
    [["bad-crc", null]],
  );
});

test("one partition in two log directories of a broker is an error, and in two copies of one is not", async (t) => {
  const both = [copyFixture(t, FAULTY_FIXTURE), copyFixture(t, FAULTY_FIXTURE)];
  assert.deepEqual(await kindsAt(both), []);
  editFile(path.join(both[1], "meta.properties"), (bytes) => Buffer.from(`${bytes}directory.id=${"C".repeat(21)}A\n`));
  assert.deepEqual(await kindsAt(both), ["metadata-log-misplaced", "duplicate-partition"]);
});

test("what cannot be read is a finding, and the other partitions are still checked", async (t) => {
  const logs = withFault(t, "txnindex-incomplete");
  const deny = (method, ending) => (file) => {
    if (file.endsWith(ending)) throw diskError("EACCES", "read", file);
    return nodeDisk[method](file);
  };
  const disk = { ...nodeDisk, list: deny("list", "accounts-0"), open: deny("open", segmentFile(logs, "orders-0", 1)) };
  const { findings } = await verify(logs, { disk });
  assert.deepEqual(
    findings.map(({ code, directory }) => [code, path.basename(directory)]),
    [
      ["unreadable", "accounts-0"],
      ["unreadable", "orders-0"],
      ["txnindex-incomplete", "payments-0"],
    ],
  );
});

test("a batch beyond a limit is not passed as checked", async () => {
  const { stdout } = await ksegExits(3, [
    "verify",
    fixturePath(FAULTY_FIXTURE, "logs", "orders-0"),
    "--max-batch-size",
    300,
  ]);
  assert.match(stdout, /not-checked[^$]*--max-batch-size/);
});

test("a file that root left in another user's log directory is an error", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const ofRoot = [segmentFile(logs, "orders-0", 1, "index"), path.join(logs, "orders-0", "leader-epoch-checkpoint")];
  const stat = (file) => {
    const info = nodeDisk.stat(file);
    const id = ofRoot.includes(file) ? 0 : 1000;
    return info && { ...info, uid: id, gid: id, mode: info.kind === "file" ? 0o644 : 0o755 };
  };
  const { findings } = await verify(logs, { disk: { ...nodeDisk, stat } });
  assert.deepEqual(
    findings.map(({ code, file }) => [code, file]),
    [["not-writable", ofRoot[0]]],
  );
  const directory = path.dirname(ofRoot[0]);
  assert.equal(findings[0].command, `chown -R 1000:1000 ${directory} && chmod -R u+rwX ${directory}`);
});

test("segments that a running broker deletes, replaces or appends to raise no alarm", async (t) => {
  const other = path.join(scratchDirectory(t), "other");
  writePartition(other, [batches(9)]);
  const changes = {
    deletes: (file) => fs.rmSync(file),
    replaces(file) {
      for (const part of ["log", "index", "timeindex"]) {
        fs.copyFileSync(path.join(other, offsetFileName(0, part)), file.replace(/log$/, part));
      }
    },
  };
  for (const [name, change] of Object.entries(changes)) {
    const logs = withFault(t, "unclean-shutdown");
    let pending = segmentFile(logs, "payments-0", 0);
    const open = (file) => {
      if (file === pending) [pending] = [undefined, change(file)];
      return nodeDisk.open(file);
    };
    assert.deepEqual(await kindsAt(logs, { disk: { ...nodeDisk, open } }), ["changed-while-read"], name);
  }

  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [batches(3)]);
  const [file] = filesOf(directory);
  const batch = encodeBatch({ ...batches(1)[0], baseOffset: 3 });
  fs.appendFileSync(file, batch.subarray(0, 30));
  let rest = batch.subarray(30);
  const open = (name) => {
    const opened = nodeDisk.open(name);
    const size = opened.size();
    if (name === file) [rest] = [Buffer.alloc(0), fs.appendFileSync(file, rest)];
    return { ...opened, size: () => size };
  };
  assert.deepEqual(await kindsAt(directory, { config, disk: { ...nodeDisk, open } }), []);
});

test("a file name cannot steer the terminal", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  fs.mkdirSync(path.join(logs, "a\x1b[2Jb; reboot"));
  const { stdout } = await ksegExits(1, ["verify", logs]);
  assert.ok(!stdout.includes("\x1b"));
  assert.ok(stdout.includes(`kseg set-aside '${logs}/a'"$(printf '\\033')"'[2Jb; reboot' --to DIR`));
});

test("a mistyped path is wrong usage, before anything is read", async () => {
  const { stdout } = await ksegExits(2, ["verify", fixturePath(FAULTY_FIXTURE, "logs"), "no-such-path"]);
  assert.equal(stdout, "");
});

test("segments that the cleaner merges after the listing do not overlap, and damage elsewhere is still found", async (t) => {
  const batch = { records: [{ key: "k", value: "v", timestamp: 1n }] };
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [[batch], [batch], [batch, batch], [batch]]);
  const [first, second, third] = filesOf(directory);
  flipBit(third, 65);
  const { findings } = await verify(directory, { disk: diskThatMerges(first, second) });
  assert.deepEqual(
    findings.map(({ code }) => code),
    ["bad-crc", "changed-while-read"],
  );
});

test("a last stable offset is too high only where it hides a later abort", async (t) => {
  const data = (producerId) => ({
    ...batches(1)[0],
    producerId,
    producerEpoch: 0,
    baseSequence: 0,
    isTransactional: true,
  });
  const log = [1n, 2n, 3n].flatMap((id) => [data(id), marker(id === 2n ? "COMMIT" : "ABORT", id)]);
  const directory = writePartition(path.join(scratchDirectory(t), "payments-0"), [log]);
  const kindsWith = (...offsets) => {
    const overstate = (entry, slot) => ({ ...entry, lastStableOffset: offsets[slot] });
    editFile(filesOf(directory, ".txnindex")[0], (bytes) => txnIndexBytes(decodeTxnIndex(bytes).map(overstate)));
    return kindsAt(directory);
  };
  // A follower that fetched offsets 0 to 4 at once writes 4, where its leader wrote 2.
  assert.deepEqual(await kindsWith(4, 6), []);
  assert.deepEqual(await kindsWith(5, 6), ["txnindex-wrong"]);
  assert.deepEqual(await kindsWith(2, 7), ["txnindex-wrong"]);
});
