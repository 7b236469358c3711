// Nodes on loopback: by default three under KRaft, each a broker and a controller. Partitions are named like their directories.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { Broker, eventually, freePorts } from "./broker.js";
import { split } from "./clients.js";
import { callJava } from "./driver.js";
import { LATEST, usesZooKeeper } from "./releases.js";

const HOST = "127.0.0.1";
export const IDS = [1, 2, 3];
const POLL_MS = 300;

const STEADY_CLUSTER = {
  "auto.leader.rebalance.enable": false,
  "log.initial.task.delay.ms": 0,
  "log.retention.check.interval.ms": 1000,
  "replica.fetch.backoff.ms": 100,
  "replica.high.watermark.checkpoint.interval.ms": 500,
};

/** A directory for brokers. It outlasts the test's own clean-up, which would remove it while they still write. */
export function trialDirectory() {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), "kseg-trial-"));
  process.once("exit", () => fs.rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/**
 * Nodes that know each other and have not started. The first disk of each holds its metadata log. Together, `brokerIds`
 * and `controllerIds` count up from 1. Under ZooKeeper there are only brokers.
 */
export async function quorumOfBrokers(version, directory, layout) {
  const { diskCount = 1, settings, brokerIds = IDS, controllerIds = brokerIds, isDynamic = false } = layout;
  const ids = [...new Set([...brokerIds, ...controllerIds])].sort();
  const ports = await freePorts(2 * ids.length);
  const listenerOf = (id) => `PLAINTEXT://${HOST}:${ports[id - 1]}`;
  const quorumOf = (id) => `${HOST}:${ports[ids.length + id - 1]}`;
  const voters = controllerIds.map((id) => `${id}@${quorumOf(id)}`);
  const initialVoters = voters.map(
    (voter) => `${voter}:${Buffer.from(`kseg-directory-${voter[0]}`).toString("base64url")}`,
  );
  return ids.map((id) => {
    const [isBroker, isController] = [brokerIds.includes(id), controllerIds.includes(id)];
    const disks = Array.from({ length: isBroker ? diskCount : 1 }, (_, slot) =>
      path.join(directory, `node${id}`, `disk${slot + 1}`),
    );
    const membership = usesZooKeeper(version)
      ? { "broker.id": id, listeners: listenerOf(id), "zookeeper.connect": quorumOf(1) }
      : {
          "node.id": id,
          "process.roles": [isBroker && "broker", isController && "controller"].filter(Boolean).join(),
          listeners: [isBroker && listenerOf(id), isController && `CONTROLLER://${quorumOf(id)}`]
            .filter(Boolean)
            .join(),
          "controller.quorum.voters": isDynamic ? undefined : voters.join(),
          "controller.quorum.bootstrap.servers": isDynamic ? controllerIds.map(quorumOf).join() : undefined,
        };
    const broker = new Broker(version, disks[0], {
      "log.dirs": disks.join(),
      "advertised.listeners": isBroker ? listenerOf(id) : undefined,
      ...membership,
      ...settings,
    });
    if (isDynamic && isController) broker.formatFlags = ["--initial-controllers", initialVoters.join()];
    return broker;
  });
}

/** Two disks to a node. Leaders move only when a node stops or a test moves them. Serves as a client's `broker`. */
export class Cluster {
  #brokers;
  #running = new Set();

  /** Starts a new cluster, which is disposed of after the test. Only `lastToStop` can stop as the last node. */
  static async start(t, version, directory, { settings, lastToStop = 1 } = {}) {
    const cluster = await Cluster.stopped(t, version, directory, { settings });
    // With no quorum left to hand its partitions to, it would wait five minutes for one.
    cluster.node(lastToStop).settings["controlled.shutdown.enable"] = false;
    await cluster.start(IDS);
    return cluster;
  }

  /** The nodes of a `layout`, as `quorumOfBrokers` takes it, on directories that may already hold data. */
  static async stopped(t, version, directory, layout) {
    const settings = { ...STEADY_CLUSTER, ...layout.settings };
    const cluster = new Cluster(await quorumOfBrokers(version, directory, { diskCount: 2, ...layout, settings }));
    t.after(() => cluster.dispose());
    return cluster;
  }

  constructor(brokers) {
    this.#brokers = brokers;
  }

  get ids() {
    return this.#brokers.map((_, slot) => slot + 1);
  }

  get brokerIds() {
    return this.ids.filter((id) => this.node(id).settings["process.roles"] !== "controller");
  }

  get address() {
    const running = this.brokerIds.filter((id) => this.#running.has(id));
    return running.map((id) => this.node(id).address).join();
  }

  node(id) {
    return this.#brokers[id - 1];
  }

  disks(id) {
    return this.node(id).settings["log.dirs"].split(",");
  }

  /** Where a node keeps a partition, or undefined. */
  directoryOf(id, name) {
    return this.disks(id)
      .map((disk) => path.join(disk, name))
      .find((directory) => fs.existsSync(directory));
  }

  /** Returns once these nodes serve, which takes two running nodes in all. */
  async start(ids) {
    await Promise.all(ids.map((id) => this.node(id).start()));
    for (const id of ids) this.#running.add(id);
  }

  /** Shuts these nodes down cleanly, one after another. */
  async stop(ids) {
    for (const id of ids) {
      this.#running.delete(id);
      await this.node(id).stop();
    }
  }

  dispose() {
    return Promise.all(this.#brokers.map((broker) => broker.dispose()));
  }

  /** The `{ leader, replicas, isr }` of each partition of these topics, by name. Empty while a topic is unknown. */
  describe(topics) {
    return this.#call("describe", { topics });
  }

  /** Waits for a `{ leader, replicas, isr }` that passes `check`, and gives it. `leader` is null while there is none. */
  async until(what, name, check) {
    let state;
    const passes = async () => {
      state = (await this.describe([split(name).topic]))[name];
      return state && check(state);
    };
    await eventually(what, passes, undefined, POLL_MS).catch((cause) => {
      throw new Error(`${cause.message}; ${name} is ${JSON.stringify(state)}`, { cause });
    });
    return state;
  }

  untilInSync(name) {
    const isInSync = ({ leader, replicas, isr }) => leader !== null && isr.length === replicas.length;
    return this.until("every replica to be in sync", name, isInSync);
  }

  /** Makes a node the leader, once it is in sync. */
  async lead(id, name) {
    const { replicas } = await this.untilInSync(name);
    await this.assign(name, [id, ...replicas.filter((replica) => replica !== id)]);
    await this.#call("elect", { ...split(name), type: "PREFERRED" });
    await this.until(`node ${id} to lead`, name, ({ leader }) => leader === id);
  }

  assign(name, replicas) {
    return this.#call("assign", { ...split(name), replicas });
  }

  /** Lets a replica lead that is not in sync. */
  electUncleanly(name) {
    return this.#call("elect", { ...split(name), type: "UNCLEAN" });
  }

  /** Starts moving a node's replica to another of its disks. */
  moveToDisk(id, name, disk) {
    return this.#call("moveToDisk", { ...split(name), node: id, disk });
  }

  /** Sets defaults for every broker by asking a controller, which accepts names that a broker would refuse. */
  configureThroughController(config) {
    const address = this.node(1).settings["controller.quorum.voters"].replace(/\d+@/g, "");
    return callJava(LATEST, "Topics.configure", { address, isController: true, broker: "", config });
  }

  #call(method, request) {
    return callJava(LATEST, `Replicas.${method}`, { address: this.address, ...request });
  }
}
