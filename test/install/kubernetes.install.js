// kubernetes-types is generated from Kubernetes' OpenAPI schema, so the compiler finds unknown fields and wrong types.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { scratchDirectory } from "../support/logs.js";
import { ROOT, readManifest, run } from "./support.js";

function typeCheck(t, type, value, status = 0) {
  const cwd = scratchDirectory(t);
  fs.symlinkSync(path.join(ROOT, "node_modules"), path.join(cwd, "node_modules"));
  fs.writeFileSync(path.join(cwd, "manifest.ts"), `export const manifest: ${type} = ${JSON.stringify(value)};`);
  const flags = ["--noEmit", "--strict", "--module", "preserve"];
  return run(path.join(ROOT, "node_modules/.bin/tsc"), [...flags, "manifest.ts"], { cwd, status }).stdout;
}

const STATEFUL_SET = 'import("kubernetes-types/apps/v1").StatefulSet';
const DEBUG_PROFILE = 'Partial<import("kubernetes-types/core/v1").EphemeralContainer>';

test("the init container is a valid patch of a StatefulSet", (t) => {
  const patched = readManifest("init-container");
  // The fields that every StatefulSet has already.
  Object.assign(patched.spec, { selector: {}, serviceName: "kafka" });
  Object.assign(patched.spec.template.spec, { containers: [{ name: "kafka" }] });
  typeCheck(t, STATEFUL_SET, patched);
});

test("the debug profile is a valid part of an ephemeral container", (t) => {
  typeCheck(t, DEBUG_PROFILE, readManifest("debug-profile"));
});

test("a misspelt field does not pass", (t) => {
  const profile = readManifest("debug-profile");
  profile.volumeMounts[0].readonly = true;
  assert.match(typeCheck(t, DEBUG_PROFILE, profile, 2), /'"readonly"' does not exist/);
});
