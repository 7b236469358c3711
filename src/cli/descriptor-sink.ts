import { KsegError } from "../text.js";
import { load } from "./load.js";
import type { Sink } from "./output.js";

const fs: typeof import("node:fs") = load("node:fs");

/** The reader of a pipe has gone, as `head` does. It ends a command quietly. */
export class OutputClosed extends Error {}

const sleeper = new Int32Array(new SharedArrayBuffer(4));

/** Standard output or error, written synchronously so that a slow reader holds kseg back instead of filling its memory. */
export function descriptorSink(fd: 1 | 2): Sink {
  const isTerminal = fs.fstatSync(fd).isCharacterDevice() && load("node:tty").isatty(fd);
  return {
    isTerminal,
    get columns() {
      return isTerminal ? (fd === 1 ? process.stdout : process.stderr).columns || undefined : undefined;
    },
    write(bytes) {
      for (let done = 0; done < bytes.length; ) {
        try {
          done += fs.writeSync(fd, bytes, done);
        } catch (error) {
          const { code = "EIO" } = error as NodeJS.ErrnoException;
          if (code === "EPIPE" || code === "ECONNRESET") throw new OutputClosed();
          // Node makes a pipe non-blocking as soon as anything touches its stream.
          if (code !== "EAGAIN") throw writeError(code, fd === 1 ? "standard output" : "standard error");
          Atomics.wait(sleeper, 0, 0, 0.2);
        }
      }
    },
  };
}

function writeError(errno: string, file: string): KsegError {
  const fields = ["ENOSPC", "EDQUOT"].includes(errno)
    ? { code: "no-space", problem: "cannot write: the disk is full", remedy: "free some space, then run this again" }
    : { code: "io-error", problem: `cannot write: the system reports ${errno}` };
  return new KsegError("refused", { ...fields, file });
}
