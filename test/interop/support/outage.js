// A cluster with a history that is now down, and the steps that every trial of `restore` shares.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { Cluster, trialDirectory } from "./cluster.js";
import { History, historySettings } from "./history.js";
import { kseg } from "./kseg.js";
import { usesZooKeeper } from "./releases.js";

export const METADATA = "__cluster_metadata-0";

/** `KSEG_TRIAL_DATA` names a directory in which to keep what the clusters wrote, for the next run. */
let store = process.env.KSEG_TRIAL_DATA;

const copy = (from, to) => fs.cpSync(from, to, { recursive: true, preserveTimestamps: true });

export const openCluster = (t, version, root, layout) =>
  Cluster.stopped(t, version, root, {
    ...layout,
    settings: { ...historySettings(layout.brokerIds.length), ...layout.settings },
  });

/** Brokers first, since one that has lost its controller is slow to stop. */
export async function stopAll(cluster, ids = cluster.ids) {
  const isBroker = (id) => cluster.brokerIds.includes(id);
  for (const group of [ids.filter(isBroker), ids.filter((id) => !isBroker(id))])
    await Promise.all(group.map((id) => cluster.stop([id])));
}

/**
 * Writes a history and stops the cluster. Of three brokers, the last misses the second part, so its replicas and its
 * metadata log are behind. A lone broker restarts in between, and `root/older` keeps its metadata log of that time.
 */
export async function writeHistory(cluster, root, { first, last } = {}) {
  const history = new History();
  const { brokerIds, ids } = cluster;
  const [behind] = brokerIds.slice(-1);
  const isAlone = brokerIds.length === 1;
  if (!isAlone) cluster.node(behind).settings["controlled.shutdown.enable"] = true;
  await cluster.start(ids);
  await first?.();
  await history.begin(cluster);
  await cluster.stop([behind]);
  cluster.node(behind).settings["controlled.shutdown.enable"] = false;
  if (isAlone) {
    if (!usesZooKeeper(cluster.node(1).version)) copy(cluster.directoryOf(1, METADATA), path.join(root, "older"));
    await cluster.start([behind]);
  }
  await history.continue(cluster, isAlone ? brokerIds : brokerIds.slice(0, -1));
  await last?.();
  await stopAll(cluster, isAlone ? ids : ids.filter((id) => id !== behind));
  return history;
}

/** A stopped cluster of `version`, on a copy of the disks that `writtenBy` left. Each kind of disks is written once. */
export async function stoppedCluster(t, { version, writtenBy = version, brokerIds }) {
  store ??= trialDirectory();
  const original = path.join(store, `${writtenBy}-${brokerIds.length}`);
  const historyFile = path.join(original, "history.json");
  if (!fs.existsSync(historyFile)) {
    fs.rmSync(original, { recursive: true, force: true });
    const writer = await openCluster(t, writtenBy, original, { brokerIds });
    fs.writeFileSync(historyFile, JSON.stringify(await writeHistory(writer, original)));
    await writer.dispose();
  }
  const root = trialDirectory();
  copy(original, root);
  const history = Object.assign(new History(), JSON.parse(fs.readFileSync(historyFile, "utf8")));
  return { root, history, cluster: await openCluster(t, version, root, { brokerIds }) };
}

export function loseMetadata(cluster, ids = cluster.ids) {
  for (const id of ids) fs.rmSync(cluster.directoryOf(id, METADATA), { recursive: true });
}

export const allDisks = (cluster) => cluster.ids.flatMap((id) => cluster.disks(id));

export const foldersOf = (cluster, pattern) =>
  allDisks(cluster).flatMap((disk) =>
    fs.readdirSync(disk).flatMap((name) => (pattern.test(name) ? path.join(disk, name) : [])),
  );

export const configsOf = (cluster) => Promise.all(cluster.ids.map((id) => cluster.node(id).writeConfig()));

const releaseOf = (cluster) => cluster.node(1).version.replace(/\.\d+$/, "");

/** The arguments of a restore on a host that sees the disks of every node. */
export async function restoreArguments({ cluster, root }, flags = []) {
  const backup = path.join(root, `backup${fs.readdirSync(root).length}`);
  return [
    "restore",
    ...(await configsOf(cluster)),
    "--kafka-version",
    releaseOf(cluster),
    ...flags,
    "--backup",
    backup,
  ];
}

/** Gives the report. */
export const restoreAtOnce = async (site, flags) =>
  JSON.parse(kseg([...(await restoreArguments(site, flags)), "--execute", "--json"]).stdout);

/** Restores nodes that share no disk: one plan from their inventories, and then each node on its own. */
export async function restoreByPlan({ cluster, root }, flags = []) {
  const home = fs.mkdtempSync(path.join(root, "round-"));
  const configs = await configsOf(cluster);
  const inventories = configs.map((config, slot) => {
    const file = path.join(home, `node${slot + 1}.json`);
    fs.writeFileSync(file, kseg(["inventory", "--broker-config", config]).stdout);
    return file;
  });
  const planning = ["restore", ...inventories, "--kafka-version", releaseOf(cluster), ...flags, "--json"];
  const { remains } = JSON.parse(kseg(planning, [0, 3]).stdout);
  const plan = path.join(home, "plan.json");
  const report = kseg([...planning, ...(remains ? ["--metadata-dir", remains.directory] : []), "--save", plan]);
  for (const step of [["--hold"], []]) {
    for (const [slot, config] of configs.entries()) {
      const backup = path.join(home, `backup${slot + 1}`);
      kseg(["restore", "--broker-config", config, "--plan", plan, ...step, "--backup", backup, "--execute"]);
    }
  }
  return JSON.parse(report.stdout);
}

/** `verify` on the first node and `cluster` on all of them both have to name the command. */
export async function assertRestoreIsAdvised(cluster, expectedStatus = 1) {
  const [config] = await configsOf(cluster);
  for (const args of [
    ["verify", "--broker-config", config],
    ["cluster", ...allDisks(cluster)],
  ])
    assert.match(kseg(args, expectedStatus).stdout, /kseg restore /);
}

/** Starts the cluster twice. Each time it has to serve the history, and in between it is found healthy. */
export async function assertBack({ cluster, history }, alsoCheck) {
  const strays = foldersOf(cluster, /-stray$/);
  for (const isRestart of [false, true]) {
    await cluster.start(cluster.ids);
    // The last broker was behind.
    if (isRestart && cluster.brokerIds.length > 1) await cluster.lead(cluster.brokerIds.at(-1), "orders-0");
    await history.assertServedBy(cluster);
    await alsoCheck?.();
    assert.deepEqual(foldersOf(cluster, /-stray$/), strays, "no start sets a partition aside");
    await stopAll(cluster);
    for (const id of cluster.ids) kseg(["verify", "--broker-config", cluster.node(id).configFile]);
  }
}
