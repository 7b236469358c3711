// Prometheus's own checker reads the metrics. It needs promtool on the PATH.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { ksegExits } from "../support/cli.js";
import { awkwardDisks } from "../support/metrics.js";

function check(input) {
  const { status, stdout, stderr, error } = spawnSync("promtool", ["check", "metrics"], { input, encoding: "utf8" });
  assert.ifError(error);
  return { status, complaints: stdout + stderr };
}

for (const [command, ...flags] of [["verify"], ["stats", "--deep"], ["cluster", "--deep"]]) {
  test(`promtool accepts the metrics of ${command}`, async (t) => {
    // Both disks are of node 1, and cluster takes each node once.
    const disks = awkwardDisks(t).slice(command === "cluster" ? 1 : 0);
    const { stdout } = await ksegExits(1, [command, ...disks, ...flags, "--format", "prometheus"]);
    assert.deepEqual(check(stdout), { status: 0, complaints: "" });
    assert.notEqual(check(stdout.replace('="', '=""')).status, 0);
  });
}
