import type { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import type { Finding } from "../../inspect/verify/findings.js";
import { verifyPartition } from "../../inspect/verify/partition.js";
import type { Context } from "../../io/context.js";
import { logEndOffset, type Partition } from "../../log/log.js";
import type { Job, RewriteOptions } from "../engine/operation.js";
import { footprintOf, type Plan } from "../engine/plan.js";
import { rewrite } from "../engine/rewrite.js";
import { isHarmful, mendOf, type RepairReport, requireReadable } from "../repair/examination.js";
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

/** Rebuilds the indexes that are wrong or missing, as a broker's recovery would. It changes no batch. */
export async function reindex(
  path: string | readonly string[],
  options: ReindexOptions = {},
): Promise<RepairReport<ReindexDetails>> {
  const remaining: Finding[] = [];
  const prepare = async (job: Job) => {
    return {
      notes: job.node.notes,
      plan: (partition: Partition) => planReindexing(job.context, partition, job.node, options, remaining),
    };
  };
  return { ...(await rewrite(path, { name: "reindex", prepare }, options)), remaining };
}

async function planReindexing(
  context: Context,
  partition: Partition,
  node: Node,
  { all }: ReindexOptions,
  remaining: Finding[],
): Promise<Plan<ReindexDetails>> {
  const { segments } = partition;
  const { findings } = await verifyPartition(context, partition, node);
  requireReadable(findings);
  const isDamaged = findings.some((finding) => mendOf(finding) === "salvage");
  const rebuild = new IndexRebuild(findings);
  for (const finding of findings) {
    const isMended = mendOf(finding) === "reindex" && rebuild.addFile(finding.file);
    if (!isMended && isHarmful(finding)) remaining.push(finding);
  }
  for (const { baseOffset } of all ? segments : []) {
    rebuild.add(baseOffset, "index");
    rebuild.add(baseOffset, "timeindex");
    // A transaction index may be the last witness of a marker that is damaged.
    if (!isDamaged) rebuild.add(baseOffset, "txnindex");
  }
  const { steps, names } = rebuild.plan(segments, rebuild.needsAborts ? await deriveAborts(partition) : []);
  const settings = node.settingsOf(partition);
  return {
    steps,
    logEndOffset: await logEndOffset(context, partition),
    indexIntervalBytes: steps.length > 0 ? settings.get("index.interval.bytes") : 0,
    estimatedAfter: footprintOf(partition),
    details: { rebuilt: names },
    settings: settings.used(),
    notes: [],
    warnings: isDamaged && rebuild.needsAborts ? [ABORTS_IN_DOUBT] : [],
  };
}
