import { join } from "node:path";
import { KsegError } from "../base/errors.js";
import { type Disk, diskError, type ReadableFile, type WritableFile } from "./disk.js";
import { readFully, writeFully } from "./files.js";

/** A file that loses its name as soon as it is open, so that no crash leaves it, or the keys in it, behind. */
export class ScratchFile {
  private readonly path: string;
  private readonly writer: WritableFile;
  private readonly reader: ReadableFile;
  private size = 0;

  constructor(disk: Disk, directory: string) {
    this.path = join(directory, `kseg-scratch-${process.pid}-${Math.random().toString(36).slice(2)}`);
    this.writer = withRemedy(() =>
      disk.create(this.path, { uid: disk.uid ?? 0, gid: process.getegid?.() ?? 0, mode: 0o600 }),
    );
    try {
      this.reader = disk.open(this.path);
    } catch (error) {
      this.writer.close();
      throw error;
    } finally {
      disk.unlink(this.path);
    }
  }

  /** Returns where the bytes went. */
  append(bytes: Uint8Array): number {
    withRemedy(() => writeFully(this.writer, this.path, bytes, this.size));
    this.size += bytes.length;
    return this.size - bytes.length;
  }

  read(target: Uint8Array, position: number): void {
    if (readFully(this.reader, target, 0, target.length, position) < target.length)
      throw diskError("EIO", "read back", this.path);
  }

  close(): void {
    this.writer.close();
    this.reader.close();
  }
}

function withRemedy<T>(write: () => T): T {
  try {
    return write();
  } catch (error) {
    if (!(error instanceof KsegError)) throw error;
    throw new KsegError(error.kind, {
      ...error.toJSON(),
      remedy: "name a directory with free space in `scratch`, or raise `memoryBytes`",
    });
  }
}
