// Calls into java/: one JVM for each release, started on first use and ended with this process.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { driverClassPath, QUICK_JVM } from "./releases.js";

const drivers = new Map();

class Driver {
  #jvm;
  #waiting = [];
  #death;

  constructor(version) {
    const logLevel = `-Dorg.slf4j.simpleLogger.defaultLogLevel=${process.env.KSEG_KAFKA_LOG ?? "off"}`;
    this.#jvm = spawn("java", [...QUICK_JVM, logLevel, "-cp", driverClassPath(version), "Driver"], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    this.#jvm.unref();
    this.#jvm.stdin.unref();
    createInterface({ input: this.#jvm.stdout }).on("line", (line) => this.#answer(JSON.parse(line)));
    this.#jvm.stdout.on("close", () => {
      this.#death = `the JVM of Kafka ${version} has ended`;
      while (this.#waiting.length > 0) this.#answer({ error: this.#death });
    });
  }

  call(call, request) {
    if (this.#death) throw new Error(this.#death);
    // Only a call that is under way keeps Node running.
    this.#jvm.stdout.ref();
    this.#jvm.stdin.write(`${JSON.stringify({ call, ...request })}\n`);
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  #answer({ result, error }) {
    const { resolve, reject } = this.#waiting.shift();
    if (this.#waiting.length === 0) this.#jvm.stdout.unref();
    if (error) reject(new Error(error));
    else resolve(result);
  }
}

/** Runs a static method, named `Class.method`. A Java exception rejects with its stack trace. */
export async function callJava(version, method, request) {
  if (!drivers.has(version)) drivers.set(version, new Driver(version));
  return drivers.get(version).call(method, request);
}
