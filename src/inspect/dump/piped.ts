/** A segment that comes through a pipe. It is kept in a scratch file, since marks, `tail` and damage need to read it out of order. */

import { rangeOf } from "../../base/bytes.js";
import { KsegError, usageError } from "../../base/errors.js";
import { type CommonOptions, Context, type KeyMemoryOptions } from "../../io/context.js";
import type { Disk, FileInfo, ReadableFile } from "../../io/disk.js";
import { ScratchFile } from "../../io/scratch-file.js";
import { scratchDirectory } from "../../keys/scratch-directory.js";
import { Log } from "../../log/log.js";

const NAME = "standard input";

export async function withPipedLog(
  input: AsyncIterable<Uint8Array>,
  options: CommonOptions & KeyMemoryOptions,
  use: (log: Log) => Promise<void>,
): Promise<void> {
  const context = new Context(options);
  const scratch = keeping(() => new ScratchFile(context.disk, scratchDirectory(context)));
  try {
    let size = 0;
    for await (const piece of input) {
      context.throwIfInterrupted();
      if (!ArrayBuffer.isView(piece))
        throw usageError({ code: "invalid-value", problem: "the input is text, and a segment is bytes" });
      size = keeping(() => scratch.append(piece)) + piece.length;
    }
    const disk = diskWith(context.disk, scratch, size);
    // No other thread could open a file that has no name.
    await use(await Log.ofFile(new Context({ ...options, disk, threads: 1 }), NAME, { directory: NAME }));
  } finally {
    scratch.close();
  }
}

function keeping<Result>(write: () => Result): Result {
  try {
    return write();
  } catch (error) {
    if (!(error instanceof KsegError) || error.kind === "usage") throw error;
    throw new KsegError(error.kind, {
      ...error.toJSON(),
      remedy: "name a directory with room for the segment in `scratch`",
    });
  }
}

/** The same disk, with one more file. */
function diskWith(disk: Disk, scratch: ScratchFile, size: number): Disk {
  const info: FileInfo = { kind: "file", size, mtimeMicros: 0, device: 0, uid: 0, gid: 0, mode: 0o400 };
  const file: ReadableFile = {
    size: () => size,
    read(target, start, length, position) {
      const count = Math.max(0, Math.min(length, size - position));
      scratch.read(rangeOf(target, start, start + count), position);
      return count;
    },
    close() {},
  };
  return Object.assign(Object.create(disk), {
    stat: (path: string) => (path === NAME ? info : disk.stat(path)),
    open: (path: string) => (path === NAME ? file : disk.open(path)),
  });
}
