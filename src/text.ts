/**
 * `kseg/text`: values as kseg writes and reads them, for programs that show its results. It loads no Kafka code. Whatever
 * is exported here keeps working in later releases, and is listed in surface.txt.
 */

export { KsegError } from "./base/errors.js";
export {
  editDistance,
  formatBytes,
  formatCount,
  formatDuration,
  formatTime,
  parseDuration,
  parseSize,
  plural,
} from "./base/human.js";
export { toJson } from "./base/json.js";
export { printable, shellPath, shellWord } from "./base/shell.js";
