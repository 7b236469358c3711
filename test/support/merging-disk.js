import fs from "node:fs";
import { nodeDisk } from "#src/io/node-disk.js";

/** Merges the segment `second` into `first`, as a broker's cleaner does, after kseg has listed both. */
export function diskThatMerges(first, second) {
  const stat = (file) => {
    if (file === first && fs.existsSync(second)) {
      fs.appendFileSync(first, fs.readFileSync(second));
      for (const part of ["log", "index", "timeindex"]) {
        const old = second.replace(/log$/, part);
        fs.renameSync(old, `${old}.deleted`);
      }
    }
    return nodeDisk.stat(file);
  };
  return { ...nodeDisk, stat };
}
