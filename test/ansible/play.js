import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { fileURLToPath } from "node:url";

/** Runs a playbook of docs/ansible to its end. Gives `{ status, output }`. */
export async function play(name, inventory, variables = {}) {
  const playbook = fileURLToPath(new URL(`../../docs/ansible/${name}.yml`, import.meta.url));
  // Ansible refuses the non-blocking pipes that Node would give it.
  const outputFile = `${inventory}.out`;
  const output = fs.openSync(outputFile, "w");
  const ansible = spawn("ansible-playbook", ["-i", inventory, "-e", JSON.stringify(variables), playbook], {
    stdio: ["ignore", output, output],
    env: { ...process.env, LC_ALL: "C.UTF-8", ANSIBLE_PIPELINING: "true" },
  });
  fs.closeSync(output);
  const [status] = await once(ansible, "exit");
  return { status, output: fs.readFileSync(outputFile, "utf8") };
}
