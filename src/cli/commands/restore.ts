import { type RestoreOptions, restore } from "../../index.js";
import { EXIT } from "../exit-codes.js";
import { addBrokerConfigOption, addCommonOptions, addExamples, type Flags, repeated } from "../options.js";
import { printRestore } from "../printers/restore.js";
import type { CommandDefinition } from "../program.js";
import { misuse, parseAssignment, parseWholeNumber } from "../values.js";
import { commandWith, writingOptionsOf } from "../writing.js";

type RestoreFlags = Flags<RestoreOptions> & {
  readonly voter?: RestoreOptions["voters"];
  readonly lostNode?: number[];
  readonly generation?: string[];
  readonly partitionCount?: [topic: string, count: number][];
};

function parseVoter(text: string) {
  const [, id, inBrackets, host = inBrackets, port] =
    /^(\d+)@(?:\[([\w:.%]+)\]|([\w.-]+)):(\d+)$/.exec(text.trim()) ?? [];
  if (id === undefined) throw misuse("invalid-value", `"${text}" is not ID@HOST:PORT`, "write it like 1@kafka1:9093");
  return { id: Number(id), host, port: Number(port) };
}

function parseCount(text: string): [topic: string, count: number] {
  if (!/.=/.test(text))
    throw misuse("invalid-value", `"${text}" is not TOPIC=N`, "write it like __consumer_offsets=50");
  const [topic, count] = parseAssignment(text);
  return [topic, parseWholeNumber(count)];
}

export const defineRestore: CommandDefinition = (program, terminal) => {
  const command = program
    .command("restore")
    .summary("rebuild lost KRaft or ZooKeeper metadata from the data")
    .description(
      "Writes the KRaft metadata that a stopped cluster needs to start on its data, keeps what can be read of the old " +
        "metadata, and recovers partitions that were set aside as -stray or -delete. Give every broker and controller. " +
        "It changes no record.",
    )
    .argument("[input...]", "log directories, server.properties files, or files from kseg inventory")
    .optionsGroup("Making the change (without these it is only planned):")
    .option("--execute", "make it in place")
    .option("--backup <dir>", "where to keep what is replaced, for `kseg undo` (default: beside the log directory)")
    .option("--save <file>", "write the plan, for nodes on other machines")
    .option("--plan <file>", "follow a saved plan on these nodes")
    .option("--hold", "only make the nodes refuse to start, until a run without this")
    .optionsGroup("The cluster:")
    .option("--kafka-version <x.y>", "the release that will start, 3.9 to 4.4 (default: what the data shows, or 3.9)")
    .option("--voter <id@host:port>", "a controller of a dynamic quorum (repeatable)", repeated(parseVoter))
    .option("--controller-listener <name>", "the name of their listener (default: CONTROLLER)")
    .option("--cluster-id <id>", "for data from before Kafka 2.4, which has none")
    .option("--lost-node <id>", "a node that is permanently lost (repeatable)", repeated(parseWholeNumber))
    .option("--metadata-dir <dir>", "a copy of the old __cluster_metadata-0, for settings, ACLs and credentials")
    .option("--without-remains", "take nothing from the old metadata log")
    .option("--deep", "read and check every record")
    .optionsGroup("Topics:")
    .option("--topic <glob>", "the topics for --config, or the deleted ones to recover (repeatable)", repeated(String))
    .option(
      "--generation <choice>",
      "where a name has had two topics: old, new or TOPIC=ID (repeatable)",
      repeated(String),
    )
    .option("--allow-empty <glob>", "a topic or partition that may come back empty (repeatable)", repeated(String))
    .option(
      "--partition-count <topic=n>",
      "for a topic whose last partitions are lost (repeatable)",
      repeated(parseCount),
    )
    .optionsGroup("Settings:")
    .option("--config <name=value>", "a topic setting, by Kafka's name (repeatable)", repeated(parseAssignment))
    .option("--topic-settings <file>", "saved output of kafka-topics.sh --describe")
    .action(async (inputs: string[], flags: RestoreFlags) => {
      const report = await restore(inputs, {
        ...writingOptionsOf(terminal, flags),
        voters: flags.voter,
        lostNodes: flags.lostNode,
        generations: flags.generation,
        partitionCounts: flags.partitionCount && Object.fromEntries(flags.partitionCount),
      });
      if (report.obstacles.length > 0) terminal.raiseExitCode(EXIT.refused);
      const pending = report.obstacles.length > 0 ? [] : report.nodes.filter(({ outcome }) => outcome === "planned");
      const next = pending.some(({ backup }) => backup === null) ? ["--save", "plan.json"] : ["--execute"];
      const command =
        pending.length > 0 && !flags.execute && flags.save === undefined ? commandWith(terminal, next) : undefined;
      terminal.show({ ...report, command }, (_, shown) => printRestore(terminal, shown, flags.save));
      for (const obstacle of report.obstacles) terminal.error(obstacle);
    });
  addExamples(addCommonOptions(addBrokerConfigOption(command)), {
    "kseg restore /mnt/old-broker": "Plan to start a ZooKeeper broker's data under KRaft",
  });
};
