// Makes the call that each line of input describes, on the link of $LOCAL, and then prints a line.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { open } from "./index.js";

const link = await open(process.env.LOCAL);
for await (const line of createInterface(process.stdin)) {
  const call = JSON.parse(line);
  if (call.read) {
    await link.read(call.read);
  } else {
    assert.equal((await link.exec(call.exec, { pull: true })).exit, 0);
  }
  console.log();
}
await link.close();
