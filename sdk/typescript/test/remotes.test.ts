import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import * as sow from "@sow/sow";
import { remotes, scenario, wholeJob } from "./rig.js";

scenario("the package brings the program, and needs no Go", async () => {
  assert.ok(spawnSync("go", ["version"]).error);
  assert.match(sow.binary(), /node_modules\/@sow\/sow-linux-/);
  const command = fileURLToPath(new URL("../node_modules/.bin/sow", import.meta.url));
  assert.match(execFileSync(command, ["version"]).toString(), /^sow /);
  assert.equal(spawnSync(command, ["no-such-command"]).status, 2);
});

for (const [kind, remote] of Object.entries(remotes)) {
  scenario(`a whole job over ${kind}`, () => wholeJob(remote()));
}

scenario("with no local directory, the remote keeps its files", async () => {
  const options = remotes.ssh();
  for (const expected of ["x\n", "x\nx\n"]) {
    await using link = await sow.open(options);
    await link.seed();
    assert.equal((await link.exec(["sh", "-c", "echo x >>log; ls"])).stdout, "log\n");
    assert.equal(await link.readText("log"), expected);
  }
});

scenario("a sandbox that refuses is named, and is the cause", async () => {
  const cause = new sow.SowError({ code: "gone", message: "the sandbox was deleted" });
  await assert.rejects(sow.open("project", { sandbox: { run: () => Promise.reject(cause) }, path: "/work" }), {
    code: "sandbox_failed",
    message: /was deleted/,
    retryable: false,
    cause,
  });
});
