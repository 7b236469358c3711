import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileKindOf } from "#src/codec/files/names.js";
import { decodeProperties } from "#src/codec/files/properties.js";
import * as kseg from "#src/index.js";
import { compress, decompress } from "../support/bytes.js";
import { FIXTURES, fixturePath } from "../support/fixtures.js";
import { mutate, mutateFile, rounds } from "./mutations.js";

const DECODERS = {
  log: kseg.decodeBatches,
  "kraft-snapshot": kseg.decodeBatches,
  index: (bytes) => kseg.decodeOffsetIndex(bytes, 0),
  timeindex: (bytes) => kseg.decodeTimeIndex(bytes, 0),
  txnindex: kseg.decodeTxnIndex,
  snapshot: kseg.decodeProducerSnapshot,
  "leader-epochs": kseg.decodeLeaderEpochs,
  "offset-checkpoint": kseg.decodeOffsetCheckpoint,
  "partition-metadata": kseg.decodePartitionMetadata,
  properties: decodeProperties,
};

const FILES = FIXTURES.flatMap((name) =>
  fs
    .readdirSync(fixturePath(name, "logs"), { recursive: true })
    .sort()
    .map((file) => fixturePath(name, "logs", file)),
);

function assertSurvives(decode, label) {
  try {
    decode();
  } catch (error) {
    assert.ok(error instanceof kseg.KsegError, `${label}: ${error.stack}`);
  }
}

for (const [kind, decode] of Object.entries(DECODERS)) {
  test(`a damaged ${kind} file decodes or is refused`, () => {
    const samples = FILES.filter((file) => fileKindOf(path.basename(file)) === kind).map((file) =>
      fs.readFileSync(file),
    );
    assert.ok(samples.length > 0);
    for (const { random, label } of rounds(kind === "log" ? 1500 : 300)) {
      const bytes = mutateFile(kind, random.pick(samples), random);
      assertSurvives(() => decode(bytes), label);
    }
  });
}

for (const codec of ["gzip", "snappy", "lz4", "zstd"]) {
  test(`a damaged ${codec} stream stays within its limit or is refused`, () => {
    const plain = Buffer.from(Array.from({ length: 15_000 }, (_, i) => i % 977).join("ab"));
    const samples = [3, 300, plain.length].map((size) => compress(codec, plain.subarray(0, size)));
    if (codec === "snappy") samples.push(samples[1].subarray(20));
    for (const { random, label } of rounds(1000)) {
      const stored = mutate(random.pick(samples), random);
      const options = { magic: codec === "lz4" ? random.below(3) : 2, limitBytes: random.pick([1, 300, 2 ** 17]) };
      assertSurvives(() => assert.ok(decompress(codec, stored, options).length <= options.limitBytes), label);
    }
  });
}
