// The broken data that the manual's examples are about. `<!-- scene: NAME -->` above a code block sets one up on the stage.
import fs from "node:fs";
import { recompress } from "#src/index.js";
import { aged, dated, fullDisk, NOW, YEAR_2037 } from "../support/dated-logs.js";
import { FAULTS, miscountRecords, segmentFile } from "../support/faults.js";
import { filesOf, flipBit, writePartition } from "../support/logs.js";
import { writeKRaftNode } from "../support/lost-metadata.js";
import { writeNode } from "../support/nodes.js";
import { REGISTRY_LOGS } from "../support/registry.js";

function writeReplicas(...copies) {
  for (const [slot, copy] of copies.entries()) writeNode(`node${slot + 1}`, slot + 1, { "orders-0": copy });
}

export const SCENES = {
  "full disk"(stage) {
    stage.disk = fullDisk(stage.provide("logs"));
  },
  "power cut"(stage) {
    for (const fault of ["torn-tail/unrecovered", "timeindex-padded", "foreign-directory"])
      FAULTS[fault](stage.provide("logs"));
  },
  "flipped bit": (stage) => FAULTS["bad-crc"](stage.provide("logs")),
  "dead cleaner": (stage) => miscountRecords(segmentFile(stage.provide("logs"), "__consumer_offsets-0", 0), 3),
  "future timestamp"(stage) {
    stage.now = NOW;
    const [oldest, ...later] = aged(90, 60, 30, 1);
    writePartition("events-0", [[dated(YEAR_2037), ...oldest], ...later]);
  },
  "one damaged replica"() {
    writeReplicas({ end: 100 }, { end: 100 }, { end: 100 });
    const [, file] = filesOf("node1/orders-0");
    flipBit(file, fs.statSync(file).size - 5);
  },
  "lost metadata"() {
    for (const id of [1, 2]) writeKRaftNode(`node${id}`, id, { "orders-0": { end: 120 - 20 * id } });
  },
  async "a person's records"() {
    fs.cpSync(REGISTRY_LOGS, "logs", { recursive: true });
    fs.cpSync("logs/purchases-0", `logs/purchases-0.${"0".repeat(32)}-delete`, { recursive: true });
    await recompress("logs/purchases-0", { codec: "gzip", execute: true, backup: "saved" });
  },
  "diverged replicas"() {
    const epochs = [
      [0, 0],
      [2, 150],
    ];
    writeReplicas({ end: 250, highWatermark: 150 }, { epochs, end: 180 }, { epochs, end: 180 });
  },
};
