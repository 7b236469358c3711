/** Command lines for every command that the program has, so that a new one is fuzzed without being listed here. */
import { randomUUID } from "node:crypto";
import { buildProgram } from "#src/cli/program.js";
import { Terminal } from "#src/cli/terminal.js";

/** Flags with their values, or `true`. A command gets each set whose flags it has. */
const FLAG_SETS = [
  {},
  { "--offset": 5 },
  { "--timestamp": 1 },
  { "--timestamp": 2 ** 42 },
  { "--key": "key-3" },
  { "--isolation": "read_committed" },
  { "--tail": 3 },
  { "--from-offset": 20, "--from-time": 1 },
  { "--grep": "1", "--format": "%o %T %k %s %h" },
  { "--before": 5 },
  { "--allow-empty": "*", "--generation": "old" },
  { "--allow-empty": "*", "--voter": "1@localhost:9093" },
  { "--refetch": true, "--no-backup": true },
  { "--after": 5 },
  { "--salvage": true, "--no-backup": true },
  ...["earlier", "later"].map((choice) => ({ "--salvage": true, "--no-backup": true, "--overlap": choice })),
  ...["none", "lz4", "gzip"].map((codec) => ({ "--codec": codec })),
  { "--config": "cleanup.policy=compact,delete" },
  { "--config": "cleanup.policy=compact,delete", "--retention-ms": 1 },
  { "--config": "cleanup.policy=compact,delete", "--retention-bytes": 2000 },
];

/** Their arguments are not Kafka's files. */
const NOT_READERS = ["help", "undo", "completion"];

const sink = { write() {} };
const program = await buildProgram(new Terminal({ stdout: sink, stderr: sink }, []));

/** It parses Kafka's own flags, which the program's list does not show, and takes only files. */
const DUMP_LOG = {
  name: "dump-log",
  writes: false,
  flagSets: [[], ["--offsets-decoder"], ["--transaction-log-decoder"], ["--cluster-metadata-decoder"]],
  switches: ["--deep-iteration", "--print-data-log", "--verify-index-only", "--index-sanity-check"],
  targets: ({ file }) => [file],
  line: (path, flags) => ["dump-log", "--files", path, ...flags],
};

function describe(command) {
  const has = (flag) => command.options.some((option) => option.long === flag);
  const writes = has("--execute");
  // Beside the log directory, in the same scratch directory.
  const aside = (path) => path.replace(/(\/logs)(\/.*)?$/, `$1-aside-${randomUUID()}`);
  const flag = { "set-aside": "--to", export: "--output" }[command.name()];
  const destination = (path) => (flag ? [flag, aside(path)] : []);
  // Its backup would otherwise be in the way of the next round's.
  const backup = (path) => (command.name() === "restore" ? ["--backup", aside(path)] : []);
  const operands = (path) => command.registeredArguments.map(() => path);
  return {
    name: command.name(),
    writes,
    flagSets: FLAG_SETS.filter((set) => Object.keys(set).every(has)).map((set) =>
      Object.entries(set)
        .flat()
        .filter((word) => word !== true),
    ),
    switches: command.options
      .filter((option) => option.isBoolean() && option.long !== "--execute")
      .map(({ long }) => long),
    targets: ({ file, partition, logs }) => [partition, partition, logs, ...(writes ? [] : [file, file])],
    line: (path, flags) => [
      command.name(),
      ...operands(path),
      ...flags,
      ...destination(path),
      ...backup(path),
      ...(writes ? ["--execute"] : []),
    ],
  };
}

export const COMMANDS = program.commands
  .filter((command) => !NOT_READERS.includes(command.name()))
  .map((command) => (command.name() === DUMP_LOG.name ? DUMP_LOG : describe(command)));
