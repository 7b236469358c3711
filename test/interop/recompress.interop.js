// Every batch of the fixtures in every codec, read by the decompressors of old and new releases.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { copyFixture, expectedBatches, manifest } from "../support/fixtures.js";
import { scratchDirectory } from "../support/logs.js";
import { kseg } from "./support/kseg.js";
import { LOADERS, loadLogDirectory, scan } from "./support/library.js";
import { LATEST } from "./support/releases.js";

const OLD_FORMATS = ["v0-0", "v1-0", "upgraded-0"];
const TARGETS = [["none"], ["gzip"], ["gzip", 9], ["snappy"], ["lz4"], ["zstd"], ["zstd", 19]];

for (const fixture of ["kafka-2.1.1", "kafka-4.4.0-killed"]) {
  for (const [codec, level] of TARGETS) {
    test(`${fixture} reads the same in ${codec}${level ? ` at level ${level}` : ""}`, async (t) => {
      const { now } = manifest(fixture);
      const logs = copyFixture(t, fixture);
      const expected = await loadLogDirectory(LATEST, copyFixture(t, fixture), { now });
      for (const name of codec === "zstd" ? OLD_FORMATS : []) {
        fs.rmSync(path.join(logs, name), { recursive: true, force: true });
        delete expected[name];
      }

      kseg(["recompress", logs, "--codec", codec, ...(level ? ["--level", level] : []), "--execute"]);

      for (const name of Object.keys(expected)) {
        const { batches } = await scan(path.join(logs, name));
        const holdsData = (batch) => batch.count > 0 && ["data", "transactional"].includes(batch.kind);
        assert.deepEqual([...new Set(batches.filter(holdsData).map((batch) => batch.codec))], [codec], name);
        // Old formats have no batch without compression, so their boundaries may move.
        if (OLD_FORMATS.includes(name)) continue;
        const original = expectedBatches(fixture, name);
        assert.deepEqual(
          batches,
          original.map((batch) => (holdsData(batch) ? { ...batch, codec } : batch)),
        );
      }
      for (const version of LOADERS) {
        const copy = scratchDirectory(t);
        fs.cpSync(logs, copy, { recursive: true });
        assert.deepEqual(await loadLogDirectory(version, copy, { now }), expected);
      }
    });
  }
}
