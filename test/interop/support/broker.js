// A real broker on loopback, with its own ZooKeeper where the release needs one.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { manifest } from "../../support/fixtures.js";
import { createTopics } from "./clients.js";
import { classPath, QUICK_JVM, runTool, usesZooKeeper } from "./releases.js";

const HOST = "127.0.0.1";
export const CLUSTER_ID = "a3NlZy10ZXN0LWNsdXN0ZQ";

/** One node, and nothing that changes a log unasked: no retention, no cleaning, no timed-out transactions. */
export const QUIET_BROKER = {
  "offsets.topic.replication.factor": 1,
  "offsets.topic.num.partitions": 1,
  "transaction.state.log.replication.factor": 1,
  "transaction.state.log.min.isr": 1,
  "transaction.state.log.num.partitions": 1,
  "transaction.abort.timed.out.transaction.cleanup.interval.ms": 3_600_000,
  "group.initial.rebalance.delay.ms": 0,
  "auto.create.topics.enable": false,
  "log.retention.ms": -1,
  "log.cleaner.min.cleanable.ratio": 1,
  "log.cleaner.backoff.ms": 200,
  "log.cleaner.dedupe.buffer.size": 4_194_304,
};

/** Polls until `check` gives something truthy, and returns that. */
export async function eventually(what, check, patienceMs = 120_000, pauseMs = 50) {
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; await sleep(pauseMs)) {
    const outcome = await check();
    if (outcome) return outcome;
  }
  throw new Error(`gave up waiting for ${what}`);
}

export async function freePorts(count) {
  const servers = Array.from({ length: count }, () => net.createServer().listen(0, HOST));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

export function writeProperties(file, settings) {
  const lines = Object.entries(settings).map(([name, value]) => (value === undefined ? "" : `${name}=${value}\n`));
  fs.writeFileSync(file, lines.join(""));
  return file;
}

/** A JVM that does not outlive this process. Its output goes to a file, where it cannot block on a busy test. */
export class Server {
  constructor(version, mainClass, configFile) {
    this.outputFile = `${configFile}.out`;
    const output = fs.openSync(this.outputFile, "w");
    this.jvm = spawn("java", [...QUICK_JVM, "-Xmx1g", "-cp", classPath(version), mainClass, configFile], {
      stdio: ["ignore", output, output],
    });
    fs.closeSync(output);
    const kill = () => this.jvm.kill("SIGKILL");
    process.once("exit", kill);
    this.exited = once(this.jvm, "exit").then(() => process.off("exit", kill));
  }

  get output() {
    return fs.readFileSync(this.outputFile, "utf8");
  }

  async awaitOutput(pattern) {
    await eventually(`${pattern} in ${this.outputFile}`, () => {
      if (this.jvm.exitCode === null && this.jvm.signalCode === null) return pattern.test(this.output);
      const complaints = this.output.split("\n").filter((line) => /ERROR|Exception/.test(line));
      throw new Error(`the server did not start:\n${complaints.join("\n")}`);
    });
  }

  async end(signal) {
    this.jvm.kill(signal);
    await this.exited;
  }
}

export class Broker {
  #home = fs.mkdtempSync(path.join(os.tmpdir(), "kseg-broker-"));
  #ports;
  #zooKeeper;
  #server;

  /** `settings` are broker properties, and may be changed between starts, as may `logDirectory`. */
  constructor(version, logDirectory, settings = {}) {
    this.version = version;
    this.logDirectory = logDirectory;
    this.settings = settings;
    this.clusterId = CLUSTER_ID;
    /** Further arguments of `kafka-storage.sh format`. */
    this.formatFlags = [];
    /** May be set before the first start of a release that can do either. */
    this.usesZooKeeper = usesZooKeeper(version);
  }

  get address() {
    return this.settings["advertised.listeners"]?.match(/\/\/([^,]*)/)[1] ?? `${HOST}:${this.#ports[0]}`;
  }

  /** Its `server.properties`, as of the last start. */
  get configFile() {
    return path.join(this.#home, "server.properties");
  }

  /** What the broker has logged since its last start. */
  get output() {
    return this.#server.output;
  }

  get properties() {
    const listener = `PLAINTEXT://${this.address}`;
    const quorum = `${HOST}:${this.#ports[1]}`;
    const membership = this.usesZooKeeper
      ? { "broker.id": 1, listeners: listener, "zookeeper.connect": quorum, "zookeeper.session.timeout.ms": 18_000 }
      : {
          "node.id": 1,
          "process.roles": "broker,controller",
          listeners: `${listener},CONTROLLER://${quorum}`,
          "controller.listener.names": "CONTROLLER",
          "controller.quorum.voters": `1@${quorum}`,
          // A successor to a killed broker is refused until the old session has run out.
          "broker.heartbeat.interval.ms": 500,
          "broker.session.timeout.ms": 6000,
        };
    return {
      "log.dirs": this.logDirectory,
      "advertised.listeners": listener,
      ...membership,
      ...QUIET_BROKER,
      ...this.settings,
    };
  }

  /** Writes its `server.properties`, as each start does, and gives the path. */
  async writeConfig() {
    this.#ports ??= await freePorts(2);
    return writeProperties(this.configFile, this.properties);
  }

  /** Starts or restarts the broker, formatting a new log directory. Rejects with its errors if it exits instead. */
  async start() {
    const file = await this.writeConfig();
    if (this.usesZooKeeper) await this.#startZooKeeper();
    else if (!fs.existsSync(path.join(this.logDirectory, "meta.properties"))) this.#format(file);
    this.#server = new Server(this.version, "kafka.Kafka", file);
    await this.#server.awaitOutput(/Kafka Server started|\[KafkaServer id=\d+\] started/);
    return this;
  }

  /** An orderly shutdown. */
  async stop() {
    await this.#server.end("SIGTERM");
  }

  /** A crash. ZooKeeper restarts with the broker, which then waits for its old session to run out. */
  async kill() {
    await this.#server?.end("SIGKILL");
    await this.#zooKeeper?.end("SIGKILL");
    this.#zooKeeper = undefined;
  }

  /** Kills what still runs and removes all but the log directory. */
  async dispose() {
    await this.kill();
    fs.rmSync(this.#home, { recursive: true, force: true });
  }

  #format(propertiesFile) {
    const run = runTool(this.version, "kafka.tools.StorageTool", [
      "format",
      `--cluster-id=${this.clusterId}`,
      "-c",
      propertiesFile,
      ...this.formatFlags,
    ]);
    if (run.status !== 0) throw new Error(`could not format ${this.logDirectory}: ${run.stdout}${run.stderr}`);
  }

  /** Brokers of one cluster share the ZooKeeper of the first. */
  async #startZooKeeper() {
    const address = this.properties["zookeeper.connect"];
    if (this.#zooKeeper || this.properties["broker.id"] !== 1) return;
    const file = writeProperties(path.join(this.#home, "zoo.cfg"), {
      dataDir: path.join(this.#home, "zookeeper"),
      clientPort: address.split(":")[1],
      clientPortAddress: HOST,
      "admin.enableServer": false,
      forceSync: "no",
    });
    this.#zooKeeper = new Server("3.9.1", "org.apache.zookeeper.server.ZooKeeperServerMain", file);
    await this.#zooKeeper.awaitOutput(/binding to port/);
  }
}

/** Starts a broker that is disposed of after the test. */
export function startBroker(t, version, logDirectory, settings) {
  const broker = new Broker(version, logDirectory, settings);
  t.after(() => broker.dispose());
  return broker.start();
}

/**
 * Starts the release that wrote a fixture on a copy of it. A new ZooKeeper knows no topics, so they are declared again;
 * their settings then apply from the next start.
 */
export async function startBrokerOnFixture(t, fixture, logDirectory, settings) {
  const { version, topics } = manifest(fixture);
  const broker = await startBroker(t, version, logDirectory, settings);
  if (usesZooKeeper(version)) await createTopics(broker, topics);
  return broker;
}
