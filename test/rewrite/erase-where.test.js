import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { checkErasure, erase } from "#src/index.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { recordsOf, scratchDirectory, treeOf } from "../support/logs.js";
import { produced, registryPartition, REGISTRY_LOGS as schemas, topicWith } from "../support/registry.js";

const EMAIL = "ann@example.com";
const where = [`value.customer.email=${EMAIL}`];
const FLAGS = ["--schemas", schemas, "--where", where[0]];

function copyOf(t, topic) {
  const directory = path.join(scratchDirectory(t), `${topic}-0`);
  fs.cpSync(registryPartition(topic), directory, { recursive: true });
  return directory;
}

for (const topic of ["purchases", "reviews"]) {
  test(`one person is erased from ${topic}, and nobody else`, async (t) => {
    const directory = copyOf(t, topic);
    const others = recordsOf(directory).filter(
      ({ offset }) => produced(topic)[offset].decodedValue?.customer?.email !== EMAIL,
    );
    await ksegExits(1, ["erase", directory, ...FLAGS, "--check"]);
    await ksegExits(0, ["erase", directory, ...FLAGS, "--execute"]);
    assert.deepEqual(recordsOf(directory), others);
    await ksegExits(0, ["erase", directory, ...FLAGS, "--check"]);
  });
}

test("a person whom a Protobuf topic holds in two fields is gone only after two erasures", async (t) => {
  const directory = copyOf(t, "visits");
  const { stdout } = await ksegExits(1, ["erase", directory, ...FLAGS, "--execute"]);
  assert.match(stdout, /"value\.attachment\.email"/);
  await ksegExits(1, ["erase", directory, ...FLAGS, "--check"]);
  await erase(directory, { where: [`value.attachment.email=${EMAIL}`], schemas, execute: true });
  await ksegExits(0, ["erase", directory, ...FLAGS, "--check"]);
  const others = recordsOf(registryPartition("visits")).filter(({ value }) => !Buffer.from(value).includes(EMAIL));
  assert.deepEqual(recordsOf(directory), others);
});

test("it warns when an older value comes back", async (t) => {
  const [{ details, warnings }] = (await erase(copyOf(t, "profiles"), { where, schemas })).partitions;
  assert.deepEqual([details.records, details.revivedOffsets], [2, [0]]);
  assert.match(warnings[0], /brings back an older value of 1 key/);
});

test("records that do not decode stay, are named, and fail both the erasure and the check", async (t) => {
  const directory = copyOf(t, "poisoned");
  const flags = [directory, "--schemas", schemas, "--where", "value.sensor=cellar"];
  const unsearched = [2, 4].map((offset) => ({ firstOffset: offset, lastOffset: offset }));
  const [{ details }] = (await ksegJson(["erase", ...flags, "--execute"], 1)).partitions;
  assert.deepEqual([details.records, details.undecodableOffsets], [4, unsearched]);
  const { matches, places, unreadable } = await ksegJson(["erase", ...flags, "--check"], 1);
  assert.deepEqual(
    [matches, places[0].files[0].undecodableOffsets, unreadable[0].code],
    [0, unsearched, "undecodable"],
  );

  await ksegExits(0, ["erase", directory, "--offset", 2, "--offset", 4, "--execute"]);
  await ksegExits(0, ["erase", ...flags, "--check"]);
});

for (const [what, value, reason] of [
  ["under another name", JSON.stringify({ customer: { mail: EMAIL } }), /is in "value.customer.mail"/],
  ["in a line of text", `7,${EMAIL},paid`, /is in "value"/],
  ["in JSON within a string", JSON.stringify({ customer: JSON.stringify({ email: EMAIL }) }), /stored as text/],
  ["in JSON that was encoded twice", JSON.stringify(JSON.stringify({ customer: { email: EMAIL } })), /stored as text/],
  ["one level further down", JSON.stringify({ customer: { email: { string: EMAIL } } }), /fields of its own/],
]) {
  test(`the value ${what} is not erased, and fails the check`, async (t) => {
    const { partition } = topicWith(t, {}, [value, '{"customer":{"email":"bob@example.com"}}', '{"other":1}']);
    const [{ details }] = (await erase(partition, { where })).partitions;
    assert.deepEqual([details.records, details.undecodableRecords], [0, 1]);
    const { isClean, unreadable } = await checkErasure(partition, { where });
    assert.equal(isClean, false);
    assert.match(unreadable[0].problem, reason);
    assert.ok((await checkErasure(partition, { where: [...where, "value~bob"] })).isClean);
  });
}

test("a renamed copy that is named is checked, whichever topic is asked for", async (t) => {
  const copy = path.join(scratchDirectory(t), "copy");
  fs.cpSync(registryPartition("plain"), copy, { recursive: true });
  const { partition } = topicWith(t, {}, ["{}"]);
  assert.equal((await checkErasure([partition, copy], { where, topics: ["t"] })).matches, 1);
});

test("without schemas, encoded records do not pass for records that do not match", async (t) => {
  const directory = copyOf(t, "purchases");
  const backup = path.join(directory, "../backup");
  await erase(directory, { offsets: [1], execute: true, backup });
  for (const place of [directory, backup]) {
    const { stdout } = await ksegExits(1, ["erase", place, "--where", where[0]]);
    assert.match(stdout, /Not searched +2\d records/);
    assert.doesNotMatch(stdout, /No record matches/);
    assert.equal((await checkErasure(place, { where })).isClean, false);
  }
});

test("a misspelt field is pointed out, and a condition that does not parse changes nothing", async (t) => {
  const directory = copyOf(t, "purchases");
  const tree = treeOf(directory);
  for (const mode of ["--check", "--execute"]) {
    const { stdout } = await ksegExits(0, [
      "erase",
      directory,
      "--schemas",
      schemas,
      "--where",
      "value.customer.mail=a",
      mode,
    ]);
    assert.match(stdout, /o record has the field "?value.customer.mail/);
  }
  await ksegExits(2, ["erase", directory, "--schemas", schemas, "--where", "email", "--execute"]);
  assert.deepEqual(treeOf(directory), tree);
});
