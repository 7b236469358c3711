import type { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import type { Finding } from "../../inspect/verify/findings.js";
import { verifyPartition } from "../../inspect/verify/partition.js";
import type { Log } from "../../log/log.js";
import type { Job, RewriteOptions } from "../engine/operation.js";
import { footprintOf, type Plan } from "../engine/plan.js";
import { rewrite } from "../engine/rewrite.js";
import { fixOf, isHarmful, type RepairReport, requireReadable } from "../repair/examination.js";
import { ABORTS_IN_DOUBT, deriveAborts, IndexRebuild } from "../repair/indexes.js";

/** Entries are spaced by the setting `index.interval.bytes`. */
export interface ReindexOptions extends RewriteOptions, SettingsOptions {
  /** Rebuild sound indexes too. */
  readonly all?: boolean;
}

/** What `reindex` reports of each partition. */
export interface ReindexDetails {
  /** File names. A transaction index with no entry left is removed. */
  readonly rebuilt: readonly string[];
}

export async function reindex(
  path: string | readonly string[],
  options: ReindexOptions = {},
): Promise<RepairReport<ReindexDetails>> {
  const remaining: Finding[] = [];
  const prepare = async ({ node }: Job) => ({
    notes: node.notes,
    plan: (log: Log) => planReindexing(log, node, options, remaining),
  });
  return { ...(await rewrite(path, { name: "reindex", prepare }, options)), remaining };
}

async function planReindexing(
  log: Log,
  node: Node,
  { all }: ReindexOptions,
  remaining: Finding[],
): Promise<Plan<ReindexDetails>> {
  const { segments } = log;
  const { findings } = await verifyPartition(log.context, log, node);
  requireReadable(findings);
  const isDamaged = findings.some((finding) => fixOf(finding) === "salvage");
  const rebuild = new IndexRebuild(findings);
  for (const finding of findings) {
    const isFixed = fixOf(finding) === "reindex" && rebuild.addFile(finding.file);
    if (!isFixed && isHarmful(finding)) remaining.push(finding);
  }
  for (const { baseOffset } of all ? segments : []) {
    rebuild.add(baseOffset, "index");
    rebuild.add(baseOffset, "timeindex");
    // A transaction index may be the last witness of a marker that is damaged.
    if (!isDamaged) rebuild.add(baseOffset, "txnindex");
  }
  const { steps, names } = rebuild.plan(segments, rebuild.needsAborts ? await deriveAborts(log) : []);
  const settings = node.settingsOf(log);
  return {
    steps,
    logEndOffset: (await log.end()).storedOffset,
    indexIntervalBytes: steps.length > 0 ? settings.get("index.interval.bytes") : 0,
    estimatedAfter: footprintOf(log),
    details: { rebuilt: names },
    settings: settings.used(),
    notes: [],
    warnings: isDamaged && rebuild.needsAborts ? [ABORTS_IN_DOUBT] : [],
  };
}
