/** All that is known before any topic is planned. */

import { STAGING_TOPIC } from "../../codec/files/names.js";
import type { MetadataState } from "../../inspect/cluster/metadata-state.js";
import type { InventoryPartition } from "../../inspect/inventory/format.js";
import type { DescribedTopic } from "./described-topics.js";
import type { Source } from "./inputs.js";
import type { RestoreOptions } from "./options.js";
import type { Remains } from "./remains.js";
import type { Remarks } from "./report.js";

export interface Survey {
  readonly state: MetadataState;
  readonly clusterId: string;
  readonly sources: readonly Source[];
  readonly remains: Remains | undefined;
  readonly described: ReadonlyMap<string, DescribedTopic>;
  readonly options: RestoreOptions;
  /** Whether `topics` names this one. */
  readonly isNamed: (topic: string) => boolean;
  readonly remarks: Remarks;
}

/** One partition's directory on one node, under any name. */
export interface Folder extends InventoryPartition {
  readonly node: number;
}

/** A copy at which consumers would fail counts as damaged here, even if `repair` can fix it alone: it might be made the leader. */
export function foldersOf({ node, partitions, findings }: Source): Folder[] {
  const errors = findings.filter(({ severity, file }) => severity === "error" && file.endsWith(".log"));
  const failing = new Set(errors.map(({ directory }) => directory));
  return partitions
    .filter(({ topic }) => topic !== STAGING_TOPIC)
    .map((one) => ({ ...one, node: node.id, isDamaged: one.isDamaged || failing.has(one.directory) }));
}
