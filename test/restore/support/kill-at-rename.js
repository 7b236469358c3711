// Loaded with --import. Kills the process just before the rename that KILL_AT_RENAME counts to.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

const { renameSync } = fs;
let left = Number(process.env.KILL_AT_RENAME);
fs.renameSync = (...paths) => {
  if (--left === 0) process.kill(process.pid, "SIGKILL");
  renameSync(...paths);
};
syncBuiltinESMExports();
