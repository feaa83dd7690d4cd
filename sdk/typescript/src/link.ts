/// <reference lib="esnext.disposable" preserve="true" />

import { EventEmitter, on } from "node:events";
import { resolve } from "node:path";
import { SowError } from "./errors.js";
import { Operations, protocol } from "./operations.js";
import { offer, type Sandbox } from "./sandbox.js";
import { type Cancellable, Server, type ServerOptions } from "./server.js";
import type { Terminal } from "./terminal.js";
import type * as types from "./types.js";

export interface OpenOptions extends types.OpenOptions, ServerOptions, Cancellable {
  /** Your own way to reach the remote, in place of a `target`. It needs a `path`. */
  sandbox?: Sandbox | undefined;
}

export interface ExecOptions extends types.ExecOptions, Cancellable {
  /** Brings the remote's changes home afterwards, even if the command fails. */
  pull?: boolean | undefined;
  /** Runs the command in a terminal. */
  terminal?: Terminal | undefined;
}

/**
 * Opens the link from a directory to a target or a sandbox, or prepares one for `seed` to make. With neither,
 * it opens the directory's existing link. With no directory, the remote workspace starts empty, and is never pulled.
 */
export function open(dir: string | undefined, options?: OpenOptions): Promise<Link>;
export function open(options: OpenOptions): Promise<Link>;
export async function open(first: string | OpenOptions | undefined, second: OpenOptions = {}): Promise<Link> {
  const { env, sandbox, ...options } = typeof first === "object" ? first : second;
  const dir = typeof first === "string" ? resolve(first) : undefined;
  const server = new Server({ env });
  try {
    const hello = await server.call<types.Hello>("hello", {});
    if (hello.protocol !== protocol) {
      const message = `sow ${hello.version} speaks protocol ${hello.protocol}, and this package ${protocol}`;
      throw new SowError({ code: "wrong_version", message, next: "unset SOW_BINARY, or use the matching package" });
    }
    const params = { ...options, dir, sandbox: sandbox && offer(sandbox, server.handles) };
    return new Link(server, await server.call("open", params, { lasting: true }));
  } catch (error) {
    await server.close();
    throw error;
  }
}

/** An open link. Calls may overlap: commands and file calls run side by side, and syncs queue. */
export class Link extends Operations implements AsyncDisposable {
  /** The link's name, which is unique in its workspace. */
  readonly name: string;
  /** The real path of the local workspace. */
  readonly root: string;
  /** Where the link leads. */
  readonly target: string;
  readonly #server: Server;
  readonly #number: number;
  #closed: Promise<void> | undefined;

  /** Use {@link open}. */
  constructor(server: Server, opened: types.Opened) {
    super();
    this.name = opened.name;
    this.root = opened.root;
    this.target = opened.target;
    this.#server = server;
    this.#number = opened.link;
  }

  protected call<T>(method: string, options: Cancellable & Record<string, unknown>): Promise<T> {
    const params = { ...options, link: this.#number };
    return this.#server.call(method, params);
  }

  /** Pushes, runs a program with no shell, and pulls if asked. A conflict or an exit code is no error. */
  exec(args: readonly string[], options: ExecOptions & { pull: true }): Promise<types.Ran & { pull: types.Result }>;
  exec(args: readonly string[], options?: ExecOptions): Promise<types.Ran>;
  exec(args: readonly string[], options: ExecOptions = {}): Promise<types.Ran> {
    return this.call("exec", { ...options, args });
  }

  /** Returns the content of a remote file. */
  async read(path: string, options: Cancellable = {}): Promise<Uint8Array> {
    const pieces: Uint8Array[] = [];
    await this.readTo(path, (piece) => pieces.push(piece), options);
    return Buffer.concat(pieces);
  }

  /** Returns the content of a remote file, which must be UTF-8. */
  async readText(path: string, options: Cancellable = {}): Promise<string> {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(await this.read(path, options));
  }

  /** Pushes and pulls as files change, and yields what happens, until the loop is left or the signal aborts. */
  async *watch({ signal, ...options }: types.WatchOptions & Cancellable = {}): AsyncGenerator<types.WatchEvent, void> {
    const emitter = new EventEmitter();
    const events = on(emitter, "event") as AsyncIterable<[types.WatchEvent?]>;
    const left = new AbortController();
    const watching = this.call("watch", {
      ...options,
      report: (event: types.WatchEvent) => emitter.emit("event", event),
      signal: signal ? AbortSignal.any([signal, left.signal]) : left.signal,
    });
    const ended = Promise.allSettled([watching]).then(() => emitter.emit("event"));
    try {
      for await (const [event] of events) {
        if (!event) {
          break;
        }
        yield event;
      }
      if (!signal?.aborted) {
        await watching;
      }
    } finally {
      left.abort();
      await ended;
    }
  }

  /** Ends the calls under way, the connection and the sow process. The remote and its files stay. */
  close(): Promise<void> {
    // The request can fail only if the server has gone, and the link with it.
    this.#closed ??= Promise.allSettled([this.call("close", {})]).then(() => this.#server.close());
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
