import assert from "node:assert/strict";
import { test } from "node:test";
import { decodeBatches } from "kseg/codec";
import { ODD_FRAMES } from "../support/odd-frames.js";

for (const [name, { log, isRead }] of Object.entries(ODD_FRAMES)) {
  test(`${name} is ${isRead ? "read" : "damage"}, as for Kafka`, () => {
    if (isRead) assert.equal(decodeBatches(log)[0].records.length, 1);
    else assert.throws(() => decodeBatches(log), { code: "damaged" });
  });
}
