// The command lines of both sides, and the measuring of one as a whole process. Peak memory comes from GNU time.
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { compiledClassPath, jarsOf, LATEST } from "../interop/support/releases.js";
import { WORK_DIRECTORY } from "./data.js";

const here = (name) => fileURLToPath(new URL(name, import.meta.url));
// Other variables, such as NODE_EXTRA_CA_CERTS or JAVA_TOOL_OPTIONS, can slow the start of either side.
const ENVIRONMENT = { PATH: process.env.PATH, LANG: "C.UTF-8" };

export const kseg = (...args) => [process.execPath, here("../../bin/kseg.js"), ...args];
export const floor = (...args) => [process.execPath, here("floor.js"), ...args];

/** With the heap and collector that `kafka-server-start.sh` chooses. */
const javaWith = (classPath, ...args) => [
  ...["java", "-Xmx1G", "-XX:+UseG1GC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"],
  ...["-cp", classPath, ...args],
];
const java = (...args) => javaWith(compiledClassPath(LATEST, [here("java")]), ...args);
export const kafkaDumpLog = (...args) => java("org.apache.kafka.tools.DumpLogSegments", ...args);
export const kafka = (job, partition) => java("Bench", job, partition);

export function apacheAvro(...args) {
  const jars = jarsOf("avro-1.12.1", [["org.apache.avro", "avro", "1.12.1"]]);
  return javaWith(compiledClassPath(LATEST, [here("avro")], jars), "DecodeAvro", ...args);
}

/** Gives `{ seconds, cpuSeconds, megabytes }`. Standard output is discarded unless `onOutput` takes it. */
export async function measure(command, onOutput) {
  const report = path.join(WORK_DIRECTORY, `time-${randomUUID()}.txt`);
  const start = performance.now();
  const child = spawn("time", ["-q", "-f", "%M %U %S", "-o", report, ...command], {
    env: ENVIRONMENT,
    stdio: ["ignore", onOutput ? "pipe" : "ignore", "pipe"],
  });
  let remarks = "";
  child.stdout?.on("data", onOutput);
  child.stderr.on("data", (chunk) => (remarks = (remarks + chunk).slice(-2000)));
  const [status] = await once(child, "close");
  const seconds = (performance.now() - start) / 1000;
  const [kibibytes, user, system] = fs.readFileSync(report, "utf8").split(" ").map(Number);
  fs.rmSync(report);
  if (status !== 0) throw new Error(`exit ${status} from ${command.slice(-6).join(" ")}\n${remarks}`);
  return { seconds, cpuSeconds: user + system, megabytes: (kibibytes * 1024) / 1e6 };
}

export async function outputOf(command) {
  let output = "";
  await measure(command, (chunk) => (output += chunk));
  return output;
}

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

/** The median times and the highest peak. */
export const summarise = (runs) => ({
  seconds: median(runs.map(({ seconds }) => seconds)),
  cpuSeconds: median(runs.map(({ cpuSeconds }) => cpuSeconds)),
  megabytes: Math.max(...runs.map(({ megabytes }) => megabytes)),
});

/** Of this process alone, and removed when it ends. */
export const SCRATCH = path.join(WORK_DIRECTORY, `scratch-${process.pid}`);

/** A path at which nothing is. */
export function scratchPath(name) {
  fs.mkdirSync(SCRATCH, { recursive: true });
  fs.rmSync(path.join(SCRATCH, name), { recursive: true, force: true });
  return path.join(SCRATCH, name);
}

/** A copy to write on: in the page cache, and already on disk so that no run pays for it. */
export function freshCopy(logs) {
  const copy = scratchPath("copy");
  execFileSync("cp", ["-R", logs, copy]);
  execFileSync("sync", ["-f", copy]);
  return copy;
}

/**
 * A far cheaper copy, made of hard links. No job that shortens a file in place may run on it, and a job's time does not
 * include the freeing of blocks.
 */
export function linkedCopy(source, name = "copy") {
  const copy = scratchPath(name);
  execFileSync("cp", ["-Rl", source, copy]);
  execFileSync("sync", ["-f", copy]);
  return copy;
}

/** Brings a log directory into the page cache, which the system may have emptied since the last run. */
export const warm = (logs) =>
  execFileSync("find", [logs, "-type", "f", "-exec", "cat", "{}", "+"], { stdio: "ignore" });

export const partitionOf = (logs) => path.join(logs, "bench-0");

export const filesOf = (logs, pattern) =>
  fs
    .readdirSync(partitionOf(logs))
    .filter((name) => pattern.test(name))
    .sort()
    .map((name) => path.join(partitionOf(logs), name));

export const partitionsOf = (logs) =>
  fs.readdirSync(logs).flatMap((name) => (name.startsWith("bench-") ? [path.join(logs, name)] : []));

/** All partitions of a set are alike. */
export const logBytesOf = (logs) =>
  partitionsOf(logs).length * filesOf(logs, /\.log$/).reduce((sum, file) => sum + fs.statSync(file).size, 0);
