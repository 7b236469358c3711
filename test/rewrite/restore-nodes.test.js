// How a restore is saved, carried out on each node, and undone. test/crash stops it half way.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { inventory, restore, undo, verify } from "kseg";
import { diskError } from "#src/io/disk.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { MemoryDisk } from "../crash/support/memory-disk.js";
import { BROKER, fill, listingOf, readFile } from "../crash/support/trees.js";
import { ksegExits } from "../support/cli.js";
import { fixturePath, restoreFixture } from "../support/fixtures.js";
import { editFile, filesOf, scratchDirectory, treeOf, writePartition } from "../support/logs.js";
import {
  idOf,
  METADATA,
  record,
  SECRETS,
  snapshotOf,
  topicRecords,
  writeKRaftNode,
  writeMetadataLog,
} from "../support/lost-metadata.js";

/** Three nodes of which the last has its metadata log, and their inventories. */
async function cluster(t) {
  const root = scratchDirectory(t);
  const nodes = [1, 2, 3].map((id) => writeKRaftNode(path.join(root, `node${id}`), id, { "t-0": { end: 5 * id } }));
  const metadataDirectory = writeMetadataLog(nodes[2], [...topicRecords("t", [[1, 2, 3]]), ...SECRETS.records], {
    voters: [1, 2, 3],
  });
  for (const logs of nodes) fs.writeFileSync(`${logs}.json`, JSON.stringify(await inventory(logs)));
  return {
    root,
    nodes,
    metadataDirectory,
    inventories: nodes.map((logs) => `${logs}.json`),
    plan: path.join(root, "plan.json"),
  };
}

const outcomesOf = ({ nodes }) => nodes.map(({ id, outcome }) => `${id} ${outcome}`);
const outcomesOfUndo = ({ partitions }) => partitions.map(({ outcome }) => outcome);

test("a deleted topic is planned from inventories, once the metadata log has been fetched", async (t) => {
  const root = scratchDirectory(t);
  const logs = writeKRaftNode(path.join(root, "node1"), 1, { "t-0": { end: 5, suffix: "delete" } });
  const removal = record("RemoveTopicRecord", { topicId: idOf("t") });
  const metadataDirectory = writeMetadataLog(logs, [...topicRecords("t", [[1]]), removal]);
  const file = `${logs}.json`;
  fs.writeFileSync(file, JSON.stringify(await inventory(logs)));
  const options = { topics: ["t"], save: path.join(root, "plan.json") };

  assert.equal((await restore(file, { topics: ["t"] })).remains.directory, metadataDirectory);
  await assert.rejects(restore(file, options), { code: "needs-metadata-copy" });
  const { topics } = await restore(file, { ...options, metadataDirectory });
  assert.deepEqual(
    topics.map(({ name, partitions }) => [name, partitions[0].logEndOffset]),
    [["t", 5]],
  );
});

test("secrets reach every node through the plan, and never through an inventory", async (t) => {
  const { nodes, inventories, metadataDirectory, plan } = await cluster(t);
  for (const file of inventories) assert.doesNotMatch(fs.readFileSync(file, "utf8"), /ann|horse|password/);
  const { remains } = await restore(inventories);
  assert.deepEqual(remains, { node: 3, directory: metadataDirectory, isIntact: true, isRead: false });
  await assert.rejects(restore(inventories, { save: plan }), { code: "needs-metadata-copy" });
  assert.equal((await restore(inventories, { withoutRemains: true })).recovered.acls, 0);

  const { planId } = await restore(inventories, { save: plan, metadataDirectory });
  assert.equal(planId, (await restore(nodes)).planId);
  assert.equal(fs.statSync(plan).mode & 0o777, 0o600);
  for (const [slot, logs] of nodes.entries()) {
    assert.deepEqual(outcomesOf(await restore(logs, { plan, execute: true })), [`${slot + 1} restored`]);
    assert.deepEqual(outcomesOf(await restore(logs, { plan, execute: true })), [`${slot + 1} unchanged`]);
    assert.deepEqual(snapshotOf(logs), snapshotOf(nodes[0]));
  }
  assert.deepEqual(snapshotOf(nodes[0]).UserScramCredentialRecord, [SECRETS.scram]);
});

test("a plan is refused on a node that has changed, and accepted on one that has only moved", async (t) => {
  const { root, nodes, inventories, metadataDirectory, plan } = await cluster(t);
  await restore(inventories, { save: plan, metadataDirectory });
  writePartition(path.join(nodes[0], "t-0"), [[{ records: [{ value: "later" }] }]], { startOffset: 5 });
  writeMetadataLog(nodes[1], []);
  const stranger = writeKRaftNode(path.join(root, "node4"), 4, {});
  for (const [logs, code] of [
    [nodes[0], "source-changed"],
    [nodes[1], "source-changed"],
    [stranger, "other-plan"],
  ]) {
    const before = treeOf(logs);
    await assert.rejects(restore(logs, { plan, execute: true }), { code });
    assert.deepEqual(treeOf(logs), before);
  }
  fs.renameSync(nodes[2], `${nodes[2]}-moved`);
  assert.deepEqual(outcomesOf(await restore(`${nodes[2]}-moved`, { plan, execute: true })), ["3 restored"]);
});

test("a plan that was changed, cut or written by a later release is refused, as are options that cannot apply", async (t) => {
  const { nodes, inventories, metadataDirectory, plan } = await cluster(t);
  await restore(inventories, { save: plan, metadataDirectory });
  await assert.rejects(restore(nodes[0], { plan, allowEmpty: ["t"] }), { code: "conflicting-options" });
  await assert.rejects(restore(inventories, { execute: true }), { code: "conflicting-options" });
  await assert.rejects(restore(inventories, { save: inventories[0], metadataDirectory }), { code: "already-exists" });
  await assert.rejects(restore(fixturePath("inventory-v1", "node1.json")), { code: "needs-inventory" });
  const text = fs.readFileSync(plan, "utf8");
  for (const [contents, problem] of [
    [text.replace('"isr":[3]', '"isr":[1]'), /changed/],
    [text.slice(0, -9), /cut short/],
    [text.replace('"version":1', '"version":2'), /version 2/],
    [text.replace('"displaced":[]', '"displaced":["../t-0"]'), /displaced\[0\] is not the name of a file/],
    [fs.readFileSync(inventories[0]), /not a kseg-restore-plan/],
  ]) {
    fs.writeFileSync(plan, contents);
    await assert.rejects(restore(nodes[0], { plan, execute: true }), { code: "not-a-plan", problem });
  }
  fs.writeFileSync(plan, `\ufeff${JSON.stringify(JSON.parse(text), null, 2).replaceAll("\n", "\r\n")}`);
  assert.deepEqual(outcomesOf(await restore(nodes[0], { plan })), ["1 planned"]);
});

test("a node that is held has a wrong id, verify says why, and only its own plan finishes it", async (t) => {
  const { root, nodes, inventories, metadataDirectory, plan } = await cluster(t);
  const other = path.join(root, "other.json");
  await restore(inventories, { save: plan, metadataDirectory });
  await restore(inventories, { save: other, withoutRemains: true });
  const identity = () => fs.readFileSync(path.join(nodes[0], "meta.properties"), "latin1");
  const original = identity();
  await restore(nodes[0], { plan, hold: true, execute: true, backup: path.join(root, "a bäck\\up") });
  assert.match(identity(), /^node\.id=2147483647$/m);
  const {
    findings,
    nodes: [{ id, nextStart }],
  } = await verify(nodes[0]);
  assert.deepEqual([findings[0].code, id, nextStart], ["restore-unfinished", 1, "refused"]);
  await assert.rejects(restore(nodes[0], { plan: other, execute: true }), { code: "other-plan" });
  fs.cpSync(nodes[0], `${nodes[0]}-copy`, { recursive: true });
  await assert.rejects(restore(`${nodes[0]}-copy`, { execute: true }), { code: "other-plan" });
  assert.deepEqual(outcomesOf(await restore(nodes, { execute: true })), ["1 restored", "2 restored", "3 restored"]);
  assert.equal(identity(), original);
});

test("undo puts every node back from the backups beside them, until one has run", async (t) => {
  const { nodes } = await cluster(t);
  const before = nodes.map(treeOf);
  const backups = (await restore(nodes, { execute: true })).nodes.map(({ backup }) => backup);
  assert.ok(backups.every((backup, slot) => backup.startsWith(`${nodes[slot]}.restore-`)));
  const asByPattern = [...nodes, ...backups.map((backup) => path.dirname(backup))];
  assert.deepEqual(outcomesOf(await restore(asByPattern, { execute: true })), [
    "1 unchanged",
    "2 unchanged",
    "3 unchanged",
  ]);
  const undone = async () => outcomesOfUndo(await undo(backups, { execute: true })).join();
  assert.deepEqual([await undone(), await undone()], ["done,done,done", "unchanged,unchanged,unchanged"]);
  assert.deepEqual(nodes.map(treeOf), before);

  await restore(nodes, { execute: true });
  editFile(filesOf(path.join(nodes[2], METADATA))[0], () => Buffer.from("a leader was elected"));
  const started = nodes.map(treeOf);
  await assert.rejects(undone(), { code: "moved-on" });
  assert.deepEqual(nodes.map(treeOf), started);
});

for (const [mishap, spoil] of Object.entries({
  "is not mounted": (disk) => fs.mkdirSync(disk),
  "is missing": () => {},
  "is another disk": (disk) => writeKRaftNode(disk, 1, { "u-0": { end: 5 } }),
})) {
  test(`neither a rerun nor undo touches a held node whose second disk ${mishap}`, async (t) => {
    const root = scratchDirectory(t);
    const first = writeKRaftNode(path.join(root, "first"), 1, { "t-0": { end: 5 } });
    const second = writeKRaftNode(path.join(root, "second"), 1, { "u-0": { end: 5 } });
    editFile(path.join(second, "meta.properties"), (bytes) => Buffer.from(String(bytes).replace("disk1", "disk2")));
    const [{ backup }] = (await restore([first, second], { hold: true, execute: true })).nodes;
    fs.renameSync(second, `${second}-unmounted`);
    spoil(second);
    const before = [treeOf(first), fs.existsSync(second) && treeOf(second)];
    await assert.rejects(restore(first, { execute: true }), { code: "needs-every-node", file: second });
    await assert.rejects(undo(backup, { execute: true }), { code: "needs-every-node", file: second });
    assert.deepEqual([treeOf(first), fs.existsSync(second) && treeOf(second)], before);
    fs.rmSync(second, { recursive: true, force: true });
    fs.renameSync(`${second}-unmounted`, second);
    assert.deepEqual(outcomesOf(await restore([first, second], { execute: true })), ["1 restored"]);
  });
}

test("a held node that has lost an in-sync replica is not released, and can be undone", async (t) => {
  const { root, nodes } = await cluster(t);
  const backups = (await restore(nodes, { hold: true, execute: true })).nodes.map(({ backup }) => backup);
  fs.renameSync(path.join(nodes[2], "t-0"), path.join(root, "t-0"));
  await assert.rejects(restore(nodes, { execute: true }), { code: "source-changed", problem: /t-0/ });
  assert.deepEqual(outcomesOfUndo(await undo(backups, { execute: true })), ["done", "done", "done"]);
});

/** Fails a restore at the first rename that `isLast` picks, and gives the nodes' backups. */
async function restoreUntil(isLast, inputs) {
  const disk = Object.create(nodeDisk);
  disk.rename = (from, to) => {
    if (isLast(from, to)) throw diskError("EIO", "rename", from);
    nodeDisk.rename(from, to);
  };
  await assert.rejects(restore(inputs, { execute: true, disk }));
  return (await restore(inputs)).nodes.map(({ backup }) => backup);
}

test("a held node that was made to start keeps the metadata that it wrote", async (t) => {
  const { nodes } = await cluster(t);
  const backups = await restoreUntil((_, to) => to.startsWith(path.join(nodes[1], METADATA)), nodes);
  fs.writeFileSync(filesOf(path.join(nodes[0], METADATA))[0], "a leader was elected");
  const before = nodes.map(treeOf);
  await assert.rejects(restore(nodes, { execute: true }), { code: "moved-on" });
  await assert.rejects(undo(backups, { execute: true }), { code: "moved-on" });
  assert.deepEqual(nodes.map(treeOf), before);
});

test("a rerun removes no folder whose copy in the backup is incomplete", async (t) => {
  const { nodes, metadataDirectory } = await cluster(t);
  const backups = await restoreUntil((from) => from === metadataDirectory, nodes);
  const copy = path.join(backups[2], "directory-0", METADATA);
  fs.rmSync(filesOf(copy)[0]);
  const before = treeOf(metadataDirectory);
  await assert.rejects(restore(nodes, { execute: true }), { code: "backup-damaged", file: copy });
  assert.deepEqual(treeOf(metadataDirectory), before);
  fs.rmSync(copy, { recursive: true });
  await restore(nodes, { execute: true });
  assert.deepEqual(treeOf(copy), before);
});

test("a copy of a node does not take over the backup of the original", async (t) => {
  const { root, nodes, inventories, metadataDirectory, plan } = await cluster(t);
  await restore(inventories, { save: plan, metadataDirectory });
  fs.cpSync(nodes[2], `${nodes[2]}-copy`, { recursive: true });
  const options = { plan, backup: path.join(root, "saved"), execute: true };
  await restore(nodes[2], options);
  await assert.rejects(restore(`${nodes[2]}-copy`, options), { code: "not-empty" });
});

test("nodes that were each restored alone are not called restored", async (t) => {
  const root = scratchDirectory(t);
  const nodes = [1, 2, 3].map((id) => writeKRaftNode(path.join(root, `node${id}`), id, { "t-0": { end: 5 * id } }));
  for (const logs of nodes.slice(0, 2)) await restore(logs, { execute: true });
  for (const inputs of [nodes.slice(0, 2), nodes])
    await assert.rejects(restore(inputs), { code: "other-plan", problem: /nodes 1, 2 .* different plans/ });
});

test("it asks for a backup if it cannot write beside the log directory, and refuses one inside it", async (t) => {
  const { nodes } = await cluster(t);
  const before = nodes.map(treeOf);
  const disk = Object.create(nodeDisk);
  disk.makeDirectory = (directory) => {
    throw diskError("EACCES", "create", directory);
  };
  await assert.rejects(restore(nodes, { execute: true, disk }), { code: "needs-backup" });
  await assert.rejects(restore(nodes, { execute: true, backup: path.join(nodes[1], "saved") }), {
    code: "inside-log-directory",
  });
  assert.deepEqual(nodes.map(treeOf), before);
});

test("a plan and a backup of format 1 still work", async () => {
  const disk = new MemoryDisk();
  disk.makeDirectory("/data", { ...BROKER, mode: 0o755 });
  fill(disk, "/data/logs", (scratch) => restoreFixture("kafka-2.1.1", scratch));
  fill(disk, "/data/stored", (scratch) => fs.cpSync(fixturePath("restore-v1"), scratch, { recursive: true }));
  const contents = () =>
    Object.entries(listingOf(disk, "/data/logs")).map(([name, text]) => [name, text.split(" at ")[0]]);
  const before = contents();
  const plan = "/data/stored/node-1/plan.json";
  await ksegExits(0, ["restore", "/data/logs", "--plan", plan, "--execute"], { disk });
  const { bytes } = JSON.parse(readFile(disk, plan)).content.snapshot;
  assert.equal(
    readFile(disk, `/data/logs/${METADATA}/00000000000001000000-0000001000.checkpoint`).toString("base64"),
    bytes,
  );
  await ksegExits(0, ["undo", "/data/stored", "--execute"], { disk });
  assert.deepEqual(contents(), before);
});
