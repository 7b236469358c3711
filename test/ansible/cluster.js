// Three brokers on loopback, and an inventory through which Ansible stops and starts them.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { shellWord } from "#src/base/shell.js";
import { IDS, quorumOfBrokers } from "../interop/support/cluster.js";
import { KSEG } from "../interop/support/kseg.js";
import { classPath, LATEST, QUICK_JVM, runTool } from "../interop/support/releases.js";

const HOST = "127.0.0.1";
const TOPICS_TOOL = "org.apache.kafka.tools.TopicCommand";

export async function startCluster(t, directory) {
  const settings = { "min.insync.replicas": 2, "leader.imbalance.check.interval.seconds": 2 };
  const brokers = await quorumOfBrokers(LATEST, directory, { settings });
  t.after(() => Promise.all(brokers.map((broker) => broker.dispose())));
  await Promise.all(brokers.map((broker) => broker.start()));
  const addressOf = (id) => brokers[id - 1].address;

  // Stands in for systemd, so that the brokers stay children of this process and end with it.
  const actions = [];
  const manager = http.createServer((request, response) => {
    const [, action, id] = request.url.split("/");
    actions.push(`${action} ${id}`);
    brokers[id - 1][action]().then(
      () => response.end(),
      () => response.writeHead(500).end(),
    );
  });
  await once(manager.listen(0, HOST), "listening");
  t.after(() => manager.close());
  const ask = (action, id) => `curl -fsS --noproxy ${HOST} http://${HOST}:${manager.address().port}/${action}/${id}`;

  const variablesOf = (id) => ({
    ansible_connection: "local",
    ansible_python_interpreter: "/usr/bin/python3",
    kseg_program: KSEG,
    kafka_log_dir: brokers[id - 1].logDirectory,
    kafka_address: addressOf(id),
    kafka_stop_command: ask("stop", id),
    kafka_start_command: ask("start", id),
    kafka_topics_command: ["java", ...QUICK_JVM, "-cp", classPath(LATEST), TOPICS_TOOL].map(shellWord).join(" "),
  });
  const address = IDS.map(addressOf).join();
  return {
    address,
    /** Each stop and start so far, such as "stop 1". */
    actions,
    logDirectories: brokers.map((broker) => broker.logDirectory),
    inventory: { kafka_brokers: { hosts: Object.fromEntries(IDS.map((id) => [`broker${id}`, variablesOf(id)])) } },
    /** `kafka-topics.sh` with these arguments. */
    topics(args) {
      const run = runTool(LATEST, TOPICS_TOOL, ["--bootstrap-server", address, ...args]);
      assert.equal(run.status, 0, run.stdout + run.stderr);
      return run.stdout;
    },
  };
}
