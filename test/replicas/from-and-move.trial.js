// `repair --from` and `move` on one of three nodes, judged after it has rejoined and has led.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { move } from "#src/index.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { deleteRecords } from "../interop/support/clients.js";
import { Cluster, trialDirectory } from "../interop/support/cluster.js";
import { filesOf } from "../support/logs.js";
import { carryOut, run } from "./support/advice.js";
import { SharedOutages } from "./support/outage.js";
import { ALL, assertAfterLeading, damageBatch, RELEASE, range, served, writeTopic } from "./support/topics.js";

const NODE = 3;
const LOG_START = 57;

/** Where a move is killed: before the first call of this kind whose path matches. */
const STOPS = {
  "while it copies": ["rename", /75\.log\.partial$/],
  "before its first rename of a folder": ["folder", 1],
  "before its second rename of a folder": ["folder", 2],
  "before its third rename of a folder": ["folder", 3],
  "while it removes the original": ["unlink", /-delete\/0+75\.log$/],
};

/** A disk on which nothing more happens from one call on. */
function diskKilledAt([kind, place]) {
  let [isKilled, folderRenames] = [false, 0];
  const guarded = Object.entries(nodeDisk).map(([name, call]) => {
    const guard = (file, ...rest) => {
      if (kind !== "folder") isKilled ||= name === kind && place.test(file);
      else if (name === "rename" && fs.statSync(file).isDirectory()) isKilled ||= ++folderRenames === place;
      if (isKilled && !file.endsWith(".lock")) throw new Error("killed");
      return call.call(nodeDisk, file, ...rest);
    };
    return [name, typeof call === "function" ? guard : call];
  });
  return Object.fromEntries(guarded);
}

test(`a stopped node of Kafka ${RELEASE} is repaired and has partitions moved`, { concurrency: true }, async (t) => {
  const root = trialDirectory();
  const cluster = await Cluster.start(t, RELEASE, root, { settings: { "log.retention.ms": -1 } });
  const outages = new SharedOutages({ stop: () => cluster.stop([NODE]), start: () => cluster.start([NODE]) });
  const replica = (name) => cluster.directoryOf(NODE, name);
  const otherDisk = (name) => cluster.disks(NODE).find((disk) => disk !== path.dirname(replica(name)));
  const brokerConfig = cluster.node(NODE).configFile;
  const tests = [];
  const row = (title, body) => tests.push(outages.test(t, title, body));
  // Two runs in one process would meet at the lock.
  let turn = Promise.resolve();
  const inTurn = (work) => () => {
    turn = turn.then(work, work);
    return turn;
  };

  const removeSegment = (slot) => (directory) => fs.rmSync(filesOf(directory).at(slot));
  const damages = {
    "a flipped bit": (directory) => damageBatch(directory, 35),
    "a missing segment": removeSegment(2),
    "a lost tail": removeSegment(-1),
  };
  for (const [slot, [title, damage]] of Object.entries(damages).entries()) {
    row(`repair --from fills ${title}, and nothing is fetched again`, async (whileStopped) => {
      const name = await writeTopic(cluster, `from-${slot}`);
      const logsOf = () => filesOf(replica(name)).map((file) => [file, fs.statSync(file).mtimeMs]);
      const repaired = await whileStopped(
        inTurn(() => {
          const copy = path.join(root, "copies", name);
          fs.cpSync(cluster.directoryOf(1, name), copy, { recursive: true });
          damage(replica(name));
          carryOut(run(["repair", replica(name), "--from", copy, "--broker-config", brokerConfig]));
          assert.equal(run(["verify", replica(name), "--deep"]).status, 0);
          return logsOf();
        }),
      );
      await cluster.untilInSync(name);
      // A broker sets the mtime of the active segment when it opens it.
      assert.deepEqual(logsOf().slice(0, -1), repaired.slice(0, -1));
      assert.doesNotMatch(cluster.node(NODE).output, new RegExp(`${name}.*Truncating to offset`));
      await assertAfterLeading(cluster, NODE, name);
    });
  }

  /** With no other replica, nothing that a move lost could be fetched again. */
  async function writeAlone(topic) {
    const name = await writeTopic(cluster, topic, {}, [NODE]);
    await deleteRecords(cluster, name, LOG_START);
    return name;
  }
  async function assertOneWholeCopy(name) {
    await cluster.untilInSync(name);
    assert.deepEqual(await served(cluster, name), range(LOG_START, ALL.length));
    assert.equal(cluster.disks(NODE).filter((disk) => fs.existsSync(path.join(disk, name))).length, 1);
  }

  row("move takes a raised log start along", async (whileStopped) => {
    const name = await writeAlone("moved");
    const to = otherDisk(name);
    await whileStopped(inTurn(() => carryOut(run(["move", replica(name), "--to", to]))));
    await assertOneWholeCopy(name);
    assert.equal(replica(name), path.join(to, name));
  });

  for (const [slot, [title, stop]] of Object.entries(STOPS).entries()) {
    // On the way back the controller still has the partition on the disk that it goes to.
    for (const way of stop[0] === "folder" ? ["there", "back"] : ["there"]) {
      row(`a move ${way} that is killed ${title} leaves one whole copy`, async (whileStopped) => {
        const name = await writeAlone(`killed-${way}-${slot}`);
        const moveOver = (disk) => move(replica(name), { to: otherDisk(name), execute: true, disk });
        await whileStopped(
          inTurn(async () => {
            if (way === "back") await moveOver();
            // Each partition's leftovers have names of their own, so that one start judges them all.
            await assert.rejects(moveOver(diskKilledAt(stop)), /killed/);
          }),
        );
        await assertOneWholeCopy(name);
      });
    }
  }
  await Promise.all(tests);
});
