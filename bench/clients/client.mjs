// Opens a link of $LOCAL, and makes the call that each line of input describes. It prints a line after each step.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { basename } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { moveLinks, open } from "./index.js";

const { LOCAL, REMOTE, STATE, HOST, RSH, SANDBOX_SIM, BOX, DELAY } = process.env;

async function provider(args, input) {
  const call = promisify(execFile)(SANDBOX_SIM, ["-dir", BOX, "-delay", DELAY, ...args], { maxBuffer: 8 << 20 });
  call.child.stdin.end(input);
  return (await call).stdout;
}

const sandbox = BOX && {
  id: basename(BOX),
  async run(script) {
    const { exit, output } = JSON.parse(await provider(["run"], script));
    return [exit, output];
  },
  put: (path, data) => provider(["put", path], data),
};

const link = await open(LOCAL, sandbox ? { sandbox, path: REMOTE } : {});
console.log();
for await (const line of createInterface(process.stdin)) {
  const call = JSON.parse(line);
  if (call.method === "clone") {
    const clone = await open(`${STATE}/clone`, { target: `${HOST}:${REMOTE}`, rsh: RSH, remoteState: `${STATE}/remote` });
    await clone.clone();
    await clone.close();
  } else if (call.method === "move_links") {
    await moveLinks(`${STATE}/moved`, LOCAL);
  } else if (call.method) {
    const method = call.method.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    await link[method](...(call.args ?? []), call.options);
  } else if (call.seed) {
    await link.seed();
  } else if (call.push) {
    await link.push();
  } else if (call.read) {
    await link.read(call.read);
  } else {
    assert.equal((await link.exec(call.exec, { pull: true })).exit, 0);
  }
  console.log();
}
await link.close();
