import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { segmentFile } from "./faults.js";
import { copyFixture } from "./fixtures.js";
import { flipBit } from "./logs.js";

const SAMPLE = /^([a-z_]+)(\{[a-z_]+="(?:[^"\\\n]|\\["\\n])*"(?:,[a-z_]+="(?:[^"\\\n]|\\["\\n])*")*\})? ([\d.]+)$/;

/** The value of each series. Fails unless every line is well formed, follows its metric's type, and is a new series. */
export function parseMetrics(text) {
  const series = {};
  const names = [];
  assert.ok(text.endsWith("\n"));
  for (const line of text.slice(0, -1).split("\n")) {
    const [, declared] = /^# TYPE (\w+) gauge$/.exec(line) ?? [];
    assert.ok(!names.includes(declared), line);
    if (declared) names.push(declared);
    if (line.startsWith("# ")) continue;
    const [, name, labels = "", value] = SAMPLE.exec(line) ?? assert.fail(line);
    assert.ok(name === names.at(-1) && !(name + labels in series), line);
    series[name + labels] = Number(value);
  }
  return series;
}

/** Two disks that both hold every partition, one with an awkward name, a damaged batch and two deleted copies. */
export function awkwardDisks(t) {
  const [plain, copy] = [copyFixture(t, "kafka-4.4.0"), copyFixture(t, "kafka-4.4.0")];
  const odd = path.join(path.dirname(copy), 'a"b\\c\nd é');
  fs.renameSync(copy, odd);
  for (const digit of "ab")
    fs.cpSync(path.join(odd, "orders-1"), path.join(odd, `orders-1.${digit.repeat(32)}-delete`), { recursive: true });
  flipBit(segmentFile(odd, "orders-0", 0), 70);
  return [plain, odd];
}
