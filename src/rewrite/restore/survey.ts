/** All that is known before any topic is planned. */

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
