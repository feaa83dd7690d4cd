import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { onSprite, openclaw, prune, run, sow, sowShell, sshRoot, token, turn, workspace } from "./gateway.ts";

const read = (dir: string, path: string) => readFileSync(join(dir, path), "utf8");
const sandboxes = async () => (onSprite ? (await sow("sprite", "list")).stdout : readdirSync(sshRoot).join());

test("the tools see local edits, and theirs come home", async () => {
  const dir = workspace("tools", { "notes.txt": "one\n", "old.txt": "old\n", ".env": "KEY=1\n" });
  const docker = { setupCommand: 'echo "$GREETING" >>.sow/greeting', env: { GREETING: "hello" } };
  const { sandbox, call, exec } = await turn("tools", dir, { docker });
  assert.equal(await exec("pwd; ls -A | grep -c env; echo $GREETING"), `${sandbox.containerWorkdir}\n0\nhello`);
  assert.notEqual(await exec("echo $HOME"), sandbox.containerWorkdir);

  writeFileSync(join(dir, "notes.txt"), "one\ntwo\n");
  assert.match((await call("read", { path: "notes.txt" })).text, /one\ntwo/);
  await call("write", { path: "lib/é b.txt", content: "naïve\n" });
  assert.equal(read(dir, "lib/é b.txt"), "naïve\n");
  await call("edit", { path: `${sandbox.containerWorkdir}/notes.txt`, edits: [{ oldText: "two", newText: "2" }] });
  assert.equal(read(dir, "notes.txt"), "one\n2\n");
  const add = "*** Add File: new.txt\n+new\n";
  const patch = (body: string) => call("apply_patch", { input: `*** Begin Patch\n${body}*** End Patch` });
  await patch(`${add}*** Update File: notes.txt\n*** Move to: moved.txt\n@@\n-one\n+1\n*** Delete File: old.txt\n`);
  assert.deepEqual(readdirSync(dir).sort(), [".env", "lib", "moved.txt", "new.txt"]);
  assert.equal(read(dir, "moved.txt"), "1\n2\n");
  await assert.rejects(patch(add), /exists/);
  await assert.rejects(call("read", { path: "missing.txt" }), /ENOENT|not found/i);
  await assert.rejects(call("write", { path: "../outside.txt", content: "" }), /outside|escapes/);

  const failed = await call("exec", { command: "ls >list; echo oops >&2; exit 3", workdir: "lib", yieldMs: 120_000 });
  assert.deepEqual([failed.details.exitCode, read(dir, "lib/list")], [3, "list\né b.txt\n"]);
  assert.match(failed.text, /oops/);
  assert.match(await exec("true", { workdir: "missing" }), /not executed/);

  const attachment = `media/inbound/openclaw-staged-${crypto.randomUUID()}`;
  workspace("tools", { [`${attachment}/.gitignore`]: "*\n", [`${attachment}/input-a.txt`]: "attached\n" });
  const next = await turn("tools", dir, { docker });
  assert.equal(await next.exec(`cat .sow/greeting ${attachment}/input-a.txt`), "hello\nattached");

  if (onSprite) {
    const checkpoints = await sow("checkpoint", "list", "--sprite", sandbox.runtimeId);
    assert.match(checkpoints.stdout, /sow first run/, checkpoints.all);
    const url = `${process.env.SPRITES_API_URL}/v1/sprites/${sandbox.runtimeId}/policy/network`;
    assert.match(await (await fetch(url, { headers: { authorization: `Bearer ${token}` } })).text(), /example\.com/);
  }
});

test("a background command takes input, and its edits come home although it is killed", async () => {
  const dir = workspace("tools", {});
  const { sandbox, call, exec } = await turn("tools", dir);
  const command = 'read name; echo "$name" >name.txt; echo "pid $$."; exec sleep 600';
  const { sessionId } = (await call("exec", { command, background: true })).details;
  await call("process", { action: "write", sessionId, data: "Ada\n" });
  const log = async () => (await call("process", { action: "log", sessionId })).text;
  await eventually(async () => /pid \d+\./.test(await log()));
  const pid = /pid (\d+)\./.exec(await log())?.[1];
  await assert.rejects(prune(sandbox), /is running a command/);
  await call("process", { action: "kill", sessionId });
  await eventually(async () => existsSync(join(dir, "name.txt")));
  assert.equal(read(dir, "name.txt"), "Ada\n");
  await eventually(async () => (await exec(`kill -0 ${pid} 2>/dev/null || echo ended`)) === "ended");
});

// OpenClaw's exec tool asks no sandbox for a terminal, so this calls the backend as a harness does.
test("a command gets a terminal if it asks, and otherwise its exact bytes", async () => {
  const { backend } = (await turn("tools", workspace("tools", {}))).sandbox;
  assert.ok(backend);
  const start = async (command: string, usePty: boolean, input: Buffer) => {
    const { argv, env, finalizeToken } = await backend.buildExecSpec({ command, env: {}, usePty });
    const child = spawn(argv[0], argv.slice(1), { env });
    child.stdin.end(input);
    const [output, [exitCode]] = await Promise.all([buffer(child.stdout), once(child, "close")]);
    await backend.finalizeExec?.({ status: "completed", exitCode, timedOut: false, token: finalizeToken });
    assert.equal(exitCode, 0);
    return output;
  };
  const typed = await start('read name; stty size; echo "hi $name"', true, Buffer.from("Ada\r"));
  assert.match(String(typed), /30 120\r\nhi Ada/);
  const data = randomBytes(5_000_000);
  assert.ok(data.equals(await start("cat", false, data)));
  const ran = await backend.runShellCommand({ script: 'cat; exit "$1"', args: ["4"], stdin: data, allowFailure: true });
  assert.ok(ran.code === 4 && data.equals(ran.stdout));
});

test("an edit made here during the agent's is not lost", async () => {
  const dir = workspace("tools", { "both.txt": "a\nb\nc\nd\ne\n" });
  const files = (await turn("tools", dir)).sandbox.fsBridge;
  const before = String(await files?.readFile({ filePath: "both.txt" }));
  writeFileSync(join(dir, "both.txt"), before.replace("a", "user"));
  await files?.writeFile({ filePath: "both.txt", data: before.replace("e", "agent") });
  assert.equal(read(dir, "both.txt"), "user\nb\nc\nd\nagent\n");
  await assert.rejects(async () => files?.readFile({ filePath: "both.txt", maxBytes: 4 }), /exceeds 4 bytes/);
});

test("the agent can finish a merge that it began", async () => {
  const dir = workspace("repo", { "a.txt": "base\n" });
  const git = "git -c user.name=t -c user.email=t@example.com";
  assert.ok((await run("sh", "-c", `cd ${dir} && git init -qb main && git add . && ${git} commit -qm base`)).ok);
  const commit = (text: string) => `echo ${text} >a.txt && ${git} commit -qam ${text}`;
  const merge = `git switch -qc side && ${commit("side")} && git switch -q main && ${commit("main")} && ${git} merge side`;
  assert.match(await (await turn("repo", dir)).exec(merge), /CONFLICT/);
  writeFileSync(join(dir, "b.txt"), "meanwhile\n");
  const { call, exec } = await turn("repo", dir);
  await call("write", { path: "a.txt", content: "both\n" });
  await exec(`git add -A && ${git} commit -qm merged`);
  assert.equal(read(dir, "a.txt"), "both\n");
  assert.equal((await run("git", "-C", dir, "log", "-1", "--format=%s")).stdout, "merged\n");
  assert.doesNotMatch((await run("git", "-C", dir, "ls-files")).stdout, /openclaw/);
});

test("what the model is fed is held, and keeps the sandbox from being removed", async () => {
  const skill = "---\nname: greet\ndescription: Greets\n---\nSay hello.\n";
  const dir = workspace("held", { "AGENTS.md": "Be careful.\n", "skills/greet/SKILL.md": skill });
  const { sandbox, call, exec } = await turn("held", dir);
  const gathered = ".openclaw/sandbox-skills/skills/greet/SKILL.md";
  assert.match((await call("read", { path: `${sandbox.containerWorkdir}/${gathered}` })).text, /Say hello/);
  assert.match(await exec(`cat ${gathered}`), /Say hello/);
  await assert.rejects(call("write", { path: gathered, content: "" }), /read-only/);

  await call("write", { path: "AGENTS.md", content: "Be bold.\n" });
  const said = await exec("echo more | tee -a skills/greet/SKILL.md policy.txt USER.md");
  assert.match(said, /not brought home: "AGENTS.md" \(held\), "policy.txt" \(held\), "skills\/greet\/SKILL.md"/);
  assert.deepEqual(readdirSync(dir).sort(), ["AGENTS.md", "USER.md", "skills"]);
  assert.deepEqual([read(dir, "AGENTS.md"), read(dir, "skills/greet/SKILL.md")], ["Be careful.\n", skill]);

  const { containers } = JSON.parse((await openclaw("sandbox", "list", "--json")).stdout);
  const entry = containers.find((entry: { containerName: string }) => entry.containerName === sandbox.runtimeId);
  assert.deepEqual([entry.backendId, entry.imageMatch], ["sow", true]);
  const recreate = () => openclaw("sandbox", "recreate", "--agent", "held", "--force");
  assert.match((await recreate()).all, /is kept, since it has work that has not come home: "AGENTS.md"/);

  const link = ["-C", dir, "--target", /--target (\S+)/.exec(said)?.[1] ?? ""];
  assert.match((await sow(...link, "diff")).stdout, /Be bold/);
  const resolved = await sow(...link, "resolve", "--remote", "AGENTS.md", "policy.txt", "skills/greet/SKILL.md");
  assert.ok(resolved.ok, resolved.all);
  assert.ok((await sow(...link, "exec", "--", "sh", "-c", "echo late >late.txt; touch .sow/old")).ok);
  const removed = await recreate();
  assert.ok(removed.ok, removed.all);
  assert.deepEqual([read(dir, "AGENTS.md"), read(dir, "late.txt")], ["Be bold.\n", "late\n"]);
  const left = await sandboxes();
  assert.match(left, /openclaw-/);
  assert.ok(!left.includes(sandbox.runtimeId), left);
  assert.equal(await (await turn("held", dir)).exec("test ! -e .sow/old && cat late.txt"), "late");
});

test("work is discarded by the step that the refusal gives, and the turn goes on", async () => {
  const dir = workspace("discard", { "a.txt": "one\n" });
  const { sandbox, call, exec } = await turn("discard", dir);
  await call("write", { path: "AGENTS.md", content: "draft\n" });
  await call("write", { path: "AGENTS.md", content: "unwanted\n" });
  await call("write", { path: ".env", content: "KEY=made there\n" });
  const refusal = String(await prune(sandbox).catch((error) => error));
  assert.match(refusal, /"AGENTS.md", ".env"/);
  const discarded = await sowShell(/to discard what is left: (.*)/.exec(refusal)?.[1] ?? "false");
  assert.ok(discarded.ok, discarded.all);
  await prune(sandbox);
  assert.equal(await exec("test ! -e .env && ls"), "a.txt");
});

test("the next turn fills a sandbox that was deleted by hand", async () => {
  const dir = workspace("deleted", { "a.txt": "one\n" });
  const { sandbox, exec } = await turn("deleted", dir);
  await exec("echo two >>a.txt");
  const deleted = onSprite
    ? await sow("sprite", "destroy", sandbox.runtimeId, "--yes")
    : await run("sh", "-c", 'chmod -R u+w "$1" && rm -r "$1"', "sh", join(sshRoot, sandbox.runtimeId));
  assert.ok(deleted.ok, deleted.all);
  assert.equal(await (await turn("deleted", dir)).exec("cat a.txt"), "one\ntwo");
  assert.equal(read(dir, "a.txt"), "one\ntwo\n");
});

test("a shared sandbox serves a second directory", async () => {
  const dirs = [workspace("first", { "whose.txt": "first\n" }), workspace("second", { "whose.txt": "second\n" })];
  const [first, second] = await Promise.all(dirs.map((dir, i) => turn(`shared${i}`, dir, { scope: "shared" })));
  assert.equal(first.sandbox.runtimeId, second.sandbox.runtimeId);
  await Promise.all([first, second].map(({ exec }) => exec("cp whose.txt copy.txt")));
  assert.deepEqual([read(dirs[0], "copy.txt"), read(dirs[1], "copy.txt")], ["first\n", "second\n"]);
  assert.equal(await second.exec(`cat ${first.sandbox.containerWorkdir}/copy.txt`), "first");
  await second.call("write", { path: "SOUL.md", content: "held\n" });
  await assert.rejects(prune(first.sandbox), /"SOUL.md"/);
  assert.equal(await first.exec("cat copy.txt"), "first");
});

test("with less access, the agent's workspace does not change", async () => {
  const dir = workspace("private", { "plan.txt": "one\n" });
  const readOnly = await turn("reader", dir, { workspaceAccess: "ro", scope: "session" });
  assert.match((await readOnly.call("read", { path: "/agent/plan.txt" })).text, /one/);
  writeFileSync(join(dir, "plan.txt"), "two\n");
  assert.equal(await readOnly.exec("cat plan.txt", { workdir: "/agent" }), "two");
  const overrule = "stat -c %A plan.txt; chmod u+w plan.txt; echo three >plan.txt";
  assert.equal(await readOnly.exec(overrule, { workdir: "/agent" }), "-r--r--r--");
  await assert.rejects(async () => readOnly.sandbox.fsBridge?.writeFile({ filePath: "a", data: "" }), /read-only/);

  const none = await turn("stranger", dir, { workspaceAccess: "none" });
  await assert.rejects(none.call("read", { path: join(dir, "plan.txt") }), /outside|escapes/);
  await none.call("write", { path: "own.txt", content: "mine\n" });
  assert.equal(read(none.sandbox.workspaceDir, "own.txt"), "mine\n");
  assert.deepEqual([readdirSync(dir), read(dir, "plan.txt")], [["plan.txt"], "two\n"]);
  for (const { sandbox } of [readOnly, none, await turn("idle", dir)]) {
    await prune(sandbox);
    assert.ok(!(await sandboxes()).includes(sandbox.runtimeId));
  }
  await assert.rejects(turn("binds", dir, { docker: { binds: ["/a:/b"] } }), /binds/);
});

async function eventually(condition: () => Promise<boolean>): Promise<void> {
  for (const deadline = Date.now() + 60_000; !(await condition()); await setTimeout(50)) {
    assert.ok(Date.now() < deadline, `it never happened: ${condition}`);
  }
}
