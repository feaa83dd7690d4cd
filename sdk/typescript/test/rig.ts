// Sandboxes and process checks for the tests. sdk/check provides the servers that the environment names.

import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import * as sow from "@sow/sow";

/** Declares a test that runs in a new directory that holds `project`, and fails if it leaves a process. */
export function scenario(name: string, body: () => Promise<void>): void {
  test(name, { timeout: 600_000 }, async () => {
    const dir = mkdtempSync(join(tmpdir(), "sow-sdk-"));
    process.chdir(dir);
    Object.assign(process.env, { HOME: resolve("home"), SOW_TEST_MARK: randomUUID() });
    for (const variable of ["SOW_STATE_DIR", "XDG_STATE_HOME", "XDG_CACHE_HOME"]) {
      delete process.env[variable];
    }
    mkdirSync("project");
    writeFileSync("project/notes.txt", "one\n");
    try {
      await body();
      await eventually(() => processes().size === 0);
    } finally {
      rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
    }
  });
}

/** Declares a scenario on a link that has been seeded. */
export function onLink(name: string, body: (link: sow.Link) => Promise<void>): void {
  scenario(name, async () => {
    await using link = await sow.open("project", { sandbox: { spawn: shell }, path: "~/work" });
    await link.seed();
    await body(link);
  });
}

/** Starts a script on this machine, with the directory `box` for its home. */
export function shell(script: string): ChildProcessWithoutNullStreams {
  return spawn("sh", ["-c", script], { env: { ...process.env, HOME: resolve("box") }, detached: true });
}

export async function finish(child: ChildProcessWithoutNullStreams, input: string | Uint8Array = "") {
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr] = await Promise.all([buffer(child.stdout), buffer(child.stderr), once(child, "close")]);
  return { exitCode: child.exitCode ?? -1, stdout, stderr };
}

function simulator(...args: string[]): ChildProcessWithoutNullStreams {
  return spawn(process.env.SANDBOX_SIM ?? "", ["-dir", resolve("box"), ...args]);
}

function callsSandbox(...flags: string[]): sow.RunSandbox {
  const call = async (args: string[], input?: string | Uint8Array) => {
    const { exitCode, stdout, stderr } = await finish(simulator(...flags, ...args), input);
    assert.equal(exitCode, 0, stderr.toString());
    return stdout;
  };
  return {
    async run(script) {
      const { exit, output } = JSON.parse((await call(["run"], script)).toString());
      return [exit, output];
    },
    put: (path, data) => call(["put", path], data),
    get: (path) => call(["get", path]),
  };
}

/** The options that reach a new remote of each kind. */
export const remotes = {
  ssh: () => ({ target: `host:${randomUUID()}`, rsh: process.env.SOW_TEST_RSH }),
  sprite: () => ({ target: `sprite://t${randomUUID().slice(0, 8)}` }),
  run: () => ({ sandbox: { run: callsSandbox().run }, path: "~/work" }),
  calls: () => ({ sandbox: callsSandbox("-fail-every", "7", "-repeat-every", "5"), path: "~/work" }),
  text: () => ({ sandbox: { text: true, spawn: (script) => simulator("-lines", "spawn", script) }, path: "~/work" }),
  "undeclared text": () => ({ sandbox: { spawn: (script) => simulator("spawn", script) }, path: "~/work" }),
} satisfies Record<string, () => sow.OpenOptions>;

/** Returns the command lines of the processes that the running test started, by their ids. */
export function processes(): Map<number, string> {
  const found = new Map<number, string>();
  for (const pid of readdirSync("/proc").map(Number).filter(Boolean)) {
    try {
      if (readFileSync(`/proc/${pid}/environ`, "utf8").includes(`SOW_TEST_MARK=${process.env.SOW_TEST_MARK}\0`)) {
        found.set(pid, readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").trim());
      }
    } catch {
      // It has ended, or is another user's.
    }
  }
  return found;
}

export async function eventually(condition: () => boolean): Promise<void> {
  for (const deadline = Date.now() + 60_000; !condition(); await setTimeout(20)) {
    assert.ok(Date.now() < deadline, `it never happened; running: ${[...processes().values()]}`);
  }
}

/** An agent's whole job: seed, edit on both sides, run and pull. */
export async function wholeJob(options: sow.OpenOptions): Promise<void> {
  const data = randomBytes(2_500_000);
  writeFileSync("project/data.bin", data);
  await using link = await sow.open("project", options);
  assert.equal((await link.seed()).added, 2);
  writeFileSync("project/notes.txt", "one\ntwo\n");
  await link.write("é.txt", "naïve\n");
  assert.ok(data.equals(await link.read("data.bin")));

  const script = "cat notes.txt; echo three >>notes.txt; cp data.bin copy.bin; echo oops >&2; exit 3";
  const ran = await link.exec(["sh", "-c", script], { pull: true });
  assert.deepEqual([ran.exit, ran.stdout, ran.stderr], [3, "one\ntwo\n", "oops\n"]);
  const changes = ran.pull.changes.map(({ path, action }) => `${action} ${path}`);
  assert.deepEqual(changes.sort(), ["added copy.bin", "added é.txt", "modified notes.txt"]);
  assert.equal(readFileSync("project/notes.txt", "utf8"), "one\ntwo\nthree\n");
  assert.equal(readFileSync("project/é.txt", "utf8"), "naïve\n");
  assert.ok(data.equals(readFileSync("project/copy.bin")));
}
