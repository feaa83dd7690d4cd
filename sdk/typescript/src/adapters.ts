/**
 * Each function turns a provider's sandbox object into one for `open`. None imports the provider's SDK:
 * the interfaces name the little that is used of it.
 */

import type { Process, RunSandbox, SpawnSandbox } from "./sandbox.js";

interface E2BSandbox {
  sandboxId: string;
  commands: { run(script: string): Promise<{ exitCode: number; stdout: string }> };
  files: {
    write(path: string, data: ArrayBuffer): Promise<unknown>;
    read(path: string, options: { format: "bytes" }): Promise<Uint8Array>;
  };
}

/** Adapts a `Sandbox` of the package e2b. It uses calls, since that SDK keeps all that a running command prints. */
export function e2b(box: E2BSandbox): RunSandbox {
  return {
    id: box.sandboxId,
    run: (script) =>
      box.commands.run(script).catch((error: { exitCode?: number; stdout: string }) => {
        // The SDK throws for an exit code other than 0.
        return error.exitCode === undefined ? Promise.reject(error) : [error.exitCode, error.stdout];
      }),
    put: (path, data) => box.files.write(path, new Uint8Array(data).buffer),
    get: (path) => box.files.read(path, { format: "bytes" }),
  };
}

interface DaytonaSandbox {
  id: string;
  process: { executeCommand(command: string): Promise<{ exitCode: number; result: string }> };
  fs: {
    uploadFile(data: Uint8Array, path: string): Promise<unknown>;
    downloadFile(path: string): Promise<Uint8Array>;
  };
}

/** Adapts a `Sandbox` of the package `@daytona/sdk`. */
export function daytona(box: DaytonaSandbox): RunSandbox {
  return {
    id: box.id,
    async run(script) {
      const { exitCode, result } = await box.process.executeCommand(inSh(script));
      return [exitCode, result];
    },
    put: (path, data) => box.fs.uploadFile(Buffer.from(data), path),
    get: (path) => box.fs.downloadFile(path),
  };
}

interface ModalSandbox {
  sandboxId: string;
  exec(command: string[], params: { mode: "binary" }): Promise<Process<Uint8Array>>;
}

/** Adapts a `Sandbox` of the package modal, whose streams carry bytes. */
export function modal(box: ModalSandbox): SpawnSandbox {
  return { id: box.sandboxId, spawn: (script) => box.exec(["sh", "-c", script], { mode: "binary" }) };
}

interface VercelSandbox {
  name: string;
  runCommand(command: string, args: string[]): Promise<{ exitCode: number; stdout(): Promise<string> }>;
  writeFiles(files: { path: string; content: Uint8Array }[]): Promise<unknown>;
  readFileToBuffer(file: { path: string }): Promise<Uint8Array | null>;
}

/** Adapts a `Sandbox` of the package `@vercel/sandbox`. */
export function vercel(box: VercelSandbox): RunSandbox {
  return {
    id: box.name,
    async run(script) {
      const command = await box.runCommand("sh", ["-c", script]);
      return [command.exitCode, await command.stdout()];
    },
    put: (path, content) => box.writeFiles([{ path, content }]),
    get: async (path) => (await box.readFileToBuffer({ path })) ?? Promise.reject(new Error(`there is no ${path}`)),
  };
}

interface AgentsSession {
  execCommand?(args: { cmd: string; login: boolean; yieldTimeMs: number }): Promise<string>;
  writeStdin?(args: { sessionId: number; yieldTimeMs: number }): Promise<string>;
}

/**
 * Adapts a sandbox session of the OpenAI Agents SDK. It uses the calls that are made for a model: only some sessions
 * have `exec`, and their file calls stay inside the session's workspace.
 */
export function openaiAgents(session: AgentsSession): RunSandbox {
  // The SDK's timer for this keeps the program alive, so it is short, and a longer command is polled.
  const yieldTimeMs = 2000;
  const form = /^Process (?:exited with code (-?\d+)|running with session ID (\d+))$.*?^Output:\n(.*)/ms;
  return {
    async run(script) {
      let report = await session.execCommand?.({ cmd: inSh(script), login: false, yieldTimeMs });
      let output = "";
      for (let match = report?.match(form); match; match = report?.match(form)) {
        const [, exitCode, sessionId, more] = match;
        output += more;
        if (exitCode !== undefined) {
          return [Number(exitCode), output];
        }
        report = await session.writeStdin?.({ sessionId: Number(sessionId), yieldTimeMs });
      }
      throw new Error(`the session did not finish the command: ${report?.slice(0, 200)}`);
    },
  };
}

/** Returns a command line that runs a script with sh, whatever shell reads it. */
function inSh(script: string): string {
  return `sh -c '${script.replaceAll("'", "'\\''")}'`;
}
