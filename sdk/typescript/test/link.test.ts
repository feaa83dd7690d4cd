import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createReadStream, createWriteStream, existsSync, readFileSync, writeFileSync } from "node:fs";
import { PassThrough } from "node:stream";
import * as sow from "@sow/sow";
import { eventually, finish, onLink, processes, remotes, scenario } from "./rig.js";

onLink("a conflict is data, and blocks no command", async (link) => {
  await link.write("notes.txt", "theirs\n");
  writeFileSync("project/notes.txt", "mine\n");
  writeFileSync("project/other.txt", "sent\n");
  const ran = await link.exec(["cat", "notes.txt", "other.txt"], { pull: true });
  assert.deepEqual([ran.exit, ran.stdout, ran.stderr, ran.pull.pending], [0, "theirs\nsent\n", "", true]);
  assert.deepEqual(
    ran.pull.problems.map(({ path, cause }) => [path, cause]),
    [["notes.txt", "conflict"]],
  );
  await link.resolve("remote", ["notes.txt"]);
  assert.equal(readFileSync("project/notes.txt", "utf8"), "theirs\n");
});

onLink("long output keeps its start and its end", async (link) => {
  const ran = await link.exec(["seq", "500000"], { stdout: createWriteStream("whole") });
  assert.match(ran.stdout, /^1\n2\n.*\n499999\n500000\n$/s);
  assert.equal(ran.stdout.length + (ran.stdoutCut?.omitted ?? 0), readFileSync("whole").length);
  assert.equal(ran.stderrCut, undefined);
});

onLink("options reach the command, and wrong ones are refused", async (link) => {
  const env = { camelCase: "a b", stdin: "$x" };
  assert.equal((await link.exec(["sh", "-c", 'echo "$camelCase" "$stdin"'], { env })).stdout, "a b $x\n");
  assert.ok((await link.exec(["sleep", "60"], { timeoutMs: 100 })).timedOut);
  // @ts-expect-error The unit belongs in the name.
  await assert.rejects(link.exec(["true"], { timeout: 5 }), { code: "usage", next: /timeoutMs/ });
  // @ts-expect-error A misspelt dry run must not pull.
  await assert.rejects(link.pull({ dryrun: true }), { code: "usage", exit: 2 });
});

onLink("input and output stream in turn", async (link) => {
  const stdin = new PassThrough();
  stdin.write("first\n");
  const ran = await link.exec(["cat"], { stdin, stdout: () => stdin.writableEnded || stdin.end("second\n") });
  assert.equal(ran.stdout, "first\nsecond\n");
});

onLink("a terminal has its size, and follows it", async (link) => {
  const terminal = new sow.Terminal(10, 20);
  const script = 'stty size; until [ "$(stty size)" = "30 40" ]; do sleep 0.02; done; echo resized';
  const ran = await link.exec(["sh", "-c", script], { terminal, stdout: () => terminal.resize(30, 40) });
  assert.equal(ran.stdout, "10 20\r\nresized\r\n");
});

onLink("a stream that fails ends only its call", async (link) => {
  const cause = new Error("no room");
  await assert.rejects(link.exec(["yes"], { stdout: () => Promise.reject(cause) }), { code: "callback_failed", cause });
  await assert.rejects(link.write("notes.txt", createReadStream("missing")), { message: /ENOENT/ });
  await assert.rejects(link.readTo("notes.txt", createWriteStream("missing/file")), { code: "callback_failed" });
  assert.equal(await link.readText("notes.txt"), "one\n");
});

onLink("a signal ends a command, and close ends the rest", async (link) => {
  const controller = new AbortController();
  const reason = new Error("enough");
  const args = ["sh", "-c", "echo; exec sleep 600"];
  await assert.rejects(link.exec(args, { signal: controller.signal, stdout: () => controller.abort(reason) }), reason);
  await eventually(() => ![...processes().values()].includes("sleep 600"));

  await assert.rejects(link.exec(args, { stdout: () => void link.close() }), { code: "link_closed" });
  await assert.rejects(link.status(), { code: "link_closed" });
});

onLink("a refused pull keeps the command's outcome", async (link) => {
  for (let i = 0; i < 300; i++) {
    writeFileSync(`project/${i}.txt`, String(i));
  }
  const error = await link.exec(["sh", "-c", "rm [0-9]*.txt; echo removed"], { pull: true }).catch((thrown) => thrown);
  assert.ok(error instanceof sow.SowError);
  assert.deepEqual([error.code, error.exit, error.ran?.stdout], ["mass_deletion", 4, "removed\n"]);
  assert.ok(existsSync("project/7.txt"));
});

onLink("a watch carries both ways while the link is used", async (link) => {
  for await (const { event } of link.watch()) {
    if (event === "ready") {
      writeFileSync("project/up.txt", "up");
    } else if (event === "pushed") {
      await link.exec(["cp", "up.txt", "down.txt"], { push: false });
    } else if (event === "pulled" && readFileSync("project/down.txt").length > 0) {
      // A watch may first carry a file that is made and not yet written.
      break;
    }
  }
  assert.equal(readFileSync("project/down.txt", "utf8"), "up");
  await assert.rejects(link.watch({ pushOnly: true, pullOnly: true }).next(), { code: "usage" });
});

scenario("progress, and the links of a workspace", async () => {
  const reports: sow.Progress[] = [];
  await using link = await sow.open("project", { ...remotes.ssh(), progress: (report) => reports.push(report) });
  await link.seed();
  assert.ok(reports.some(({ phase, totalFiles }) => phase === "sending" && totalFiles === 1));
  const edited = await sow.editLink("project", { pullInclude: ["out/"] });
  assert.deepEqual(edited.settings.pullInclude, ["out/"]);
  assert.deepEqual(await sow.listLinks("project"), [edited]);
});

scenario("a link that is left open does not keep the program alive", async () => {
  const program = `const { open } = await import("${import.meta.resolve("@sow/sow")}");
    console.log((await (await open("project", { target: "./copy" })).seed()).added);`;
  const { exitCode, stdout } = await finish(spawn(process.execPath, ["--input-type=module", "-e", program]));
  assert.deepEqual([exitCode, stdout.toString()], [0, "1\n"]);
});

scenario("a wrong binary is an error", async () => {
  for (const [SOW_BINARY, code] of [
    ["/no/such/sow", "no_binary"],
    ["false", "server_ended"],
  ]) {
    await assert.rejects(sow.open("project", { target: "./copy", env: { SOW_BINARY } }), { code });
  }
});

scenario("the doctor, an image's agent and an ephemeral Sprite need no link", async () => {
  const found = await sow.doctor("project", { target: "host:ws", rsh: "no-such-program" });
  assert.ok(!found.healthy && found.checks.some(({ status, fix }) => status === "failed" && fix));
  const agent = await sow.installAgent("image");
  assert.equal(readFileSync(agent.path).length, agent.size);

  const ran = await sow.execEphemeral("project", ["sh", "-c", "echo $myName | tee out"], {
    commandEnv: { myName: "x" },
  });
  assert.deepEqual([ran.stdout, ran.sprite.destroyed, readFileSync("project/out", "utf8")], ["x\n", true, "x\n"]);
  const failure = await sow.execEphemeral("project", ["true"], { setup: "exit 1" }).catch((error) => error);
  assert.equal(failure.sprite.destroyed, false);
  await sow.destroySprite(failure.sprite.name, { yes: true });
});
