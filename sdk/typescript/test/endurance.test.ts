import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import * as sow from "@sow/sow";
import { eventually, finish, onLink, processes, scenario, shell } from "./rig.js";

const files = Array.from({ length: 40 }, (_, i) => ({
  name: `${i}.bin`,
  old: Buffer.from(`old ${i}`),
  edited: randomBytes(500_000),
}));
const outcomes = { client: "", server: "server_ended\n", sandbox: "agent_killed\n" };
const client = fileURLToPath(new URL("killed-client.js", import.meta.url));
const open = () => sow.open("project", { sandbox: { id: "box", spawn: shell }, path: "~/work" });

for (const [operation, source, destination] of [
  ["push", "project", "box/work"],
  ["pull", "box/work", "project"],
]) {
  for (const [whom, outcome] of Object.entries(outcomes)) {
    scenario(`killing the ${whom} in a ${operation} loses nothing, and leaves no process`, async () => {
      for (const { name, old } of files) {
        writeFileSync(`project/${name}`, old);
      }
      {
        await using link = await open();
        await link.seed();
      }
      for (const { name, edited } of files) {
        writeFileSync(`${source}/${name}`, edited);
      }
      writeFileSync(`${destination}/own.txt`, "only here");

      const { exitCode, stdout } = await finish(spawn(process.execPath, [client, operation, whom]));
      assert.deepEqual([exitCode, stdout.toString()], [whom === "client" ? -1 : 0, outcome]);
      await eventually(() => processes().size === 0);
      for (const { name, old, edited } of files) {
        assert.ok([old, edited].some((version) => version.equals(readFileSync(`${destination}/${name}`))));
      }

      await using link = await open();
      assert.deepEqual([(await link.push()).pending, (await link.pull()).pending], [false, false]);
      for (const side of [source, destination]) {
        assert.ok(files.every(({ name, edited }) => edited.equals(readFileSync(`${side}/${name}`))));
        assert.equal(readFileSync(`${side}/own.txt`, "utf8"), "only here");
      }
    });
  }
}

onLink("ten thousand calls leave memory and descriptors flat", async (link) => {
  setFlagsFromString("--expose-gc");
  writeFileSync("project/page", randomBytes(8000));
  const { signal } = new AbortController();
  const usageAfter = async (calls: number) => {
    for (let i = 0; i < calls / 20; i++) {
      await link.write("scratch", [String(i)], { signal });
      assert.equal((await link.exec(["cat"], { stdin: ["x"], stdout: () => {}, pull: true })).stdout, "x");
      for (let j = 0; j < 9; j++) {
        assert.equal((await link.read("page", { signal })).length, (await link.hash("page")).size);
      }
    }
    // A collection frees buffers only some time later, on another thread.
    for (let i = 0; i < 3; i++) {
      runInNewContext("gc")();
      await setTimeout(100);
    }
    const { heapUsed, external } = process.memoryUsage();
    return { bytes: heapUsed + external, descriptors: readdirSync("/proc/self/fd").length };
  };
  // The tests of the Python SDK measure the server and the agent.
  const before = await usageAfter(3000);
  const after = await usageAfter(7000);
  assert.ok(after.bytes < before.bytes + 2e6, `${before.bytes} bytes grew to ${after.bytes}`);
  assert.equal(after.descriptors, before.descriptors);
});
