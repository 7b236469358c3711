/** Chooses the moves that even out the free space of a node's disks. */

import { basename } from "node:path";
import { listPartitions } from "../../cluster/locate.js";
import type { PartitionName } from "../../codec/files/names.js";
import { METADATA_TOPIC, partitionKey } from "../../codec/files/names.js";
import type { Disk } from "../../io/disk.js";
import type { LogDirectory } from "../../log/log-directory.js";
import { isLink } from "../set-aside/move.js";
import type { Transfer } from "./transfer.js";
import { bytesIn, findCopyIn, isBrokersFuture, namesIn } from "./transfer.js";

/** Disks whose free space differs by less than this share are even. */
const TOLERANCE = 0.05;
/** A partition larger than this share of the difference would mostly turn it round. */
const LARGEST_SHARE = 0.75;

type Candidate = Omit<Transfer, "to"> & { readonly bytes: number };

/** The transfers that leave a partition, and all that a stopped move left of it, only in `to`. */
export function gather(
  disk: Disk,
  name: PartitionName,
  directories: readonly LogDirectory[],
  to: LogDirectory,
): Transfer[] {
  const hasTrace = (from: LogDirectory) =>
    Object.values(namesIn(from, partitionKey(name))).some((path) => disk.stat(path));
  return directories.filter((from) => from !== to && hasTrace(from)).map((from) => ({ name, from, to }));
}

/** Moves that were stopped are settled first. Log directories on one file system share its space. */
export function chooseTransfers(disk: Disk, directories: readonly LogDirectory[]): Transfer[] {
  const space = new FreeSpace(disk);
  const byFreeSpace = () => directories.toSorted((a, b) => space.of(a) - space.of(b));
  const partitions = directories.flatMap((logDirectory) =>
    listPartitions(disk, { path: logDirectory.path, logDirectory }),
  );
  const names = new Map(partitions.map(({ name }) => [partitionKey(name), { ...name, state: "live" } as const]));
  const inFlight = new Set(
    partitions.filter(({ directory }) => isBrokersFuture(basename(directory))).map(({ name }) => partitionKey(name)),
  );
  const transfers: Transfer[] = [];
  const movable = new Set<Candidate>();
  for (const [label, name] of names) {
    const home = byFreeSpace().findLast((directory) => findCopyIn(disk, directory, label));
    if (!home || name.topic === METADATA_TOPIC) continue;
    for (const unfinished of gather(disk, name, directories, home)) {
      transfers.push(unfinished);
      for (const path of Object.values(namesIn(unfinished.from, label)))
        space.add(unfinished.from, bytesIn(disk, path));
    }
    const copy = findCopyIn(disk, home, label) as string;
    if (!isLink(disk, copy) && !inFlight.has(label)) movable.add({ name, from: home, bytes: bytesIn(disk, copy) });
  }

  for (;;) {
    const to = byFreeSpace()[directories.length - 1];
    // The best move is the one that lowers the sum of the squares of the free spaces most.
    let chosen: Candidate | undefined;
    let bestGain = 0;
    for (const candidate of movable) {
      const difference = space.of(to) - space.of(candidate.from);
      const gain = candidate.bytes * (difference - candidate.bytes);
      if (gain > bestGain && difference > TOLERANCE * space.of(to) && candidate.bytes <= LARGEST_SHARE * difference)
        [chosen, bestGain] = [candidate, gain];
    }
    if (!chosen) return transfers;
    movable.delete(chosen);
    space.add(chosen.from, chosen.bytes);
    space.add(to, -chosen.bytes);
    transfers.push({ name: chosen.name, from: chosen.from, to });
  }
}

/** The free bytes of each file system, as they will be after the moves so far. */
export class FreeSpace {
  private readonly devices = new Map<LogDirectory, number | undefined>();
  private readonly bytes = new Map<number | undefined, number>();

  constructor(private readonly disk: Disk) {}

  of(directory: LogDirectory): number {
    if (!this.devices.has(directory)) this.devices.set(directory, this.disk.stat(directory.path)?.device);
    const device = this.devices.get(directory);
    if (!this.bytes.has(device)) this.bytes.set(device, this.disk.freeBytes(directory.path));
    return this.bytes.get(device) as number;
  }

  add(directory: LogDirectory, bytes: number): void {
    const sum = this.of(directory) + bytes;
    this.bytes.set(this.devices.get(directory), sum);
  }
}
