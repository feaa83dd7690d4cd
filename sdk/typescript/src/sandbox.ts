import { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { usage } from "./errors.js";
import type { Handler, Handles } from "./handles.js";
import { bytesOf, type Input, Reader, type Sink, writerOf } from "./streams.js";

type Eventually<T> = T | PromiseLike<T>;

/** A script that runs in a sandbox. A ChildProcess of Node's will do too. */
export interface Process<T> {
  stdin: Sink<T>;
  stdout: Input;
  stderr?: Input;
  /** Returns the exit code, once the script has ended. */
  wait(): Eventually<number>;
  kill?(): unknown;
}

/** What sow needs of Node's ChildProcess, for the type checker. */
interface NodeProcess {
  stdin: Sink<Uint8Array>;
  stdout: Input;
  exitCode: number | null;
  signalCode: string | null;
}

/** An exit code and the standard output, with which standard error may be mixed. */
export type RunResult =
  readonly [exitCode: number, stdout: string | Uint8Array] | { exitCode: number; stdout: string | Uint8Array };

interface Named {
  /** Tells this sandbox from others. Without one, sow keeps a random one in the sandbox. */
  id?: string | undefined;
}

/**
 * A sandbox that takes separate calls. They come concurrently. One that throws is made again after a pause,
 * unless it throws a SowError that is not retryable. The signal says that sow no longer waits.
 */
export interface RunSandbox extends Named {
  /** Runs a script with a POSIX shell. An exit code other than 0 is no error. */
  run(script: string, signal: AbortSignal): Eventually<RunResult>;
  /** Writes a file at an absolute path. */
  put?(path: string, data: Uint8Array, signal: AbortSignal): unknown;
  /** Reads the file at an absolute path. */
  get?(path: string, signal: AbortSignal): Eventually<Uint8Array>;
  /** How many calls may be under way at once. The default is 8. */
  maxCalls?: number | undefined;
}

/** A sandbox that starts a script with a POSIX shell, and streams bytes to and from it. */
export interface SpawnSandbox extends Named {
  spawn(script: string): Eventually<Process<Uint8Array> | NodeProcess>;
  text?: false | undefined;
}

/** A sandbox that starts a script with a POSIX shell, and whose streams carry only text. */
export interface TextSandbox extends Named {
  spawn(script: string): Eventually<Process<string> | NodeProcess>;
  text: true;
}

/** A sandbox of your own, through which sow reaches the remote. */
export type Sandbox = RunSandbox | SpawnSandbox | TextSandbox;

/** Registers a sandbox, and returns the param that describes it. */
export function offer(sandbox: Sandbox, handles: Handles): object {
  const box: Partial<RunSandbox & Pick<SpawnSandbox | TextSandbox, "spawn" | "text">> = sandbox;
  const methods: Handler["methods"] = {
    run: async ({ script }, signal) => ranToWire(await box.run?.(script, signal)),
    put: async ({ path, data }, signal) => void (await box.put?.(path, Buffer.from(data, "base64"), signal)),
    get: async ({ path }, signal) => bytesOf((await box.get?.(path, signal)) as Uint8Array).toString("base64"),
    spawn: async ({ script }, signal) => {
      const started = processOf(await box.spawn?.(script));
      if (signal.aborted) {
        await Promise.allSettled([writerOf(started.stdin).end(), started.kill?.()]);
        return null;
      }
      const handle: number = handles.add(processHandler(started, box.text === true, () => handles.release([handle])));
      return handle;
    },
  };
  const has = Object.keys(methods).map((name) => [name, typeof box[name as keyof typeof box] === "function"]);
  const { id, text, maxCalls } = box;
  return { ...Object.fromEntries(has), handle: handles.add({ methods }), id: id?.toString(), text, maxCalls };
}

function ranToWire(ran: RunResult | undefined): { exit: number; output: string } {
  const [exit, output] = Array.isArray(ran) ? ran : ran && "exitCode" in ran ? [ran.exitCode, ran.stdout] : [];
  if (!Number.isInteger(exit) || output === undefined) {
    throw usage("run must return [exitCode, stdout] or { exitCode, stdout }", "correct the sandbox");
  }
  return { exit, output: bytesOf(output).toString() };
}

function processOf(started: object | undefined): Process<string | Uint8Array> {
  if (!(started && "stdin" in started && started.stdin && "stdout" in started && started.stdout)) {
    throw usage("spawn must return a process with stdin and stdout", "correct the sandbox");
  }
  if (!(started instanceof ChildProcess)) {
    return started as Process<string | Uint8Array>;
  }
  const exited = once(started, "exit") as Promise<[number, null] | [null, NodeJS.Signals]>;
  exited.catch(() => {});
  const wait = async () => {
    const [code, signal] = await exited;
    return signal === null ? code : 128 + constants.signals[signal];
  };
  // Node throws away the output of a process that ends before anything reads it.
  for (const stream of [started.stdout, started.stderr]) {
    stream?.on("readable", () => {});
  }
  return {
    stdin: started.stdin,
    stdout: started.stdout,
    stderr: started.stderr ?? "",
    wait,
    kill: () => started.kill(),
  };
}

function processHandler(started: Process<string | Uint8Array>, text: boolean, forget: () => void): Handler {
  const stdin = writerOf(started.stdin);
  const stdout = new Reader(started.stdout);
  const stderr = new Reader(started.stderr ?? "");
  let inputEnded: Promise<unknown> | undefined;
  let exit: number | undefined;
  const endInput = async () => {
    inputEnded ??= Promise.resolve(stdin.end());
    await inputEnded;
  };
  const kill = async () => exit === undefined && started.kill?.();
  const methods: Handler["methods"] = {
    read: () => stdout.read(),
    read_stderr: () => stderr.read(),
    write: async ({ data }) => {
      const bytes = Buffer.from(data, "base64");
      await stdin.write(text ? bytes.toString() : bytes);
    },
    close_stdin: endInput,
    wait: async () => {
      exit = await started.wait();
      return exit;
    },
    kill: forget,
  };
  const release = () => {
    void Promise.allSettled([endInput(), kill()]);
    stdout.release();
    stderr.release();
  };
  return { methods, release };
}
