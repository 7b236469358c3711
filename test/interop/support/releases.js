// Kafka's releases, fetched with Maven, and our Java compiled against them. Both are cached outside the repository.
import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

/** The release whose clients, cleaner and tools are the judge. */
export const LATEST = "4.4.0";

const CACHE =
  process.env.KSEG_KAFKA_CACHE ?? path.join(process.env.XDG_CACHE_HOME ?? path.join(os.homedir(), ".cache"), "kseg");
const JAVA_SOURCES = fileURLToPath(new URL("../java", import.meta.url));

/** For JVMs that live for seconds, start-up matters more than peak speed. */
export const QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8"];

export const usesZooKeeper = (version) => version.startsWith("2.");

/** Builds aside and renames, so that processes which race never see half an entry. */
function cached(name, build) {
  const entry = path.join(CACHE, name);
  if (fs.existsSync(entry)) return entry;
  fs.mkdirSync(CACHE, { recursive: true });
  const aside = fs.mkdtempSync(`${entry}.unfinished-`);
  try {
    build(aside);
    fs.renameSync(aside, entry);
  } catch (error) {
    fs.rmSync(aside, { recursive: true, force: true });
    if (!fs.existsSync(entry)) throw error;
  }
  return entry;
}

const releaseArtifacts = (version) => [
  ["org.apache.kafka", version.startsWith("2.1.") ? "kafka_2.12" : "kafka_2.13", version],
  ...(usesZooKeeper(version) ? [] : [["org.apache.kafka", "kafka-tools", version]]),
  ["org.slf4j", "slf4j-simple", "1.7.36"],
];

function pom(artifacts) {
  const dependencies = artifacts.map(
    ([group, artifact, release]) =>
      `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${release}</version></dependency>`,
  );
  return `<project><modelVersion>4.0.0</modelVersion><groupId>kseg</groupId><artifactId>interop</artifactId>
    <version>1</version><dependencies>${dependencies.join("")}</dependencies></project>`;
}

const jars = (version) => jarsOf(`kafka-${version}`, releaseArtifacts(version));

/** These `[group, artifact, version]` and all that they need, cached under `name`. */
export function jarsOf(name, artifacts) {
  const directory = cached(name, (aside) => {
    fs.writeFileSync(path.join(aside, "pom.xml"), pom(artifacts));
    const options = [
      "-DoutputDirectory=.",
      "-DincludeScope=runtime",
      "-DexcludeArtifactIds=slf4j-reload4j,slf4j-log4j12",
    ];
    execFileSync("mvn", ["-q", "-B", "dependency:copy-dependencies", ...options], {
      cwd: aside,
      stdio: ["ignore", 2, 2],
    });
  });
  return fs
    .readdirSync(directory)
    .filter((name) => name.endsWith(".jar"))
    .map((name) => path.join(directory, name));
}

/** The ZooKeeper of old releases cannot resolve its own address on Java 14 and later, so they borrow 3.9.1's. */
export function classPath(version) {
  const borrowed = usesZooKeeper(version)
    ? jars("3.9.1").filter((jar) => /^(zookeeper|netty|metrics-core-4|commons-io)/.test(path.basename(jar)))
    : [];
  return [...borrowed, ...jars(version)].join(path.delimiter);
}

/** The release, with the Java in these directories compiled against it. */
export function compiledClassPath(version, directories, otherJars = []) {
  const libraries = [classPath(version), ...otherJars].join(path.delimiter);
  const sources = directories.flatMap((directory) =>
    fs.readdirSync(directory).map((name) => path.join(directory, name)),
  );
  const hash = sources.reduce((sum, source) => sum.update(fs.readFileSync(source)), createHash("sha256"));
  const classes = cached(`driver-${version}-${hash.digest("hex").slice(0, 16)}`, (aside) => {
    execFileSync("javac", ["-proc:none", "-encoding", "UTF-8", "-cp", libraries, "-d", aside, ...sources]);
  });
  return [classes, libraries].join(path.delimiter);
}

export const driverClassPath = (version) =>
  compiledClassPath(
    version,
    ["shared", version].map((name) => path.join(JAVA_SOURCES, name)),
  );

/** Runs one of a release's main classes to its end. Returns `{ status, stdout, stderr }`. */
export function runTool(version, mainClass, args, { encoding = "utf8" } = {}) {
  const jvm = [...QUICK_JVM, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classPath(version)];
  const run = spawnSync("java", [...jvm, mainClass, ...args], { encoding, maxBuffer: 2 ** 30 });
  if (run.error) throw run.error;
  return run;
}

/** `kafka-dump-log.sh` with these arguments. */
export const dumpLogSegments = (args, options) =>
  runTool(LATEST, "org.apache.kafka.tools.DumpLogSegments", args, options);
