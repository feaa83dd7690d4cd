// An OpenClaw with the plugin installed, in a new home. sdk/openclaw/check provides what the environment names.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const onSprite = process.env.SOW_TEST_REMOTE === "sprite";
const home = mkdtempSync(join(tmpdir(), "sow-openclaw-"));
/** The ssh server's account makes it. */
export const sshRoot = `${home}-remote`;
after(() => {
  for (const dir of [home, sshRoot]) {
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  }
});

// OpenClaw reads these as it is imported.
for (const name of Object.keys(process.env).filter((name) => /^(OPENCLAW_|XDG_|SOW_STATE_DIR)/.test(name))) {
  delete process.env[name];
}
Object.assign(process.env, { HOME: home, DO_NOT_TRACK: "1", OPENCLAW_NO_AUTO_UPDATE: "1" });
Object.assign(process.env, { npm_config_offline: "true", npm_config_update_notifier: "false" });

/** Runs a program, and returns all that it printed. */
export async function run(program: string, ...args: string[]): Promise<{ ok: boolean; stdout: string; all: string }> {
  const ran = await promisify(execFile)(program, args, { cwd: home }).catch((error) => error);
  return { ok: !(ran instanceof Error), stdout: ran.stdout, all: ran.stdout + ran.stderr };
}

const installed = fileURLToPath(new URL("node_modules/openclaw", import.meta.url));
export const openclaw = (...args: string[]) => run(process.execPath, join(installed, "openclaw.mjs"), ...args);

const configFile = join(home, ".openclaw/openclaw.json");
mkdirSync(dirname(configFile));
const off = { enabled: false };
writeFileSync(
  configFile,
  JSON.stringify({ update: { checkOnStart: false }, telemetry: off, models: { catalogRefresh: off } }),
);
const install = await openclaw("plugins", "install", `${process.env.PLUGIN}`, "--force", "--accept-capabilities");
assert.ok(install.ok, install.all);

const config = JSON.parse(readFileSync(configFile, "utf8"));
const sprite = {
  token: { source: "env", provider: "default", id: "TEST_TOKEN" },
  sprite: { checkpoint: true, network: { allow: ["example.com"] } },
};
const ssh = { target: `host:${sshRoot}`, rsh: process.env.SOW_TEST_RSH };
config.plugins.entries.sow.config = { ...(onSprite ? sprite : ssh), hold: ["/policy.txt", "!/USER.md"] };
config.agents = { defaults: { skipBootstrap: true, sandbox: { mode: "all", backend: "sow" } } };
writeFileSync(configFile, JSON.stringify(config));

// Only the plugin's settings lead to the token.
export const token = process.env.SPRITES_TOKEN;
process.env.TEST_TOKEN = token;
delete process.env.SPRITES_TOKEN;

const sowProgram = join(home, `.openclaw/extensions/sow/node_modules/@sow/sow-linux-${process.arch}/bin/sow`);
export const sow = (...args: string[]) => run("env", `SPRITES_TOKEN=${token}`, sowProgram, ...args);
/** Runs a command line that the plugin has advised. */
export const sowShell = (line: string) =>
  run("env", `SPRITES_TOKEN=${token}`, `PATH=${dirname(sowProgram)}:${process.env.PATH}`, "sh", "-c", line);

const { loadOpenClawPlugins } = await import(join(installed, "dist/plugins/loader.js"));
loadOpenClawPlugins({ config, onlyPluginIds: ["sow"], throwOnLoadError: true });
const { resolveSandboxContext } = await import("openclaw/plugin-sdk/agent-harness-runtime");
const { createOpenClawCodingTools } = await import("openclaw/plugin-sdk/agent-harness");

/** Removes a sandbox from within the Gateway, as its pruning does. */
export async function prune({ runtimeId, backend }: { runtimeId: string; backend?: { configLabel?: string } }) {
  const { getSandboxBackendManager } = await import(join(installed, "dist/plugin-sdk/sandbox.js"));
  await getSandboxBackendManager("sow").removeRuntime({
    entry: { containerName: runtimeId, image: backend?.configLabel },
  });
}

/** Makes a directory of files in the home. */
export function workspace(name: string, files: Record<string, string>): string {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(home, name, path)), { recursive: true });
    writeFileSync(join(home, name, path), content);
  }
  return join(home, name);
}

/** Starts an agent's turn as OpenClaw does, and returns a way to call the tools that its model would get. */
export async function turn(agent: string, workspaceDir: string, settings: object = {}) {
  const sandboxConfig = { ...config.agents.defaults.sandbox, scope: "agent", workspaceAccess: "rw", ...settings };
  const defaults = { ...config.agents.defaults, sandbox: sandboxConfig };
  const params = { config: { ...config, agents: { defaults } }, sessionKey: `agent:${agent}:test`, workspaceDir };
  const sandbox = await resolveSandboxContext(params);
  assert.ok(sandbox);
  const tools = createOpenClawCodingTools({ ...params, sandbox });
  const call = async (name: string, args: object) => {
    const tool = tools.find((tool) => tool.name === name);
    assert.ok(tool, `there is no ${name} tool`);
    const { content, details } = await tool.execute(crypto.randomUUID(), args);
    const text = content.map((part) => (part.type === "text" ? part.text : "")).join("");
    return { text, details: details as { exitCode?: number; sessionId?: string; status?: string } };
  };
  const exec = async (command: string, args: object = {}) =>
    (await call("exec", { command, yieldMs: 120_000, ...args })).text.trim();
  return { sandbox, call, exec };
}
