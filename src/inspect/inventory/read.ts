/** Reads an inventory. It comes from another machine, so every field is checked. Fields of a later release are ignored. */

import { MiB } from "../../base/bytes.js";
import { messageOf, usageError } from "../../base/errors.js";
import {
  flag,
  from,
  isObject,
  isText,
  list,
  object,
  oneOf,
  or,
  shape,
  text,
  whole,
  wholeOrNone,
} from "../../base/shapes.js";
import type { Disk } from "../../io/disk.js";
import { readFile } from "../../io/files.js";
import type {
  ByOffset,
  Inventory,
  InventoryFinding,
  InventoryMetadata,
  InventoryNode,
  InventoryPartition,
  InventoryTopic,
  InventoryTraces,
} from "./format.js";
import { areStates, INVENTORY_FORMAT, INVENTORY_VERSION } from "./format.js";

const MAX_INVENTORY_BYTES = 64 * MiB;

const topic = shape("a topic's name", (value) => isText(value) && /^[^/]+$/.test(value));
const wholes = list(whole);
const ascend = (values: readonly number[], step: number) =>
  values.every((value, slot) => slot === 0 || value >= values[slot - 1] + step);
const byOffset = (rules = {}) =>
  object<ByOffset>(
    { offsets: wholes, values: wholes },
    {
      "ascending offsets with a value for each": ({ offsets, values }) =>
        offsets.length === values.length && ascend(offsets, 0),
      ...rules,
    },
  );

const INVENTORY = object<Omit<Inventory, "format" | "version">>({
  isDeep: flag,
  node: object<InventoryNode>(
    {
      id: whole,
      clusterId: or(null, text),
      mode: oneOf("kraft", "zookeeper", "unknown"),
      directories: list(object({ path: text, id: or(null, text), isReadable: flag })),
      hasSettings: flag,
      metadataDirectory: text,
      voterIds: wholes,
      electsUncleanly: flag,
      isRunning: flag,
      nextStart: oneOf("refused", "loses-data", "keeps-data", "unknown"),
    },
    { "a node with a directory": ({ directories }) => directories.length > 0 },
  ),
  metadata: or(
    null,
    object<InventoryMetadata>({
      isIntact: flag,
      logEndOffset: whole,
      leaderEpoch: wholeOrNone,
      topicCount: or(undefined, whole),
      removedTopicIds: or(undefined, list(text)),
      isFromStart: or(undefined, flag),
      brokers: list(object({ id: whole, directoryIds: list(text) })),
      topics: list(
        object<InventoryTopic>({
          name: topic,
          id: text,
          settings: shape(
            "an object of strings",
            (value) => isObject(value) && Object.values(value).every((one) => typeof one === "string"),
          ),
          partitions: shape("words like 0:2:1,2,3:2,3:", (value) => typeof value === "string" && areStates(value)),
        }),
      ),
    }),
  ),
  findings: list(
    object<InventoryFinding>({
      code: text,
      situation: or(undefined, text),
      severity: oneOf("error", "warning", "note"),
      count: whole,
      directory: or(undefined, text),
      file: text,
      position: or(undefined, whole),
      offset: or(undefined, wholeOrNone),
      lastOffset: or(undefined, wholeOrNone),
      problem: text,
    }),
  ),
  partitions: list(
    object<InventoryPartition>({
      logStartOffset: whole,
      logEndOffset: whole,
      epochs: byOffset({ "ascending epochs": ({ values }: ByOffset) => ascend(values, 1) }),
      topic,
      partition: whole,
      state: oneOf("live", "future", "delete", "stray"),
      topicId: or(null, text),
      directory: text,
      highWatermark: or(null, wholeOrNone),
      segmentCount: whole,
      sizeBytes: whole,
      isDamaged: flag,
      digests: byOffset(),
      cutOffset: or(undefined, whole),
      looksCompacted: or(undefined, flag),
      minPartitionCount: or(undefined, whole),
    }),
  ),
  traces: or(
    undefined,
    object<InventoryTraces>({
      maxProducerId: shape("a producer id in decimal", (value) => isText(value) && /^(-1|\d{1,19})$/.test(value)),
      metadataVersion: or(null, wholeOrNone),
      hasZooKeeperIdentity: flag,
      hasDynamicQuorum: flag,
      controllerListener: or(null, text),
      separateMetadataDirectory: or(null, text),
      absentPartitions: list(text),
    }),
  ),
});

export function readInventory(disk: Disk, file: string): Inventory {
  const refuse = (problem: string, remedy = "write it again with `kseg inventory`, and copy it unchanged") =>
    usageError({ code: "not-an-inventory", file, problem, remedy });
  const size = disk.stat(file)?.size ?? 0;
  if (size > MAX_INVENTORY_BYTES)
    throw refuse(`${size} bytes are too many for an inventory (the limit is ${MAX_INVENTORY_BYTES})`, "check the path");
  // The decoder drops a byte order mark.
  const json = new TextDecoder().decode(readFile(disk, file, MAX_INVENTORY_BYTES));
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    // The parser's message may quote the file, which could be anything.
    const position = /position (\d+)/.exec(messageOf(error))?.[1];
    throw refuse(
      size === 0 ? "it is empty" : `it is not JSON in UTF-8${position ? `, from character ${position} on` : ""}`,
    );
  }
  if (!isObject(value) || value.format !== INVENTORY_FORMAT)
    throw refuse("it is not an inventory", "name log directories, or what `kseg inventory` wrote");
  if (from(INVENTORY_VERSION + 1)(value.version)) {
    const problem = `it has version ${value.version}, and this kseg reads version ${INVENTORY_VERSION}`;
    throw usageError({
      code: "inventory-version",
      file,
      problem,
      remedy: "use the release that wrote it, or a later one",
    });
  }
  const misfit = object({ version: oneOf(INVENTORY_VERSION) })(value) ?? INVENTORY(value);
  if (misfit) throw refuse(`${misfit.place.slice(1)} is not ${misfit.expected}`);
  return value as unknown as Inventory;
}
