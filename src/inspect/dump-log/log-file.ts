import { basename } from "node:path";
import { KsegError } from "../../base/errors.js";
import { using } from "../../io/files.js";
import { scanRanges } from "../../log/ranges.js";
import type { LogFile } from "../../log/segment.js";
import { openLoneSegment } from "../../log/segment.js";
import type { DumpLogJob } from "./job.js";
import { printLogRange } from "./log-task.js";
import { lineSettingsOf } from "./options.js";

export async function dumpLogFile(job: DumpLogJob, path: string): Promise<void> {
  const name = basename(path);
  const digits = /^(\d+)\./.exec(name)?.[1];
  const isSnapshot = name.endsWith(".checkpoint");
  let baseOffset = 0;
  if (isSnapshot) {
    const [, endOffset, epoch] = /^(\d+)-(\d+)\.checkpoint$/.exec(name) ?? [];
    if (name === "bootstrap.checkpoint") job.line("KRaft bootstrap snapshot");
    else if (epoch !== undefined) job.line(`Snapshot end offset: ${BigInt(endOffset)}, epoch: ${Number(epoch)}`);
  } else {
    const isUnnamed = digits === undefined && job.context.disk.stat(path) !== undefined;
    baseOffset = isUnnamed ? (await openLoneSegment(job.context, path)).baseOffset : Number(digits ?? 0);
    if (isUnnamed || digits !== undefined) job.line(`Log starting offset: ${BigInt(digits ?? baseOffset)}`);
  }
  await printLog(job, { path, baseOffset });
}

async function printLog(job: DumpLogJob, log: LogFile): Promise<void> {
  const { context, out } = job;
  const settings = lineSettingsOf(job.options);
  const fileSize = using(context.disk.open(log.path), (file) => file.size());
  const params = { settings, isTerminal: out.sink.isTerminal, fileSize };
  const to = Math.min(settings.maxBytes, fileSize);
  let previousOffset = -1;
  await scanRanges(context, printLogRange, [{ log, from: 0, to, params }], {
    bytes: (bytes) => out.pass(bytes),
    summary({ failures, reversals, firstOffset, lastOffset }) {
      if (firstOffset !== undefined && firstOffset <= previousOffset) reversals.unshift([previousOffset, firstOffset]);
      previousOffset = lastOffset ?? previousOffset;
      for (const pair of reversals) job.note("nonConsecutive", log.path, ...pair);
      for (const failure of failures) job.problem(new KsegError("refused", failure));
    },
  });
}
