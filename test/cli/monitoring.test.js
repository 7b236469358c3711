import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { kseg, ksegExits, ksegJson } from "../support/cli.js";
import { withFault } from "../support/faults.js";
import { copyFixture } from "../support/fixtures.js";
import { filesOf } from "../support/logs.js";
import { awkwardDisks, parseMetrics } from "../support/metrics.js";

const metrics = async (status, args) =>
  parseMetrics((await ksegExits(status, [...args, "--format", "prometheus"])).stdout);
const bytesIn = (directory) => filesOf(directory).reduce((sum, file) => sum + fs.statSync(file).size, 0);

test("the metrics of a healthy directory have their zeros", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const partitions = fs
    .readdirSync(logs)
    .filter((name) => /-\d+$/.test(name))
    .map((name) => path.join(logs, name));
  const segments = partitions.flatMap((one) => filesOf(one)).length;
  const bytes = partitions.reduce((sum, one) => sum + bytesIn(one), 0);
  assert.deepEqual(await metrics(0, ["verify", logs]), {
    'kseg_verify_findings{severity="error"}': 0,
    'kseg_verify_findings{severity="warning"}': 0,
    'kseg_verify_findings{severity="note"}': 0,
    'kseg_verify_partitions{severity="error"}': 0,
    'kseg_verify_partitions{severity="warning"}': 0,
    'kseg_verify_partitions{severity="note"}': 0,
    'kseg_verify_partitions{severity="none"}': partitions.length,
    'kseg_verify_nodes{next_start="refused"}': 0,
    'kseg_verify_nodes{next_start="loses-data"}': 0,
    'kseg_verify_nodes{next_start="keeps-data"}': 0,
    'kseg_verify_nodes{next_start="unknown"}': 1,
    kseg_verify_segments: segments,
    kseg_verify_size_bytes: bytes,
    kseg_verify_read_segments: segments,
    kseg_verify_read_bytes: bytes,
  });
  const again = ["verify", logs, "--state", path.join(logs, "../state"), "--reread-every", 2 ** 40];
  await metrics(0, again);
  const { kseg_verify_segments, kseg_verify_read_segments, kseg_verify_read_bytes } = await metrics(0, again);
  assert.deepEqual([kseg_verify_segments, kseg_verify_read_segments, kseg_verify_read_bytes], [segments, 0, 0]);
});

test("verify's metrics count what its report lists", async (t) => {
  const disks = awkwardDisks(t);
  const series = await metrics(1, ["verify", ...disks]);
  const { counts } = await ksegJson(["verify", ...disks], 1);
  for (const [severity, count] of Object.entries(counts))
    assert.equal(series[`kseg_verify_findings{severity="${severity}"}`], count);
  assert.equal(series['kseg_verify_findings_by_code{code="bad-crc",severity="error"}'], 1);
  assert.equal(series['kseg_verify_findings_by_code{code="set-aside-directory",severity="note"}'], 2);
  assert.equal(series['kseg_verify_partitions{severity="error"}'], 1);
});

test("stats tells disks and set-aside copies apart, and escapes their labels", async (t) => {
  const [plain, odd] = awkwardDisks(t);
  const series = await metrics(1, ["stats", plain, odd, "--deep"]);
  const escaped = `${path.dirname(odd)}/${String.raw`a\"b\\c\nd`} é`;
  const sizeOf = (disk, state) =>
    series[`kseg_stats_log_bytes{log_dir="${disk}",topic="orders",partition="1",state="${state}"}`];
  const bytes = bytesIn(path.join(plain, "orders-1"));
  assert.deepEqual(
    [sizeOf(plain, "live"), sizeOf(escaped, "live"), sizeOf(escaped, "delete")],
    [bytes, bytes, 2 * bytes],
  );
  assert.equal(series.kseg_stats_problems, 1);
  assert.deepEqual(
    [...new Set(Object.keys(series).map((name) => /^kseg_stats_(\w+)/.exec(name)[1]))],
    ["log_bytes", "other_bytes", "segments", "records", "record_bytes", "free_bytes", "problems"],
  );
});

test("--fail-on sets what fails, and --quiet-on-success prints only then", async (t) => {
  const failing = {
    "bad-crc": ["error", "warning", "note", undefined],
    "txnindex-incomplete": ["warning", "note", undefined],
    "unclean-shutdown": ["note"],
    healthy: [],
  };
  for (const [fault, levels] of Object.entries(failing)) {
    const logs = fault === "healthy" ? copyFixture(t, "kafka-4.4.0") : withFault(t, fault);
    const report = (await kseg(["verify", logs])).stdout;
    for (const level of ["error", "warning", "note", undefined]) {
      const args = ["verify", logs, ...(level ? ["--fail-on", level] : [])];
      const status = levels.includes(level) ? 1 : 0;
      assert.equal((await ksegExits(status, args)).stdout, report);
      const { stdout, stderr } = await ksegExits(status, [...args, "--quiet-on-success"]);
      assert.equal(stdout + stderr, status ? report : "");
    }
  }
});

test("verify-index takes both flags, and what was not checked fails at any level", async (t) => {
  const logs = withFault(t, "bad-crc");
  assert.equal((await ksegExits(0, ["verify-index", logs, "--quiet-on-success"])).stdout, "");
  await ksegExits(1, ["verify-index", logs, "--fail-on", "note"]);
  await ksegExits(3, ["verify", logs, "--fail-on", "error", "--max-batch-size", 100]);
});

test("flags that make no sense are usage errors", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  for (const flags of [
    ["--format", "prometheus", "--json"],
    ["--format", "prometheus", "--quiet-on-success"],
    ["--format", "xml"],
    ["--fail-on", "fatal"],
    ["--reread-every", 5],
    ["--state", path.join(logs, "../state"), "--reread-every", 0],
    ["--state", ""],
    ["--state", path.join(logs, "../missing/state")],
  ])
    assert.equal((await ksegExits(2, ["verify", logs, ...flags])).stdout, "");
});
