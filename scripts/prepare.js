// Lets `npm install --global git+URL` reach the build (github.com/npm/cli/issues/8440 and 6984). Otherwise it does nothing.
//
// npm prepares a clone by running `npm install` in it, and passes --global on. So the clone gets no compiler, and a link
// to it, which is about to dangle, takes the place of the directory that kseg is to be unpacked in. This fixes both.
// The dependencies would be unpacked in that directory meanwhile, and be lost, but npm holds them back for a package that
// has bundleDependencies. That is why package.json bundles one.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

const { env } = process;
const clone = fs.realpathSync(".");
const isPreparingClone = env._PACOTE_NO_PREPARE_ !== undefined;

if (isPreparingClone && !fs.existsSync("node_modules/typescript")) {
  const home = path.join(env.npm_config_global_prefix, process.platform === "win32" ? "" : "lib", "node_modules/kseg");
  if (fs.lstatSync(home, { throwIfNoEntry: false })?.isSymbolicLink() && fs.realpathSync(home) === clone) {
    fs.unlinkSync(home);
    fs.mkdirSync(home);
  }
  const flags = ["--global=false", "--location=project", "--prefix", clone, "--include=dev", "--ignore-scripts"];
  execFileSync(process.execPath, [env.npm_execpath, "ci", ...flags], { stdio: "inherit" });
}
