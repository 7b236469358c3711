// What an operator does with kseg's advice, and looks for in a broker's log.
import assert from "node:assert/strict";
import { runTool, usesZooKeeper } from "./releases.js";

const MAIN_CLASSES = {
  "kafka-transactions.sh": "org.apache.kafka.tools.TransactionsCommand",
  "kafka-topics.sh": "org.apache.kafka.tools.TopicCommand",
  "kafka-leader-election.sh": "org.apache.kafka.tools.LeaderElectionCommand",
  "kafka-consumer-groups.sh": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
};

/** Runs one of Kafka's scripts, which has to succeed, and gives its output. 4.x tools cannot write markers to 2.1. */
export function runScript(broker, [script, ...args]) {
  assert.equal(args[args.indexOf("--bootstrap-server") + 1], broker.address);
  const run = runTool(usesZooKeeper(broker.version) ? "3.9.1" : broker.version, MAIN_CLASSES[script], args);
  assert.equal(run.status, 0, `${script} ${args.join(" ")}\n${run.stdout}${run.stderr}`);
  return run.stdout;
}

/** The abort commands in the text that `kseg transactions` printed, each as its words. */
export const abortCommandsIn = (text) =>
  (text.match(/kafka-transactions\.sh .*/g) ?? []).map((line) => line.split(" "));

export function assertNoComplaints(broker) {
  const complaints = broker.output
    .split("\n")
    .filter((line) => /\] ERROR |[Cc]orrupt|uncleanable partition|-stray/.test(line));
  // A busy machine makes the controller miss heartbeats.
  assert.deepEqual(
    complaints.filter((line) => !/heartbeat/i.test(line)),
    [],
  );
}
