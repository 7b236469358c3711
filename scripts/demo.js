// Runs kseg's main commands on a scratch copy of a log directory that a Kafka 4.4 broker wrote.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { restoreFixture } from "../test/support/fixtures.js";

const COMMANDS = [
  "dump logs/accounts-0 --records --limit 4",
  "lookup logs/accounts-0 --offset 42",
  "verify logs --deep",
  "compact logs/accounts-0 --execute --backup backup",
  "lookup logs/accounts-0 --offset 42",
  "recompress logs/orders-0",
  "recompress logs/orders-0 --codec zstd --execute",
  "verify logs --deep",
];

const kseg = fileURLToPath(new URL("../bin/kseg.js", import.meta.url));
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "kseg-demo-"));
try {
  restoreFixture("kafka-4.4.0", path.join(scratch, "logs"));
  for (const command of COMMANDS) {
    console.log(`\n$ kseg ${command}`);
    process.exitCode =
      spawnSync(process.execPath, [kseg, ...command.split(" ")], { cwd: scratch, stdio: "inherit" }).status ?? 1;
    if (process.exitCode !== 0) break;
  }
} finally {
  fs.rmSync(scratch, { recursive: true });
}
