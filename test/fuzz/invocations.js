/** Command lines for every command that the program has, so that a new one is fuzzed without being listed here. */
import { buildProgram } from "#src/cli/program.js";
import { Terminal } from "#src/cli/terminal.js";

/** Flags with values. A command gets each set whose flags it has. */
const FLAG_SETS = [
  {},
  { "--offset": 5 },
  { "--timestamp": 1 },
  { "--timestamp": 2 ** 42 },
  { "--key": "key-3" },
  { "--before": 5 },
  { "--after": 5 },
  ...["none", "lz4", "gzip"].map((codec) => ({ "--codec": codec })),
  { "--config": "cleanup.policy=compact,delete" },
  { "--config": "cleanup.policy=compact,delete", "--retention-ms": 1 },
  { "--config": "cleanup.policy=compact,delete", "--retention-bytes": 2000 },
];

/** Their arguments are not Kafka's files. */
const NOT_READERS = ["help", "undo"];

const sink = { write() {} };
const program = buildProgram(new Terminal({ stdout: sink, stderr: sink }, []));

export const COMMANDS = program.commands
  .filter((command) => !NOT_READERS.includes(command.name()))
  .map((command) => {
    const has = (flag) => command.options.some((option) => option.long === flag);
    const operands = (path) => (has("--files") ? ["--files", path] : command.registeredArguments.map(() => path));
    return {
      name: command.name(),
      writes: has("--execute"),
      flagSets: FLAG_SETS.filter((set) => Object.keys(set).every(has)).map((set) => Object.entries(set).flat()),
      switches: command.options
        .filter(
          (option) => option.isBoolean() && !["--execute", "--help", "--version", "--follow"].includes(option.long),
        )
        .map((option) => option.long),
      line: (path, flags) => [command.name(), ...operands(path), ...flags, ...(has("--execute") ? ["--execute"] : [])],
    };
  });
