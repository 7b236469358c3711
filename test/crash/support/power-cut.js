/** What a power cut may leave of a MemoryDisk. */
import { applyChange, ROOT_ID } from "./memory-disk.js";

/** What may become of a file that has been changed since its last sync. */
const FATES_OF_DATA = {
  kept: ({ data }) => data,
  lost: ({ synced }) => synced,
  torn: ({ data }) => ({ ...data, bytes: grownTo(data.bytes, data.bytes.length >> 1) }),
  zeroed: ({ data, synced }) => ({ ...data, bytes: grownTo(synced.bytes, data.bytes.length) }),
};

const grownTo = (bytes, size) => Buffer.concat([bytes], size);

/**
 * Yields `{ disk, loss }` for each choice of unsynced names to keep, with each fate of unsynced data. Up to `maxCombined`
 * changes of names are combined in every way. Of more, it keeps none, each alone, all but each, and each run from the first.
 */
export function* powerCuts(disk, maxCombined) {
  const nodes = reachableNodes(disk);
  const changes = nodes.flatMap(([, node]) => node.unsynced ?? []);
  const dirty = nodes.filter(([, node]) => node.kind === "file" && node.data !== node.synced);
  for (const [fate, dataOf] of Object.entries(FATES_OF_DATA).slice(0, dirty.length > 0 ? undefined : 1)) {
    const base = disk.copy();
    base.nodes = new Map(nodes);
    for (const [id, node] of dirty) {
      // Only added bytes can be torn: those that were synced stay, unless the file was cut.
      const data = fate === "torn" && node.synced.bytes.length > 0 ? node.data : dataOf(node);
      base.nodes.set(id, { ...node, data, synced: data });
    }
    for (const kept of subsetsOf(changes, maxCombined)) {
      const result = base.copy();
      for (const [id, node] of nodes) {
        if (!node.unsynced?.length) continue;
        const entries = node.unsynced
          .filter((change) => kept.includes(change))
          .reduce(applyChange, new Map(node.synced));
        result.nodes.set(id, { ...node, entries, synced: entries, unsynced: [] });
      }
      const lost = changes.filter((change) => !kept.includes(change));
      yield { disk: result, loss: () => `data ${fate}, names lost: ${lost.map(describeChange).join(" ") || "none"}` };
    }
  }
}

const describeChange = (change) => change.map(([name, id]) => (id === undefined ? `-${name}` : `+${name}`)).join("");

/** By any name that it has or may get back. */
function reachableNodes({ nodes }) {
  const ids = new Set([ROOT_ID]);
  for (const id of ids) {
    const { kind, synced, unsynced } = nodes.get(id);
    if (kind !== "directory") continue;
    for (const child of synced.values()) ids.add(child);
    for (const [, child] of unsynced.flat()) if (child !== undefined) ids.add(child);
  }
  return [...ids].map((id) => [id, nodes.get(id)]);
}

function subsetsOf(items, maxCombined) {
  if (items.length <= maxCombined)
    return Array.from({ length: 2 ** items.length }, (_, bits) => items.filter((_, slot) => (bits >> slot) & 1));
  return [items, ...items.flatMap((item, slot) => [[item], items.toSpliced(slot, 1), items.slice(0, slot)])];
}
