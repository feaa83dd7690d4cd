import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { binary } from "./binary.js";
import { SowError } from "./errors.js";
import { type Callback, Handles } from "./handles.js";
import type { Failure } from "./types.js";
import { fromWire, toWire } from "./wire.js";

export interface Cancellable {
  /** Stops the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

export interface ServerOptions {
  /** Variables for the local sow process, added to this program's. */
  env?: Readonly<Record<string, string | undefined>> | undefined;
}

interface Message {
  id?: number;
  method?: string;
  params?: Callback & { id: number };
  result?: unknown;
  error?: { data: unknown };
}

/** A running `sow serve`. It keeps this program alive only while a request is under way. */
export class Server {
  readonly handles = new Handles();
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<void>;
  readonly #requests = new Map<number, { resolve(result: unknown): void; reject(error: unknown): void }>();
  readonly #callbacks = new Map<number, AbortController>();
  #lastId = 0;
  #partialLine = "";
  #stderr = "";
  /** Why no more requests are taken. */
  #ended: SowError | undefined;
  /** The last thing that a callback threw, which sow's error may be about. */
  #thrown: Error | undefined;

  constructor({ env }: ServerOptions) {
    const program = env?.SOW_BINARY || binary();
    // In a session of its own, Ctrl-C is this program's to handle, and ssh cannot prompt.
    const child = spawn(program, ["serve"], { env: { ...process.env, ...env }, detached: true });
    this.#child = child;
    child.stdin.on("error", () => {});
    child.stdout.setEncoding("utf8").on("data", (text: string) => this.#receive(text));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(0, 4096);
    });
    this.#exited = new Promise((resolve) => {
      child.on("error", (cause) => {
        const next = "check SOW_BINARY, or install the package again";
        this.#end(new SowError({ code: "no_binary", message: `cannot start ${program}`, next }, { cause }));
        resolve();
      });
      child.on("close", (code, signal) => {
        const message = `sow serve ended (${signal ?? `exit ${code}`}) ${this.#stderr}`.trim();
        this.#end(new SowError({ code: "server_ended", message, next: "open the link again, and repeat the call" }));
        resolve();
      });
    });
  }

  /** Makes a request. With `lasting`, its streams and listeners stay until the server ends. */
  async call<T>(method: string, { signal, ...options }: Cancellable, { lasting = false } = {}): Promise<T> {
    signal?.throwIfAborted();
    if (this.#ended) {
      throw this.#ended;
    }
    const id = ++this.#lastId;
    const handles: number[] = [];
    const cancel = () => this.#send({ method: "cancel", params: { id } });
    try {
      const params = toWire(options, (handler) => {
        const handle = this.handles.add(handler);
        handles.push(handle);
        return handle;
      });
      signal?.addEventListener("abort", cancel);
      return (await new Promise((resolve, reject) => {
        this.#requests.set(id, { resolve, reject });
        this.#holdProgram(true);
        this.#send({ id, method, params });
      })) as T;
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof SowError) {
        // It was made where the answer arrived, which says nothing of the caller.
        Error.captureStackTrace(error);
      }
      throw error;
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.handles.release(lasting ? [] : handles);
      this.#requests.delete(id);
      this.#holdProgram(this.#requests.size > 0 || this.#ended !== undefined);
    }
  }

  /** Ends the server, and waits until it has gone. */
  close(): Promise<void> {
    this.#ended = new SowError({ code: "link_closed", message: "the link is closed", next: "open it again", exit: 2 });
    this.#holdProgram(true);
    this.#child.stdin.end();
    return this.#exited;
  }

  #holdProgram(hold: boolean): void {
    const child = this.#child;
    for (const part of [child, ...([child.stdin, child.stdout, child.stderr] as Socket[])]) {
      if (hold) {
        part.ref();
      } else {
        part.unref();
      }
    }
  }

  #end(reason: SowError): void {
    this.#ended ??= reason;
    for (const request of this.#requests.values()) {
      request.reject(this.#ended);
    }
    for (const callback of this.#callbacks.values()) {
      callback.abort();
    }
    this.handles.release();
  }

  #send(message: object): void {
    if (this.#child.stdin.writable) {
      this.#child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    }
  }

  #receive(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop() ?? "";
    for (const line of lines) {
      try {
        this.#dispatch(JSON.parse(line));
      } catch (cause) {
        const message = `sow serve printed ${JSON.stringify(line.slice(0, 200))}`;
        this.#end(new SowError({ code: "protocol", message, next: "check that SOW_BINARY names sow" }, { cause }));
        this.#child.stdin.end();
      }
    }
  }

  #dispatch({ id, method, params, result, error }: Message): void {
    if (method === undefined || params === undefined) {
      const request = this.#requests.get(id ?? 0);
      if (error) {
        request?.reject(this.#errorOf(fromWire(error.data) as Failure));
      } else {
        request?.resolve(fromWire(result));
      }
    } else if (method === "cancel") {
      this.#callbacks.get(params.id)?.abort();
    } else if (id !== undefined) {
      void this.#answer(id, method, params);
    } else {
      try {
        this.handles.call(method, params, AbortSignal.abort());
      } catch (thrown) {
        process.emitWarning(`a listener of sow's threw ${thrown}`);
      }
    }
  }

  #errorOf(failure: Failure): SowError {
    const cause = this.#thrown;
    return new SowError(failure, cause && failure.message.includes(cause.message) ? { cause } : {});
  }

  async #answer(id: number, method: string, params: Callback): Promise<void> {
    const controller = new AbortController();
    this.#callbacks.set(id, controller);
    try {
      this.#send({ id, result: (await this.handles.call(method, params, controller.signal)) ?? null });
    } catch (thrown) {
      const error = thrown instanceof Error ? thrown : new Error(String(thrown));
      if (!controller.signal.aborted) {
        this.#thrown = error;
      }
      const retryable = !(error instanceof SowError) || error.retryable;
      this.#send({ id, error: { code: 1, message: error.message || error.name, data: { retryable } } });
    } finally {
      this.#callbacks.delete(id);
    }
  }
}

/** Makes one request of a server of its own. */
export async function callOnce<T>(
  method: string,
  { env, ...params }: ServerOptions & Cancellable & Record<string, unknown>,
): Promise<T> {
  const server = new Server({ env });
  try {
    return await server.call(method, params);
  } finally {
    await server.close();
  }
}
