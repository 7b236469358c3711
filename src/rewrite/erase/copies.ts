import { readBrokerConfig } from "../../cluster/broker-config.js";
import { groupByNode } from "../../cluster/directories.js";
import { listPartitions, locateTargets, type PartitionSelection, selectInAll } from "../../cluster/locate.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import { partitionKey } from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";

/**
 * The `-future`, `-delete` and `-stray` copies of the selected partitions, on any disk of their node that is known, and the
 * partition that a `-future` copy is being filled from. Each can bring erased records back, or keeps them on the disk.
 */
export function findCopies(
  { disk }: Context,
  paths: string | readonly string[],
  options: PartitionSelection & SettingsOptions,
): string[] {
  const selected = selectInAll(disk, locateTargets(disk, paths), options).flatMap(([, locations]) => locations);
  const config = options.brokerConfig === undefined ? undefined : readBrokerConfig(disk, options.brokerConfig);
  const logDirectories = new Set(selected.flatMap(({ logDirectory }) => logDirectory ?? []));
  const taken = new Set(selected.map(({ directory }) => disk.realPath(directory)));

  return groupByNode(disk, [...logDirectories], config).flatMap(({ directories }) => {
    const served = selected.flatMap(({ name, logDirectory }) =>
      (name?.state === "live" || name?.state === "future") &&
      directories.some((one) => one.logDirectory === logDirectory)
        ? partitionKey(name)
        : [],
    );
    const keys = new Set(served);
    return directories
      .flatMap(({ path, names, logDirectory }) =>
        names.length > 0 ? listPartitions(disk, { path, logDirectory }) : [],
      )
      .filter(({ name, directory }) => keys.has(partitionKey(name)) && !taken.has(disk.realPath(directory)))
      .map(({ directory }) => directory);
  });
}
