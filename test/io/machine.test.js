import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { cpuQuota } from "#src/io/machine.js";

const MiB = 2 ** 20;

test("the CPU quota is the lowest of the control groups above the process", () => {
  const quotaWith = (own, files) =>
    cpuQuota((path) => (path === "/proc/self/cgroup" ? own : (files[path.replace("/sys/fs/cgroup/", "")] ?? "")));
  assert.equal(quotaWith("", {}), Infinity);
  assert.equal(quotaWith("0::/\n", { "cpu.max": "max 100000\n" }), Infinity);
  assert.equal(quotaWith("0::/\n", { "cpu.max": "50000 100000\n" }), 0.5);
  assert.equal(quotaWith("0::/a/b\n", { "a/cpu.max": "200000 100000\n", "a/b/cpu.max": "400000 100000\n" }), 2);
  const first = (quota) => ({ "cpu/cpu.cfs_quota_us": `${quota}\n`, "cpu/cpu.cfs_period_us": "100000\n" });
  assert.equal(quotaWith("1:cpu:/pod\n", first(300000)), 3);
  assert.equal(quotaWith("1:cpu:/pod\n", first(-1)), Infinity);
});

/** In a process that is told of 64 cores, no CPU quota and this memory limit. */
function defaultsUnder(limit) {
  const source = `
    import fs from "node:fs";
    import os from "node:os";
    const { Context } = await import("${new URL("../../dist/io/context.js", import.meta.url)}");
    os.availableParallelism = () => 64;
    fs.readFileSync = () => "";
    process.constrainedMemory = () => ${limit};
    const [plain, given] = [new Context(), new Context({ threads: 8, memoryBytes: 5 })];
    console.log(JSON.stringify([plain.threads, plain.memoryBytes / ${MiB}, given.threads, given.memoryBytes]));`;
  return JSON.parse(execFileSync(process.execPath, ["--input-type=module"], { input: source }));
}

test("default threads and memory fit a container's memory limit, and options go before them", () => {
  assert.deepEqual(defaultsUnder(128 * MiB), [1, 96, 8, 5]);
  assert.deepEqual(defaultsUnder(512 * MiB), [4, 384, 8, 5]);
  for (const none of [undefined, 0, 2 ** 64]) assert.deepEqual(defaultsUnder(none), [64, 512, 8, 5]);
});
