import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { bestCopies, truncationOffset } from "#src/rules/election.js";

/** From `epoch@start` for each epoch. */
function copy(epochs, logEndOffset, logStartOffset = 0) {
  const pairs = epochs.match(/\d+@\d+/g) ?? [];
  return { logStartOffset, logEndOffset, epochs: pairs.map((pair) => pair.split("@").map(Number)) };
}

const CASES = {
  "a higher epoch beats a longer log": [copy("0@0 2@150", 180), copy("0@0", 250), 150],
  "within an epoch the longer wins, and the other is only behind": [copy("0@0", 250), copy("0@0", 180), null],
  "each has an epoch that the other lacks": [copy("0@0 2@150", 160), copy("0@0 1@100", 120), 100],
  "an epoch with no record counts for nothing": [copy("0@0", 100), copy("0@0 5@90", 90), null],
  "a replica that was wiped and then led": [copy("0@0", 95), copy("5@0", 0), null],
  "retention has removed the shared epoch": [copy("2@170", 180, 170), copy("0@0", 250), 170],
  "retention has removed all that the other has": [copy("2@300", 400, 300), copy("0@0", 250), null],
  "retention has emptied the longer": [copy("3@100", 100, 100), copy("0@0", 80), null],
  "a copy made after compaction lists later starts": [copy("0@0 1@40 2@90", 120), copy("0@7 1@55", 90), null],
  "formats with no epochs": [copy("", 100), copy("", 80), null],
  "an old format's tail past the first epoch": [copy("0@70", 75), copy("", 80), 70],
};

for (const [title, [best, other, cut]] of Object.entries(CASES)) {
  test(title, () => {
    assert.deepEqual([bestCopies([best, other]), bestCopies([other, best])], [[best], [best]]);
    assert.equal(truncationOffset(other, best), cut);
  });
}

test("a follower is cut at the first offset whose epoch differs, after any history of unclean elections", () => {
  const reign = fc.record({ leader: fc.nat(1), count: fc.nat(4), isFollowed: fc.boolean() });
  const property = fc.property(fc.array(reign), (reigns) => {
    const logs = [[], []];
    for (const [epoch, { leader, count, isFollowed }] of reigns.entries()) {
      logs[leader].push(...Array(count).fill(epoch));
      if (isFollowed) logs[1 - leader] = [...logs[leader]];
    }
    const copies = logs.map((log) =>
      copy(log.map((epoch, at) => (epoch === log[at - 1] ? "" : `${epoch}@${at}`)).join(), log.length),
    );
    const best = copies.indexOf(bestCopies(copies)[0]);
    const first = logs[1 - best].findIndex((epoch, offset) => epoch !== logs[best][offset]);
    assert.equal(truncationOffset(copies[1 - best], copies[best]), first < 0 ? null : first);
  });
  fc.assert(property, { seed: 14, numRuns: 500 });
});
