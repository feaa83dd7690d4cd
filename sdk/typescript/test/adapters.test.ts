// Each adapter with its provider's own SDK, whose service is a stand-in on loopback that runs commands on this machine.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { Daytona } from "@daytona/sdk";
import { Manifest, type SandboxSession } from "@openai/agents-core/sandbox";
import { UnixLocalSandboxClient } from "@openai/agents-core/sandbox/local";
import type { RunSandbox } from "@sow/sow";
import * as adapters from "@sow/sow/adapters";
import { Sandbox as VercelSandbox } from "@vercel/sandbox";
import { Sandbox as E2BSandbox } from "e2b";
import { ContainerProcess, type Sandbox as ModalSandbox } from "modal";
import { finish, scenario, shell, wholeJob } from "./rig.js";

Object.assign(process.env, { VERCEL_TELEMETRY_DISABLED: "1", OPENAI_AGENTS_DISABLE_TRACING: "1" });

type Routes = Record<string, (request: Request) => Response | Promise<Response>>;

/** Serves routes, each named by its method and path. */
async function serve(routes: Routes): Promise<{ url: string } & Disposable> {
  const server = createServer(async (incoming, outgoing) => {
    const { method } = incoming;
    const url = new URL(incoming.url ?? "", "http://127.0.0.1");
    const headers = incoming.headers as Record<string, string>;
    const request = new Request(url, { method, headers, body: method === "GET" ? null : await buffer(incoming) });
    const response = (await routes[`${method} ${url.pathname}`]?.(request)) ?? new Response(url.href, { status: 404 });
    outgoing.writeHead(response.status, [...response.headers].flat()).end(Buffer.from(await response.arrayBuffer()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, [Symbol.dispose]: () => server.close().closeAllConnections() };
}

function run(program: string, args: string[], input?: Uint8Array) {
  return finish(spawn(program, args, { env: { ...process.env, HOME: resolve("box") } }), input);
}

function typed(type: string, body: string | Uint8Array): Response {
  return new Response(Buffer.from(body), { headers: { "content-type": type } });
}

async function save(path: unknown, content: unknown): Promise<void> {
  writeFileSync(String(path), Buffer.from(await (content as Blob).arrayBuffer()));
}

/** Tries each call by itself first, since a job goes on without a put or a get that fails. */
async function callsAndWholeJob(sandbox: RunSandbox): Promise<void> {
  const { signal } = new AbortController();
  const [path, data] = [resolve("file"), Buffer.from("unused \xff\0", "latin1").subarray(7)];
  await sandbox.put?.(path, data, signal);
  assert.deepEqual([...readFileSync(path)], [255, 0]);
  assert.deepEqual([...((await sandbox.get?.(path, signal)) ?? [])], [255, 0]);
  assert.deepEqual(await sandbox.run("echo 'a b'; exit 3", signal), [3, "a b\n"]);
  await wholeJob({ sandbox, path: "~/work" });
}

scenario("E2B", async () => {
  // The Connect protocol puts a flag byte and a length before each message.
  const frame = (flag: number, message: object) => {
    const bytes = Buffer.from(`.....${JSON.stringify(message)}`);
    bytes.writeUInt32BE(bytes.length - 5, bytes.writeUInt8(flag));
    return bytes;
  };
  const pathOf = (request: Request) => new URL(request.url).searchParams.get("path") ?? "";
  using service = await serve({
    async "POST /process.Process/Start"(request) {
      const { cmd, args } = JSON.parse(Buffer.from(await request.arrayBuffer()).toString("utf8", 5)).process;
      const { exitCode, stdout } = await run(cmd, args);
      const events = [{ start: { pid: 1 } }, { data: { stdout: stdout.toString("base64") } }, { end: { exitCode } }];
      const frames = [...events.map((event) => frame(0, { event })), frame(2, {})];
      return typed("application/connect+json", Buffer.concat(frames));
    },
    async "POST /files"(request) {
      await save(pathOf(request), (await request.formData()).get("file"));
      return Response.json([{ path: pathOf(request), name: "", type: "file" }]);
    },
    "GET /files": (request) => typed("application/octet-stream", readFileSync(pathOf(request))),
  });
  const addresses = { apiUrl: service.url, sandboxUrl: service.url, httpVersion: "1.1" } as const;
  const box = new E2BSandbox({ ...addresses, sandboxId: "i1", envdVersion: "0.5.0" });
  await callsAndWholeJob(adapters.e2b(box));
});

scenario("Daytona", async () => {
  using service = await serve({
    "GET /sandbox/d1": (): Response => Response.json({ id: "d1", state: "started", toolboxProxyUrl: service.url }),
    async "POST /d1/process/execute"(request) {
      const { exitCode, stdout, stderr } = await run("bash", ["-c", (await request.json()).command]);
      return Response.json({ exitCode, result: `${stdout}${stderr}` });
    },
    async "POST /d1/files/bulk-upload"(request) {
      const form = await request.formData();
      await save(form.get("files[0].path"), form.get("files[0].file"));
      return new Response();
    },
    async "POST /d1/files/bulk-download"(request) {
      const [path] = (await request.json()).paths;
      const form = new FormData();
      form.append("file", new Blob([readFileSync(path)]), path);
      return new Response(form);
    },
  });
  const settings = { apiKey: "test", target: "test", otelEnabled: false, useDeprecatedPolling: true };
  const box = await new Daytona({ ...settings, apiUrl: service.url }).get("d1");
  await callsAndWholeJob(adapters.daytona(box));
});

scenario("Vercel", async () => {
  const common = { status: "running", createdAt: 0, updatedAt: 0, cwd: "/" };
  const session = { ...common, id: "s1", memory: 1, vcpus: 1, region: "test", timeout: 1, requestedAt: 0 };
  const sandbox = { ...common, name: "v1", persistent: false, currentSessionId: "s1" };
  using service = await serve({
    "GET /api/v2/sandboxes/v1": () => Response.json({ sandbox, session, routes: [] }),
    async "POST /api/v2/sandboxes/sessions/s1/cmd"(request) {
      const { command: name, args } = await request.json();
      const command = { id: "c1", name, args, cwd: "/", sessionId: "s1", startedAt: 0, exitCode: null };
      const { exitCode, stdout } = await run(name, args);
      const lines = [{ command }, { stream: "stdout", data: `${stdout}` }, { command: { ...command, exitCode } }];
      return typed("application/x-ndjson", lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
    },
    async "POST /api/v2/sandboxes/sessions/s1/fs/write"(request) {
      await run("tar", ["-xzC", request.headers.get("x-cwd") ?? ""], Buffer.from(await request.arrayBuffer()));
      return Response.json({});
    },
    "POST /api/v2/sandboxes/sessions/s1/fs/read": async (request) =>
      typed("application/octet-stream", readFileSync((await request.json()).path)),
  });
  // This SDK has no setting for its address, so its fetch sends every request to the stand-in.
  const toLoopback: typeof fetch = (url, { method, headers, body } = {}) =>
    fetch(service.url + new URL(String(url)).pathname, { method, headers, body });
  const box = await VercelSandbox.get({ name: "v1", token: "test", teamId: "t", projectId: "p", fetch: toLoopback });
  await callsAndWholeJob(adapters.vercel(box));
});

scenario("Modal", async () => {
  // Modal's service is gRPC, so the stand-in is the client object below the SDK's process.
  const exec = async (command: string[], params: { mode: "binary" }) => {
    const child = shell(command[2] ?? "");
    const exited = once(child, "exit");
    const outputs = [child.stdout, child.stderr].map((stream) => stream.on("readable", () => {}));
    child.stdin.on("error", () => {});
    const router = {
      execStdioRead: (_task: string, _id: string, fd: number) => outputs[fd - 1]?.map((data) => ({ data })),
      execStdinWrite: (_task: string, _id: string, _offset: number, data: Uint8Array, eof: boolean) =>
        new Promise((done) => (eof ? done(child.stdin.end()) : child.stdin.write(data, done))),
      execWait: async () => ({ code: (await exited)[0] }),
    };
    return new ContainerProcess("task", "id", router as never, params);
  };
  await wholeJob({ sandbox: adapters.modal({ sandboxId: "sb-1", exec } as ModalSandbox), path: "~/work" });
});

scenario("the OpenAI Agents SDK's local backend", async () => {
  const session = await new UnixLocalSandboxClient().create(new Manifest());
  try {
    const sandbox = adapters.openaiAgents(session satisfies SandboxSession);
    const slow = sandbox.run("echo 'a'; sleep 3; echo b; exit 4", new AbortController().signal);
    await wholeJob({ sandbox, path: "~/project" });
    assert.deepEqual(await slow, [4, "a\nb\n"]);
  } finally {
    await session.close();
  }
});
