/**
 * The disk's twin. Besides what programs see, it keeps what has been synced, so that power-cut.js can tell what a power
 * cut might leave. Nodes are never changed, only replaced, which makes a copy of the whole disk cheap.
 */
import path from "node:path";
import { diskError } from "#src/io/disk.js";
import { seededRandom } from "../../support/random.js";

/** The twin's clock stands still, so that equal states compare equal. */
export const CLOCK_MICROS = 1_800_000_000_000_000;
export const ROOT_ID = 0;

const NO_BYTES = Buffer.alloc(0);
const UNWRITTEN = { bytes: NO_BYTES, mtimeMicros: CLOCK_MICROS };

/** `unsynced` lists changes of names. Each is a list of `[name, id or undefined]` that happens whole or not at all. */
const newDirectory = ({ uid, gid, mode }, device) => {
  const entries = new Map();
  return { kind: "directory", uid, gid, mode, device, entries, synced: entries, unsynced: [] };
};

export function applyChange(entries, change) {
  for (const [name, id] of change) id === undefined ? entries.delete(name) : entries.set(name, id);
  return entries;
}

export class MemoryDisk {
  uid = 0;
  nodes = new Map([[ROOT_ID, newDirectory({ uid: 0, gid: 0, mode: 0o755 }, 0)]]);
  /** Bytes by device. Only the contents of files take room. */
  capacities = new Map();
  /** Told of each call before it is made. It may answer with an errno, with "short" for a write or "skip" for a sync. */
  intercept = undefined;
  #nextId = 1;
  #locks = new Map();
  #syncsUnderWay = [];
  #random;

  /** The disk as the next process finds it if this one is killed now. */
  copy() {
    const copy = Object.assign(new MemoryDisk(), { uid: this.uid, capacities: this.capacities });
    copy.nodes = new Map(this.nodes);
    copy.#nextId = this.#nextId;
    return copy;
  }

  /** Makes an empty directory the root of another file system. */
  mount(directory) {
    const id = this.idOf(directory);
    this.#update(id, { device: id });
  }

  leaveFree(directory, bytes) {
    const { device } = this.#node(directory, "measure free space");
    this.capacities = new Map(this.capacities).set(device, this.#usedBytes(device) + bytes);
  }

  idOf(file) {
    let id = ROOT_ID;
    for (const name of path.resolve(file).split("/")) if (name) id = this.nodes.get(id)?.entries?.get(name);
    return id;
  }

  stat(file) {
    this.#call("stat", file);
    const node = this.nodes.get(this.idOf(file));
    if (!node) return undefined;
    const { kind, uid, gid, mode, device, data = UNWRITTEN } = node;
    return { kind, size: data.bytes.length, mtimeMicros: data.mtimeMicros, uid, gid, mode, device };
  }

  list(directory) {
    this.#call("list", directory);
    return [...this.#directory(directory, "list").entries.keys()];
  }

  realPath(file) {
    this.#call("realPath", file);
    this.#node(file, "resolve");
    return path.resolve(file);
  }

  freeBytes(directory) {
    this.#call("freeBytes", directory);
    return this.#freeBytes(this.#node(directory, "measure free space").device);
  }

  open(file) {
    this.#call("open", file);
    this.#node(file, "read");
    const id = this.idOf(file);
    const bytes = (call) => {
      this.#call(call, file);
      if (this.nodes.get(id).kind !== "file") throw diskError("EISDIR", "read", file);
      return this.nodes.get(id).data.bytes;
    };
    return {
      size: () => bytes("size").length,
      read(target, start, length, position) {
        const part = bytes("read").subarray(position, position + length);
        target.set(part, start);
        return part.length;
      },
      close: () => void this.#call("close", file),
    };
  }

  create(file, ownership) {
    this.#call("create", file);
    const id = this.#add(file, (device) => ({
      kind: "file",
      ...this.#granted(ownership),
      device,
      data: UNWRITTEN,
      synced: UNWRITTEN,
    }));
    return this.#writable(id, file);
  }

  openForUpdate(file) {
    this.#call("openForUpdate", file);
    if (this.#node(file, "write").kind !== "file") throw diskError("EISDIR", "write", file);
    return this.#writable(this.idOf(file), file);
  }

  makeDirectory(directory, ownership) {
    this.#call("makeDirectory", directory);
    this.#add(directory, (device) => newDirectory(this.#granted(ownership), device));
  }

  link(existing, file) {
    this.#call("link", file);
    this.#requireSameDevice(existing, file, "link");
    if (this.idOf(file) !== undefined) throw diskError("EEXIST", "link", file);
    this.#changeNames([file, this.idOf(existing)]);
  }

  rename(from, to) {
    this.#call("rename", from);
    this.#requireSameDevice(from, to, "rename");
    if (this.nodes.get(this.idOf(to))?.entries?.size > 0) throw diskError("ENOTEMPTY", "rename", from);
    // POSIX has a rename between two links of one file do nothing at all.
    if (this.idOf(from) !== this.idOf(to)) this.#changeNames([to, this.idOf(from)], [from, undefined]);
  }

  unlink(file) {
    this.#call("unlink", file);
    if (this.#node(file, "remove").kind !== "file") throw diskError("EISDIR", "remove", file);
    this.#changeNames([file, undefined]);
  }

  removeDirectory(directory) {
    this.#call("removeDirectory", directory);
    if (this.#directory(directory, "remove").entries.size > 0) throw diskError("ENOTEMPTY", "remove", directory);
    this.#changeNames([directory, undefined]);
  }

  syncDirectory(directory) {
    if (this.#call("syncDirectory", directory) === "skip") return;
    this.#update(this.idOf(directory), { synced: this.#directory(directory, "sync").entries, unsynced: [] });
  }

  /** What is changed while the sync is under way stays unsynced. */
  async syncDirectoryAsync(directory) {
    const id = this.idOf(directory);
    const covered = new Set(this.#directory(directory, "sync").unsynced);
    await this.#syncLater("syncDirectory", directory, () => {
      const { synced, unsynced } = this.nodes.get(id);
      this.#update(id, {
        synced: unsynced.filter((change) => covered.has(change)).reduce(applyChange, new Map(synced)),
        unsynced: unsynced.filter((change) => !covered.has(change)),
      });
    });
  }

  tryLock(file, access) {
    this.#call("tryLock", file);
    this.#node(file, "lock");
    const id = this.idOf(file);
    const holders = this.#locks.get(id) ?? new Set();
    if ([...holders].some((holder) => holder.access === "exclusive" || access === "exclusive")) return undefined;
    const lock = { access, release: () => void holders.delete(lock) };
    this.#locks.set(id, holders.add(lock));
    return lock;
  }

  lockHolder(file) {
    return [...(this.#locks.get(this.idOf(file)) ?? [])].some(({ access }) => access === "exclusive") ? {} : undefined;
  }

  #writable(id, file) {
    const data = () => this.nodes.get(id).data;
    const store = (bytes) => this.#update(id, { data: { bytes, mtimeMicros: CLOCK_MICROS } });
    const put = (bytes, position) => {
      const old = data().bytes;
      const fitting = bytes.subarray(
        0,
        Math.max(old.length + this.#freeBytes(this.nodes.get(id).device) - position, 0),
      );
      if (fitting.length === 0 && bytes.length > 0) throw diskError("ENOSPC", "write", file);
      const grown = Buffer.concat([old], Math.max(old.length, position + fitting.length));
      grown.set(fitting, position);
      store(grown);
      return fitting.length;
    };
    const half = (bytes) => bytes.subarray(0, Math.ceil(bytes.length / 2));
    return {
      write: (bytes, position) => put(this.#call("write", file) === "short" ? half(bytes) : bytes, position),
      copyFrom: (source) => {
        const isShort = this.#call("copyFrom", file) === "short";
        const { mode, data: original } = this.#node(source, `copy ${source} here`);
        if (put(isShort ? half(original.bytes) : original.bytes, 0) < original.bytes.length)
          throw diskError("ENOSPC", `copy ${source} here`, file);
        this.#update(id, { mode });
      },
      truncate: (size) => {
        this.#call("truncate", file);
        store(Buffer.concat([data().bytes], size));
      },
      setMtime: (mtimeMicros) => {
        this.#call("setMtime", file);
        this.#update(id, { data: { bytes: data().bytes, mtimeMicros } });
      },
      sync: () => {
        if (this.#call("sync", file) !== "skip") this.#update(id, { synced: data() });
      },
      syncAndClose: () => {
        const synced = data();
        return this.#syncLater("sync", file, () => this.#update(id, { synced }));
      },
      close: () => void this.#call("close", file),
    };
  }

  /**
   * A sync that runs beside the program has no effect until it ends, and ends only when the program has nothing else to do.
   * Several end in a seeded order, so that code which relies on their order loses data.
   */
  async #syncLater(name, file, takeEffect) {
    this.#random ??= seededRandom(Number(process.env.KSEG_SWEEP_SEED ?? 1));
    const isSkipped = this.#call(name, file) === "skip";
    await new Promise((resolve) => {
      this.#syncsUnderWay.push(resolve);
      setImmediate(() => this.#syncsUnderWay.splice(this.#random.below(this.#syncsUnderWay.length), 1)[0]());
    });
    this.#call("syncEnds", file);
    if (!isSkipped) takeEffect();
  }

  #call(name, file) {
    const answer = this.intercept?.(name, file);
    if (answer?.startsWith("E")) throw diskError(answer, name, file);
    return answer;
  }

  #granted({ uid, gid, mode }) {
    return this.uid === 0 ? { uid, gid, mode } : { uid: this.uid, gid, mode };
  }

  #node(file, action) {
    const node = this.nodes.get(this.idOf(file));
    if (!node) throw diskError("ENOENT", action, file);
    return node;
  }

  #directory(directory, action) {
    const node = this.#node(directory, action);
    if (node.kind !== "directory") throw diskError("ENOTDIR", action, directory);
    return node;
  }

  #requireSameDevice(from, to, action) {
    if (this.#node(from, action).device !== this.#directory(path.dirname(to), action).device)
      throw diskError("EXDEV", action, to);
  }

  #update(id, fields) {
    this.nodes.set(id, { ...this.nodes.get(id), ...fields });
  }

  #add(file, nodeOn) {
    const { device } = this.#directory(path.dirname(file), "create");
    if (this.idOf(file) !== undefined) throw diskError("EEXIST", "create", file);
    const id = this.#nextId++;
    this.nodes.set(id, nodeOn(device));
    this.#changeNames([file, id]);
    return id;
  }

  /** A rename is atomic within a directory. Between two, either half may be lost. */
  #changeNames(...edits) {
    for (const directory of new Set(edits.map(([file]) => path.dirname(file)))) {
      const own = edits.filter(([file]) => path.dirname(file) === directory);
      const change = own.map(([file, id]) => [path.basename(file), id]);
      const id = this.idOf(directory);
      const { entries, unsynced } = this.nodes.get(id);
      this.#update(id, { entries: applyChange(new Map(entries), change), unsynced: [...unsynced, change] });
    }
  }

  #freeBytes(device) {
    return this.capacities.has(device) ? Math.max(this.capacities.get(device) - this.#usedBytes(device), 0) : 2 ** 40;
  }

  #usedBytes(device) {
    const named = new Set([ROOT_ID]);
    for (const id of named) for (const child of this.nodes.get(id).entries?.values() ?? []) named.add(child);
    const nodes = [...named].map((id) => this.nodes.get(id)).filter((node) => node.device === device);
    return nodes.reduce((sum, node) => sum + (node.data?.bytes.length ?? 0), 0);
  }
}
