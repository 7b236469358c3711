/** The repair that loses nothing: cut the log before its first damage, and let the broker fetch the rest from its leader. */

import { refusal } from "../../base/errors.js";
import type { Node } from "../../cluster/node.js";
import { mayHaveOtherReplicas } from "../../cluster/replica-advice.js";
import { mayBeCompacted } from "../../cluster/settings/settings.js";
import type { Finding } from "../../inspect/verify/findings.js";
import { needsRefetch } from "../../inspect/verify/refetch.js";
import type { Log } from "../../log/log.js";
import { findSegment, mtimeMsOf } from "../../log/segment.js";
import type { Plan } from "../engine/plan.js";
import { findCut } from "../truncate/points.js";
import { lowerCheckpoints, planTruncation } from "../truncate/truncate.js";
import type { RepairDetails, RepairRemarks } from "./details.js";
import { isHarmful } from "./examination.js";
import { baseOffsetOf } from "./indexes.js";

const DROPS_ALL =
  "The whole log is fetched again, since the topic may be compacted and the damage is older than delete.retention.ms. " +
  "The leader may have removed later tombstones, and the values that they deleted would come back from the part that was kept.";

export async function planRefetch(
  log: Log,
  node: Node,
  findings: readonly Finding[],
  nowMs: number,
  remarks: RepairRemarks,
): Promise<{ plan: Plan<RepairDetails>; remaining: Finding[] }> {
  if (!mayHaveOtherReplicas(log, node)) {
    throw refusal({
      code: "no-other-replica",
      file: log.directory,
      problem: "the metadata log gives this partition no other replica to fetch from",
      remedy: "use `salvage`, which keeps every intact batch",
    });
  }

  // A finding with no position is about the end of its file, or about a file that is gone.
  const places = findings.filter(needsRefetch).map(({ file, position }) => {
    const segment = log.segments[findSegment(log.segments, baseOffsetOf(file) ?? 0)];
    return { segment, toPosition: segment.path === file ? position : undefined };
  });
  const positionOf = ({ toPosition }: (typeof places)[number]) => toPosition ?? Number.MAX_SAFE_INTEGER;
  const [{ segment, toPosition }] = places.sort(
    (a, b) => a.segment.baseOffset - b.segment.baseOffset || positionOf(a) - positionOf(b),
  );
  let lastWriteMs = mtimeMsOf(log.segments[log.segments.indexOf(segment) - 1] ?? segment);
  const intact = await log.batches({ segments: [segment], toPosition }, "stop").each(({ maxTimestamp }) => {
    lastWriteMs = Math.min(Number(maxTimestamp), mtimeMsOf(segment));
  });
  const settings = node.settingsOf(log);
  const dropsAll = mayBeCompacted(settings) !== false && lastWriteMs < nowMs - settings.get("delete.retention.ms");
  const lastOffset = (dropsAll ? log.segments[0].baseOffset : intact.endOffset) - 1;

  const cut = await findCut(log, lastOffset);
  const kept = { firstOffset: 0, lastOffset, endOffset: cut.endOffset, cut };
  const truncation = await planTruncation(log, node, kept, { after: { offset: lastOffset } });
  const action = `truncate the log here, so that the broker fetches offsets from ${cut.endOffset} on again`;
  const fixes = [...remarks.fixes, { file: cut.segment.path, position: cut.size, action }];
  const details = { fixes, losses: [], transactionsInDoubt: [], refetchOffset: cut.endOffset };
  const warnings = [
    ...remarks.warnings,
    `Only another replica can restore the offsets from ${cut.endOffset} on. Check one with \`kseg verify\` first, and ` +
      "keep the backup until this replica is in sync again. With a copy of that replica here, `from` needs no fetching.",
  ];

  const isCured = ({ file, code }: Finding) =>
    code === "checkpoint-past-end" ||
    (baseOffsetOf(file) ?? -1) >= cut.segment.baseOffset + Number(cut.segment !== segment);
  const remaining = findings.filter((finding) => isHarmful(finding) && !needsRefetch(finding) && !isCured(finding));
  return {
    plan: {
      ...truncation,
      // Where the last segment is gone, there is nothing to cut.
      steps: [
        ...(truncation.details.cutOffset === null ? lowerCheckpoints(log, cut.endOffset) : []),
        ...truncation.steps,
        ...(cut.segment === segment && cut.size === segment.info.size ? [{ kind: "reindex", segment } as const] : []),
      ],
      details,
      notes: dropsAll ? [DROPS_ALL] : [],
      warnings,
      changesDamage: true,
      lacksRecords: true,
    },
    remaining,
  };
}
