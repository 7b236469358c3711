/** How much of the machine this process may use. In a container, that can be far less than the machine has. */

import type * as Fs from "node:fs";
import { dirname } from "node:path/posix";
import { MiB } from "../base/bytes.js";
import { lazy, lazyModule } from "../base/lazy.js";

const USUAL_MEMORY_BYTES = 512 * MiB;
// The rest of a limit is for the page cache, which counts against it, and for the shell or agent that started kseg.
const USABLE_SHARE = 3 / 4;

/** What Node, the codecs and the buffers take. */
export const BASE_BYTES = 56 * MiB;
export const BYTES_PER_THREAD = 68 * MiB;

export const threadsIn = (bytes: number): number => Math.max(Math.floor((bytes - BASE_BYTES) / BYTES_PER_THREAD), 1);

/** Where there is no limit, Node gives undefined, 0 or 2^64, by its version. */
const usableBytes = (): number => USABLE_SHARE * (process.constrainedMemory() || Number.POSITIVE_INFINITY);

export const defaultMemoryBytes = lazy(() => Math.floor(Math.min(USUAL_MEMORY_BYTES, usableBytes())));

export const defaultThreads = lazy(() => {
  const cores = lazyModule<typeof import("node:os")>("node:os")().availableParallelism();
  return Math.min(cores, Math.ceil(cpuQuota(readIfPresent)), threadsIn(usableBytes()));
});

/** How many cores' worth of time the process's control group gets. Before 22.12, Node does not take that into account. */
export function cpuQuota(read: (path: string) => string): number {
  const root = "/sys/fs/cgroup";
  const limits = [`${read(`${root}/cpu/cpu.cfs_quota_us`)} ${read(`${root}/cpu/cpu.cfs_period_us`)}`];
  // In version 2, any group above the process's own may set the limit.
  for (let group = /^0::(\/.*)$/m.exec(read("/proc/self/cgroup"))?.[1] ?? "/"; ; group = dirname(group)) {
    limits.push(read(`${root}${group.replace(/\/$/, "")}/cpu.max`));
    if (group === "/") break;
  }
  const quotas = limits.map((limit) => limit.split(/\s+/).map(Number)).map(([time, period]) => time / period);
  return Math.min(...quotas.filter((quota) => quota > 0));
}

function readIfPresent(path: string): string {
  try {
    return lazyModule<typeof Fs>("node:fs")().readFileSync(path, "latin1");
  } catch {
    return "";
  }
}
