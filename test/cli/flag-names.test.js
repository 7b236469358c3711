import assert from "node:assert/strict";
import { test } from "node:test";
import { withFlagNames } from "#src/cli/flag-names.js";
import { KsegError } from "#src/index.js";

const shown = (problem, args) => withFlagNames({ problem }, args).problem;

test("an option is shown as its flag, with its value if it has one", () => {
  for (const [option, flag] of [
    ["`brokerConfig`", "--broker-config"],
    ["`topics` and `partitions`", "--topic and --partition"],
    ['`highWatermark: N`, or `highWatermark: "end"`', "--high-watermark N, or --high-watermark end"],
    ["`after: { offset: 5 }`", "--after 5"],
    ['`config: { "cleanup.policy": "compact" }`', "--config cleanup.policy=compact"],
    ['`config: { "cleanup.policy": ... }`', "--config cleanup.policy=..."],
    ['`config["cleanup.policy"]`', "--config cleanup.policy"],
    ['`config["retention.ms"]` or `config["retention.bytes"]`', "--retention-ms or --retention-bytes"],
    ["`kseg verify` and `constructor`", "`kseg verify` and `constructor`"],
  ])
    assert.equal(shown(`give ${option}.`), `give ${flag}.`);
});

test("errors and nested messages are translated", () => {
  const error = new KsegError("usage", { code: "needs-topic", problem: "no `topics`", remedy: "give `topics`" });
  const { reason, notes } = withFlagNames({ partitions: [{ reason: error, notes: ["add `salvage`"] }] }).partitions[0];
  assert.deepEqual([reason.problem, reason.remedy, notes], ["no --topic", "give --topic", ["add --salvage"]]);
});

test("paths and text from a file stay as they are", () => {
  assert.equal(shown('"a" `topics` b" is wrong: give `config`'), '"a" `topics` b" is wrong: give --config');
  assert.equal(shown("/a `topics` b is in `output`", ["/a `topics` b"]), "/a `topics` b is in --output");
  assert.equal(shown('"`keys`" is wrong: give `overlap: "later"`'), '"`keys`" is wrong: give --overlap later');
  assert.equal(shown('"`config: " is no `codec`'), '"`config: " is no --codec');
  const result = {
    file: "/data/`keys`/x",
    problem: "it overlaps `keys`: add `salvage`",
    record: { value: { notes: "`output`" }, key: Buffer.from("`topics`") },
  };
  assert.deepEqual(withFlagNames(result), { ...result, problem: "it overlaps `keys`: add --salvage" });
});
