/** The directory that an export writes. A file gets its name only once it is whole and synced. */

import { dirname, join, resolve } from "node:path";
import { refusal } from "../../base/errors.js";
import type { Context } from "../../io/context.js";
import type { Ownership, WritableFile } from "../../io/disk.js";
import { ensureDirectory, realPathOf, tidyUp, writeFully } from "../../io/files.js";
import { requireOutsideData } from "../../log/log-directory.js";

/** While it is there, files may be missing. Spark and pyarrow skip names that start with a dot. */
const UNFINISHED = ".kseg-export-unfinished";
const PARTIAL = /^\..*\.partial$/;

const ownFile = ({ disk }: Context, mode: number): Ownership => ({
  uid: disk.uid ?? 0,
  gid: process.getegid?.() ?? 0,
  mode,
});

export class ExportDirectory {
  /** It must be new or empty, or hold only an unfinished export of the same `stems`, which is then begun again. */
  constructor(
    private readonly context: Context,
    private readonly path: string,
    stems: ReadonlySet<string>,
  ) {
    const { disk } = context;
    requireOutsideData(disk, "`output`", path, realPathOf(disk, path));
    const kind = disk.stat(path)?.kind;
    const names = kind === "directory" ? disk.list(path).filter((name) => name !== "lost+found") : [];
    const isOurs = (name: string) =>
      name === UNFINISHED || PARTIAL.test(name) || stems.has(name.replace(/(\.part\d+)?\.(parquet|csv)$/, ""));
    const isUsable = names.length === 0 || (names.includes(UNFINISHED) && names.every(isOurs));
    if (!isUsable || (kind ?? "directory") !== "directory") {
      const problem = "`output` is not an empty directory, and an export replaces no file";
      throw refusal({ code: "not-empty", file: path, problem, remedy: "choose a new or empty directory" });
    }
    ensureDirectory(disk, path, ownFile(context, 0o755));
    if (names.length === 0) disk.create(join(path, UNFINISHED), ownFile(context, 0o644)).close();
    for (const name of names) if (name !== UNFINISHED) disk.unlink(join(path, name));
    disk.syncDirectory(path);
  }

  /** `mode` is that of the segments, so that nobody can read the records who could not before. */
  filesFor(stem: string, ending: string, mode: number): ExportFiles {
    return new ExportFiles(this.context, this.path, stem, ending, ownFile(this.context, (mode & 0o666) | 0o600));
  }

  holds(file: string): boolean {
    return resolve(dirname(file)) === resolve(this.path);
  }

  finish(): void {
    const { disk } = this.context;
    disk.syncDirectory(this.path);
    disk.unlink(join(this.path, UNFINISHED));
    disk.syncDirectory(this.path);
  }
}

/** One partition's output: `orders-0.parquet` and, if `startNext` is called, `orders-0.part2.parquet` and so on. */
export class ExportFiles {
  sizeBytes = 0;
  private readonly names: string[] = [];
  private file: WritableFile | undefined;
  private position = 0;

  constructor(
    private readonly context: Context,
    private readonly directory: string,
    private readonly stem: string,
    private readonly ending: string,
    private readonly ownership: Ownership,
  ) {}

  write(bytes: Uint8Array): void {
    this.file ??= this.create();
    writeFully(this.file, this.partialPathOf(this.names[this.names.length - 1]), bytes, this.position);
    this.position += bytes.length;
    this.sizeBytes += bytes.length;
    this.context.charge(bytes.length);
  }

  startNext(): void {
    this.file?.sync();
    this.close();
  }

  /** Gives the paths. */
  commit(): string[] {
    this.startNext();
    for (const name of this.names) this.context.disk.rename(this.partialPathOf(name), join(this.directory, name));
    return this.names.map((name) => join(this.directory, name));
  }

  discard(): void {
    tidyUp(() => this.close());
    for (const name of this.names) tidyUp(() => this.context.disk.unlink(this.partialPathOf(name)));
  }

  private create(): WritableFile {
    const name = `${this.stem}${this.names.length > 0 ? `.part${this.names.length + 1}` : ""}.${this.ending}`;
    this.names.push(name);
    this.position = 0;
    return this.context.disk.create(this.partialPathOf(name), this.ownership);
  }

  private close(): void {
    const { file } = this;
    this.file = undefined;
    file?.close();
  }

  /** With the process id, so that two runs at once never rename each other's file. */
  private partialPathOf(name: string): string {
    return join(this.directory, `.${name}.${process.pid}.partial`);
  }
}
