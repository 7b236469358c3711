// Arguments from JavaScript. What each option takes is read from its declared type, and not from its check.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import fc from "fast-check";

import { copyFixture, fixturePath } from "../support/fixtures.js";
import { treeOf } from "../support/logs.js";

const kseg = await import("kseg");
const surface = fs.readFileSync(new URL("../../surface.txt", import.meta.url), "utf8");
const NOWHERE = fixturePath("no-such-0");

/** Each function that takes options, with its other parameters. */
const FUNCTIONS = new Map(
  Array.from(surface.matchAll(/^(\w+): \((.*), options\??: (\w+).* => (?:Promise|AsyncGenerator)/gm), (match) => [
    match[1],
    { parameters: Array.from(match[2].matchAll(/(\w+): /g), ([, name]) => name), options: match[3] },
  ]),
);

/** The members of an interface, inherited ones included, each with its type. */
function membersOf(type) {
  const [, name, listed = ""] = /^(?:\w+<)?(\w+)(?:, (.*))?>?$/.exec(type);
  const [, bases = "", body] = new RegExp(`^interface ${name}(?: extends (.*))?((?:\n  .*)*)$`, "m").exec(surface);
  const own = Array.from(body.matchAll(/^ {2}(\w+)\??: (.*)$/gm), ([, member, text]) => [member, text]);
  const all = [...(bases.match(/\w+(<.*?>)?/g) ?? []).flatMap(membersOf), ...own];
  return all.filter(([member]) => listed.includes(`"${member}"`) === type.startsWith("Pick<"));
}

const NEVER_RIGHT = [
  null,
  Number.NaN,
  Symbol("s"),
  [null],
  [[]],
  { offset: null, aborted: false },
  new Map(),
  new Date(Number.NaN),
];

function wrongValues(type) {
  const isList = type.endsWith("[]");
  const kinds = [
    [type === "boolean", fc.boolean()],
    [/^string\b/.test(type), fc.oneof(fc.constantFrom("false", "4", ""), fc.string())],
    [/^(number|bigint)\b/.test(type), fc.oneof(fc.integer(), fc.bigInt())],
    [type.includes("=>"), fc.constant(() => {})],
    [isList, fc.constant([])],
  ];
  return [fc.constantFrom(...NEVER_RIGHT), ...kinds.flatMap(([isRight, values]) => (isRight ? [] : [values]))];
}

async function call(name, args) {
  const result = kseg[name](...args);
  await (result.next?.() ?? result);
}

const naming = (option) => ({
  name: "KsegError",
  kind: "usage",
  code: "invalid-value",
  problem: RegExp(`\`${option}\``),
});

test("the functions are found", () => {
  for (const name of ["readRecords", "diff", "erase", "undo", "writeSegment"]) assert.ok(FUNCTIONS.has(name), name);
  assert.ok(["keys", "topics", "maxBatchBytes"].every((name) => new Map(membersOf("EraseOptions")).has(name)));
});

for (const [name, { parameters, options }] of FUNCTIONS) {
  const args = parameters.map((parameter) => ({ batches: [], destination: { write() {} } })[parameter] ?? NOWHERE);
  const needed = {
    codec: "gzip",
    to: name === "setAside" || name === "move" ? NOWHERE : undefined,
    key: name === "keyHistory" ? "k" : undefined,
    output: name === "exportRecords" ? NOWHERE : undefined,
  };

  test(`${name} names the option that has a wrong value`, async () => {
    for (const [option, type] of membersOf(options)) {
      const isRefused = (value) =>
        assert.rejects(call(name, [...args, { ...needed, [option]: value }]), naming(option));
      for (const values of wrongValues(type))
        await fc.assert(fc.asyncProperty(values, isRefused), { seed: 12, numRuns: 3, examples: [[null]] });
    }
  });

  test(`${name} names the argument that has a wrong value`, async () => {
    for (const [slot, parameter] of [...parameters, "options"].entries()) {
      for (const value of [null, 7, true, parameter === "key" ? [] : "a\0b", () => {}])
        await assert.rejects(call(name, [...args, needed].with(slot, value)), naming(parameter));
    }
  });
}

test('`execute: "false"` and a selection in the singular are refused, and nothing changes', async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const before = treeOf(logs);
  await assert.rejects(kseg.compact(logs, { execute: "false" }), {
    problem: '`execute` takes true or false, not "false"',
  });
  await assert.rejects(kseg.compact(logs, { topic: "accounts", execute: true }), { remedy: "give `topics`" });
  assert.deepEqual(treeOf(logs), before);
});

test("an empty list selects nothing", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const accounts = path.join(logs, "accounts-0");
  fs.writeFileSync(path.join(logs, ".lock"), "");
  const before = treeOf(logs);
  for (const none of [{ topics: [] }, { partitions: [] }, { topics: ["*"], partitions: [] }]) {
    const options = { ...none, config: { "retention.bytes": 1 }, codec: "gzip", offset: 0, execute: true };
    for (const name of ["retain", "compact", "recompress", "stats", "verify", "transactions", "lookup"])
      assert.deepEqual((await kseg[name](logs, options)).partitions, [], name);
    assert.deepEqual((await kseg.groups(logs, none)).groups, []);
    assert.ok((await kseg.readRecords(logs, none).next()).done);
  }
  assert.deepEqual((await kseg.groups(logs, { groups: [] })).groups, []);
  for (const none of [{ keys: [] }, { headers: [] }]) assert.ok((await kseg.readRecords(accounts, none).next()).done);
  for (const filters of [
    { keys: [], offsets: [3] },
    { headers: [], offsets: [3] },
    { offsets: [], keys: ["key-20"] },
  ]) {
    const { partitions } = await kseg.erase(accounts, { ...filters, execute: true });
    assert.deepEqual([partitions[0].outcome, partitions[0].details.records], ["unchanged", 0]);
  }
  assert.deepEqual(treeOf(logs), before);
});

test("a time may be a number or a Date", async (t) => {
  const accounts = path.join(copyFixture(t, "kafka-4.4.0"), "accounts-0");
  for (const now of [1700000000000n, 1700000000000, new Date(1700000000000)])
    assert.equal((await kseg.reindex(accounts, { now })).now, 1700000000000n);
});
