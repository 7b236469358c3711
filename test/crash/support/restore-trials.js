/** The trials of `restore`, which changes whole nodes. See trials.js for what a trial is. */
import assert from "node:assert/strict";
import path from "node:path";
import { kseg } from "../../support/cli.js";
import { RELEASES, startUp } from "./broker-model.js";
import { childrenOf, listingOf, readFile, requireSameFiles } from "./trees.js";

const entriesOf = (listing, isWanted) => Object.entries(listing).filter(([name]) => isWanted(name));

/** New files have the time of their run. A `.tmp` beside `meta.properties` means nothing to a broker. */
const contentsOf = (disk, logs) =>
  JSON.stringify(
    entriesOf(listingOf(disk, logs), (name) => name !== "meta.properties.tmp").map(([name, text]) => [
      name,
      text.split(" at ")[0],
    ]),
  );

const refusesToStart = (disk, { id, directories }) =>
  directories.some(
    (logs) => !new RegExp(`^(node|broker)\\.id=${id}$`, "m").test(readFile(disk, `${logs}/meta.properties`)),
  );

const segmentsOf = (disk) => entriesOf(listingOf(disk, "/"), (name) => name.endsWith(".log")).map(([, text]) => text);

async function succeed(running) {
  const { status, stderr } = await running;
  assert.equal(status, 0, stderr);
}

/** `scenario.nodes` has each node's `id` and `directories`. With no `backup`, it goes where kseg chooses. */
export async function restoreTrial({ args, nodes }, mode, original, backup) {
  const directories = nodes.flatMap((node) => node.directories);
  const place = mode === "in place" ? [] : ["--backup", backup];
  const restore = (disk) => kseg([...args, ...directories, ...place, "--execute", "--json"], { disk });
  const undo = (disk) => kseg(["undo", backup, "--execute", "--json"], { disk });
  const restored = original.copy();
  await succeed(restore(restored));

  const isAs = (disk, model, node) =>
    node.directories.every((logs) => contentsOf(disk, logs) === contentsOf(model, logs));
  const servedFrom = (disk) =>
    directories
      .map((logs) => startUp(RELEASES.at(-1), disk, logs))
      .map(({ partitions, problems }) => ({ partitions, problems }));
  const served = servedFrom(restored);
  assert.deepEqual(
    served.flatMap(({ problems }) => problems),
    [],
  );

  function judge(disk) {
    const present = new Set(segmentsOf(disk));
    for (const segment of segmentsOf(original)) assert.ok(present.has(segment), `a segment is lost: ${segment}`);
    const ready = nodes.filter((node) => !refusesToStart(disk, node));
    // A read that failed while it planned gives a sound plan, though another one.
    const isRestored = (node) => node.directories.some((logs) => snapshotIn(disk, logs) && !snapshotIn(original, logs));
    const untouched = ready.filter((node) => isAs(disk, original, node));
    assert.ok(
      untouched.length === ready.length || untouched.length === 0,
      "old and restored nodes would start together",
    );
    for (const node of untouched.length === 0 ? ready : []) {
      assert.ok(isRestored(node), `node ${node.id} would start half restored`);
      for (const logs of node.directories)
        assert.deepEqual(servedFrom(disk)[directories.indexOf(logs)], served[directories.indexOf(logs)]);
    }
  }
  function requireRestored(disk) {
    judge(disk);
    assert.ok(nodes.every((node) => !refusesToStart(disk, node)));
    const snapshots = directories.flatMap((logs) => snapshotIn(disk, logs) ?? []);
    assert.deepEqual(
      snapshots,
      nodes.map(() => snapshots[0]),
    );
  }
  function requireOriginal(disk) {
    for (const logs of directories)
      requireSameFiles({ ...listingOf(disk, logs), "meta.properties.tmp": undefined }, listingOf(original, logs));
  }
  async function requireUndoable(disk) {
    if (Object.keys(listingOf(disk, backup)).some((name) => name.endsWith("/kseg-restore.json")))
      await succeed(undo(disk));
    requireOriginal(disk);
  }
  async function finishRestore(disk) {
    await succeed(restore(disk));
    requireRestored(disk);
  }

  if (mode === "undo") {
    const finish = async (disk) => {
      await finishRestore(disk.copy());
      await requireUndoable(disk);
    };
    return { start: restored, run: undo, judged: "/", judge, requireFinished: requireOriginal, finish };
  }
  async function finish(disk) {
    if (mode === "backup") await requireUndoable(disk.copy());
    await finishRestore(disk);
    if (mode === "backup") await requireUndoable(disk.copy());
  }
  return { start: original, end: restored, run: restore, judged: "/", judge, requireFinished: requireRestored, finish };
}

/** The bytes of a restored metadata log, which has only a snapshot and an empty segment. */
function snapshotIn(disk, logs) {
  const [snapshot, segment, other] = childrenOf(disk, path.join(logs, "__cluster_metadata-0"));
  const isWhole = snapshot?.[0].endsWith(".checkpoint") && segment?.[0].endsWith(".log") && !other;
  return isWhole ? snapshot[1].data.bytes.toString("hex") : undefined;
}
