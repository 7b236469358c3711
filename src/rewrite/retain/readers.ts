/** Which consumer groups would lose records that they have not read. */

import { KsegError } from "../../base/errors.js";
import { logDirectoryOf } from "../../cluster/locate.js";
import { partitionKey } from "../../codec/files/names.js";
import { groupsIn } from "../../inspect/groups/groups.js";
import { hasErrorCode } from "../../io/disk.js";
import type { PartitionLocation } from "../../log/location.js";
import type { Job } from "../engine/operation.js";

export interface UnreadLoss {
  readonly group: string;
  /** The first offset that it loses. The last is the one before the new log start. */
  readonly fromOffset: number;
}

export class Readers {
  private readonly byPartition = new Map<string, { group: string; offset: number }[]>();
  /** Tells the user how complete the list of groups is. */
  note = "No committed offsets were found, so it is not known which groups lose unread records.";

  /** Offsets that cannot be read are no reason to leave the disk full. */
  static async load({ context, targets }: Job): Promise<Readers> {
    const readers = new Readers();
    const logDirectories = [...new Set(targets.flatMap((target) => logDirectoryOf(target) ?? []))];
    try {
      const { groups, problems } = await groupsIn(context, logDirectories);
      for (const { group, offsets } of groups) {
        for (const { offset, ...partition } of offsets) readers.add(partitionKey(partition), { group, offset });
      }
      if (problems.length > 0)
        readers.note = "Some committed offsets are damaged, so more groups may lose unread records.";
      else if (groups.length > 0)
        readers.note = `Only the groups whose offsets are in ${targets.length > 1 ? "these log directories" : "this log directory"} were checked for unread records.`;
    } catch (error) {
      if (!(error instanceof KsegError) || hasErrorCode(error, "interrupted")) throw error;
    }
    return readers;
  }

  lossesIn({ name }: PartitionLocation, startBefore: number, startAfter: number): UnreadLoss[] {
    return ((name && this.byPartition.get(partitionKey(name))) ?? [])
      .map(({ group, offset }) => ({ group, fromOffset: Math.max(offset, startBefore) }))
      .filter(({ fromOffset }) => fromOffset < startAfter);
  }

  private add(key: string, commit: { group: string; offset: number }): void {
    if (!this.byPartition.has(key)) this.byPartition.set(key, []);
    this.byPartition.get(key)?.push(commit);
  }
}
