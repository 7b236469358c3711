// A real file system that is small enough to fill. Mounting it takes root, or sudo without a password.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

function asRoot(...command) {
  const [program, ...args] = process.getuid() === 0 ? command : ["sudo", "-n", ...command];
  const { status, stderr, error } = spawnSync(program, args, { encoding: "utf8" });
  return status === 0 ? undefined : (error?.message ?? stderr.trim());
}

/** Gives nothing, and skips the test with the reason, where the machine refuses. */
export function mountSmallDisk(t, sizeBytes) {
  const root = fs.mkdtempSync(path.join(os.tmpdir(), "kseg-disk-"));
  const refusal = asRoot("mount", "-t", "tmpfs", "-o", `size=${sizeBytes}`, "tmpfs", root);
  t.after(() => {
    // Lazily, since a broker on it is stopped only by a later hook.
    if (refusal === undefined) asRoot("umount", "--lazy", root);
    fs.rmdirSync(root);
  });
  if (refusal !== undefined) return t.skip(`no file system can be mounted here: ${refusal}`);

  const freeBytes = () => {
    const { bavail, bsize } = fs.statfsSync(root);
    return bavail * bsize;
  };
  return {
    root,
    freeBytes,
    /** Takes up the free space with a file beside the log directory. */
    fill(leftBytes = 0) {
      try {
        fs.appendFileSync(path.join(root, "filler"), Buffer.alloc(freeBytes() - leftBytes));
      } catch (error) {
        // A running broker may take some of it first.
        if (error.code !== "ENOSPC") throw error;
      }
    },
    remount: (access) => assert.equal(asRoot("mount", "-o", `remount,${access}`, root), undefined),
  };
}
