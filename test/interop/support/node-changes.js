// Things that happen to a stopped node's identity files, directories and settings. None knows what a broker makes of it.
import fs from "node:fs";
import path from "node:path";
import { decodeLeaderEpochs, encodeLeaderEpochs } from "#src/index.js";
import { editFile, filesOf } from "../../support/logs.js";

const METADATA = "__cluster_metadata-0";
const CHECKPOINTS = ["recovery-point", "replication", "log-start", "cleaner"].map(
  (kind) => `${kind}-offset-checkpoint`,
);

const remove = (target) => fs.rmSync(target, { recursive: true, force: true });
const copy = (from, to) => fs.cpSync(from, to, { recursive: true });
const editText = (file, edit) => fs.writeFileSync(file, edit(fs.readFileSync(file, "latin1")), "latin1");
const randomBytes = (random) => Buffer.from(Array.from({ length: 16 }, () => random.between(1, 247)));
const newId = (random) => randomBytes(random).toString("base64url");

const anyDirectory = (node, random) => random.pick([...node.disks, node.metadataHome]);
const anyIdentity = (node, random) => path.join(anyDirectory(node, random), "meta.properties");
const allIdentities = (node) =>
  [...new Set([...node.disks, node.metadataHome])].map((one) => path.join(one, "meta.properties"));
const setLine = (file, name, value) =>
  editText(
    file,
    (text) => `${text.replace(new RegExp(`^${name}=.*\n`, "m"), "")}${value === undefined ? "" : `${name}=${value}\n`}`,
  );

const partitionsOf = (disk) => filesOf(disk, "").filter((one) => /\/[a-z]+-\d+$/.test(one));
const anyPartition = (node, random) => random.pick(node.disks.flatMap(partitionsOf));
const otherDisk = (node, partition) => node.disks.find((disk) => disk !== path.dirname(partition));
const onOtherDisk = (node, partition, suffix = "") =>
  path.join(otherDisk(node, partition), path.basename(partition) + suffix);
const suffixOf = (state, random) => `.${randomBytes(random).toString("hex")}-${state}`;

function spoil(file, random) {
  const { size } = fs.statSync(file);
  const bytes = fs.readFileSync(file);
  fs.writeFileSync(file, random.pick([Buffer.alloc(0), bytes.subarray(0, random.below(size)), Buffer.alloc(size)]));
}

/** Each takes `{ disks, metadataHome, settings }` and a seeded source of choices. */
export const CHANGES = {
  "remove meta.properties": (node, random) => fs.rmSync(anyIdentity(node, random)),
  "spoil meta.properties": (node, random) => spoil(anyIdentity(node, random), random),
  "drop a line of meta.properties": (node, random) =>
    setLine(anyIdentity(node, random), random.pick(["version", "node.id", "cluster.id", "directory.id"])),
  "change a line of meta.properties"(node, random) {
    const lines = [
      ["cluster.id", newId(random)],
      ["node.id", 2],
      ["node.id", "one"],
      ["version", 2],
      ["directory.id", newId(random)],
      ["directory.id", "short"],
      ["directory.id", "A".repeat(22)],
      ["rack", "a"],
    ];
    setLine(anyIdentity(node, random), ...random.pick(lines));
  },
  "copy meta.properties between disks": ({ disks }) => copy(...disks.map((disk) => path.join(disk, "meta.properties"))),
  "swap the disks' meta.properties"({ disks }) {
    const files = disks.map((disk) => path.join(disk, "meta.properties"));
    const [first, second] = files.map((file) => fs.readFileSync(file));
    fs.writeFileSync(files[0], second);
    fs.writeFileSync(files[1], first);
  },
  "change every cluster.id"(node, random) {
    const id = newId(random);
    for (const file of allIdentities(node)) setLine(file, "cluster.id", id);
  },
  "go back to version 0"({ disks }) {
    for (const disk of disks)
      editText(path.join(disk, "meta.properties"), (text) =>
        text.replace("version=1", "version=0").replace("node.id", "broker.id"),
      );
  },
  "renumber the node"(node, random) {
    node.settings["node.id"] = 2;
    node.settings["controller.quorum.voters"] = node.settings["controller.quorum.voters"].replace("1@", "2@");
    if (random.chance(0.5)) for (const file of allIdentities(node)) setLine(file, "node.id", 2);
  },

  "unmount a disk"(node, random) {
    const directory = anyDirectory(node, random);
    remove(directory);
    if (random.chance(0.5)) fs.mkdirSync(directory);
  },
  "replace a disk with a formatted one"(node, random) {
    const directory = anyDirectory(node, random);
    for (const name of fs.readdirSync(directory)) if (name !== "meta.properties") remove(path.join(directory, name));
    setLine(path.join(directory, "meta.properties"), "directory.id", newId(random));
  },
  "add a disk"(node, random) {
    const disk = path.join(path.dirname(node.disks[0]), "added");
    fs.mkdirSync(disk);
    node.settings["log.dirs"] += `,${disk}`;
    if (random.chance(0.3)) return;
    copy(path.join(node.disks[0], "meta.properties"), path.join(disk, "meta.properties"));
    setLine(path.join(disk, "meta.properties"), "directory.id", newId(random));
  },
  "leave a disk out of log.dirs"(node, random) {
    node.settings["log.dirs"] = random.pick(node.disks);
  },
  "reverse log.dirs"({ settings }) {
    settings["log.dirs"] = settings["log.dirs"].split(",").reverse().join();
  },
  "set metadata.log.dir"(node, random) {
    node.settings["metadata.log.dir"] = anyDirectory(node, random);
  },
  "add lost+found": (node, random) => fs.mkdirSync(path.join(anyDirectory(node, random), "lost+found")),
  "remove a clean-shutdown marker": (node, random) =>
    fs.rmSync(path.join(random.pick(node.disks), ".kafka_cleanshutdown")),
  "remove a checkpoint": (node, random) => fs.rmSync(path.join(random.pick(node.disks), random.pick(CHECKPOINTS))),
  "spoil a checkpoint": (node, random) => spoil(path.join(random.pick(node.disks), random.pick(CHECKPOINTS)), random),

  "remove the metadata log": ({ metadataHome }) => remove(path.join(metadataHome, METADATA)),
  "empty the metadata log"({ metadataHome }) {
    for (const file of filesOf(path.join(metadataHome, METADATA), "")) if (!file.endsWith(".checkpoint")) remove(file);
  },
  "copy the metadata log": ({ metadataHome, disks }) =>
    copy(path.join(metadataHome, METADATA), path.join(disks[1], METADATA)),
  "move the metadata log"({ metadataHome, disks, settings }, random) {
    fs.renameSync(path.join(metadataHome, METADATA), path.join(disks[1], METADATA));
    if (random.chance(0.6)) settings["metadata.log.dir"] = disks[1];
  },
  "remove quorum-state": ({ metadataHome }) => fs.rmSync(path.join(metadataHome, METADATA, "quorum-state")),
  "spoil quorum-state": ({ metadataHome }, random) => spoil(path.join(metadataHome, METADATA, "quorum-state"), random),
  "spoil or remove the bootstrap records"({ metadataHome }, random) {
    const [file] = [metadataHome, path.join(metadataHome, METADATA)].flatMap((one) => filesOf(one, ".checkpoint"));
    if (file && random.chance(0.3)) fs.rmSync(file);
    else if (file) spoil(file, random);
  },

  "remove a partition": (node, random) => remove(anyPartition(node, random)),
  "move a partition"(node, random) {
    const partition = anyPartition(node, random);
    fs.renameSync(partition, onOtherDisk(node, partition));
  },
  "copy a partition"(node, random) {
    const partition = anyPartition(node, random);
    copy(partition, onOtherDisk(node, partition));
  },
  "rename a partition"(node, random) {
    const partition = anyPartition(node, random);
    const names = [`${partition}.bak`, `${partition}7`, partition + suffixOf(random.pick(["stray", "delete"]), random)];
    fs.renameSync(partition, random.pick(names));
  },
  "begin a move between disks"(node, random) {
    const partition = anyPartition(node, random);
    const future = onOtherDisk(node, partition, suffixOf("future", random));
    copy(partition, future);
    if (random.chance(0.5))
      for (const file of filesOf(future, "")) if (/\.(log|index|timeindex)$/.test(file)) fs.truncateSync(file);
    if (random.chance(0.4)) remove(partition);
  },
  "remove partition.metadata": (node, random) => fs.rmSync(path.join(anyPartition(node, random), "partition.metadata")),
  "spoil partition.metadata": (node, random) =>
    spoil(path.join(anyPartition(node, random), "partition.metadata"), random),
  "change a topic id": (node, random) =>
    editText(path.join(anyPartition(node, random), "partition.metadata"), (text) =>
      text.replace(/\S{22}$/, newId(random)),
    ),
  "copy partition.metadata"(node, random) {
    const [from, to] = [0, 1].map(() => path.join(anyPartition(node, random), "partition.metadata"));
    fs.writeFileSync(to, fs.readFileSync(from));
  },
  "raise a partition's leader epochs"(node, random) {
    const partition = anyPartition(node, random);
    const rise = random.between(5, 50);
    editFile(path.join(partition, "leader-epoch-checkpoint"), (bytes) =>
      encodeLeaderEpochs(decodeLeaderEpochs(bytes).map((entry) => ({ ...entry, epoch: entry.epoch + rise }))),
    );
    for (const file of filesOf(partition)) {
      editFile(file, (log) => {
        for (let start = 0; start < log.length; start += 12 + log.readInt32BE(start + 8))
          log.writeInt32BE(log.readInt32BE(start + 12) + rise, start + 12);
      });
    }
  },
};
