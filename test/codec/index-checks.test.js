import assert from "node:assert/strict";
import { test } from "node:test";
import { OffsetIndexCheck, TimeIndexCheck } from "#src/codec/index/checks.js";

// Six batches of 100 bytes and two offsets each, from offset 10.
const TIMES = [5, 7, 6, 9, 9, 12];
const BATCHES = TIMES.map((maxTimestamp, n) => ({ position: 100 * n, lastOffset: 11 + 2 * n, maxTimestamp }));

function faultsOf(Check, segment, entries, entryBytes, damagedSlot) {
  const faults = [];
  const report = ({ kind, position }) => faults.push(`${position / entryBytes}: ${kind}`);
  const check = new Check(entries, segment, report);
  for (const [slot, batch] of BATCHES.entries()) {
    if (slot === damagedSlot) check.skipDamage();
    else check.visit(batch);
  }
  check.finish();
  return faults;
}

const ofOffsets = (pairs, damagedSlot) =>
  faultsOf(
    OffsetIndexCheck,
    10,
    pairs.map(([offset, position]) => ({ offset, position })),
    8,
    damagedSlot,
  );

const ofTimes = (pairs, { isClosed = true, damagedSlot } = {}) => {
  const entries = pairs.map(([timestamp, offset]) => ({ timestamp: BigInt(timestamp), offset }));
  return faultsOf(TimeIndexCheck, { baseOffset: 10, isClosed }, entries, 12, damagedSlot);
};

const pairs = (text) =>
  text
    .split(" ")
    .filter(Boolean)
    .map((pair) => pair.split("@").map(Number));

for (const [name, entries, faults, damagedSlot] of [
  ["no entries", "", []],
  ["a leader's", "13@100 17@300 21@500", []],
  ["a follower's, which name later batches", "15@0 21@300", []],
  ["entries that point into damage", "13@100 15@200 17@300", [], 2],
  ["a position inside a batch", "13@101 17@300", ["0: mismatch"]],
  ["a position behind the offset's batch", "13@200 17@300", ["0: mismatch"]],
  ["a repeated entry", "13@100 13@100 17@300", ["1: out-of-order"]],
  ["an offset that is far too high", "13@100 999@200 17@300 19@400", ["1: out-of-order"]],
  ["a position that is far too high, and a later fault", "13@9999 15@200 17@301", ["0: out-of-order", "2: mismatch"]],
  ["a position past the end", "13@100 23@600", ["1: past-end"]],
  ["an offset past the end", "13@100 22@500", ["1: past-end"]],
]) {
  test(`offset index: ${name}`, () => assert.deepEqual(ofOffsets(pairs(entries), damagedSlot), faults));
}

for (const [name, entries, faults, options] of [
  ["entries for batches' last offsets", "7@13 9@17 12@21", []],
  ["entries for the records with the largest time", "7@12 12@20", []],
  ["an active segment's, not yet closed", "7@13", [], { isClosed: false }],
  ["an entry for a damaged batch", "7@13 9@17 12@21", [], { damagedSlot: 3 }],
  ["no closing entry", "7@13 9@17", ["2: unclosed"]],
  ["no entries", "", ["0: unclosed"]],
  ["a time that its batch does not have", "8@13 12@21", ["0: mismatch"]],
  ["a time that an earlier batch exceeds", "6@15 12@21", ["0: mismatch"]],
  ["a time that does not rise", "9@17 9@19 12@21", ["1: out-of-order"]],
  ["an offset before the segment", "5@9 12@21", ["0: mismatch"]],
  ["an offset that is far too high, and a later fault", "5@999 7@13 10@17 12@21", ["0: out-of-order", "2: mismatch"]],
  ["an offset past the end", "12@21 13@22", ["1: past-end"]],
]) {
  test(`time index: ${name}`, () => assert.deepEqual(ofTimes(pairs(entries), options), faults));
}
