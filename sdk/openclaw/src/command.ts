import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { fileURLToPath } from "node:url";
import * as sow from "@sow/sow";
import type { ExecRequest } from "./contract.js";
import type { Copy } from "./copy.js";
import { explain, isStandoff, unsettled } from "./messages.js";
import type { Frame } from "./relay.js";

/** The exit code for a failure of sow's own, as with `sow exec`. */
const sowFailed = 125;

const relay = fileURLToPath(new URL("./relay.js", import.meta.url));

/**
 * One use of the exec tool. OpenClaw needs a local process to start, feed and kill, so it gets
 * the relay, which connects to a socket here. The command itself runs on the open link.
 */
export class Command {
  readonly argv: string[];
  readonly #copy: Copy;
  readonly #request: ExecRequest;
  readonly #dir: string;
  readonly #server = createServer({ allowHalfOpen: true });
  readonly #stop = new AbortController();
  #running: Promise<void> | undefined;

  static async listen(copy: Copy, request: ExecRequest): Promise<Command> {
    // Only this user can enter the directory.
    const command = new Command(copy, request, await mkdtemp(join(tmpdir(), "sow-")));
    await once(command.#server.listen(join(command.#dir, "s")), "listening");
    return command;
  }

  private constructor(copy: Copy, request: ExecRequest, dir: string) {
    this.argv = [process.execPath, relay, join(dir, "s")];
    this.#copy = copy;
    this.#request = request;
    this.#dir = dir;
    this.#server.unref().once("connection", (socket) => {
      this.#server.close();
      this.#running = this.#serve(socket);
    });
  }

  /** Ends the command if the relay was killed, and returns once its edits are home. */
  async finish(): Promise<void> {
    this.#stop.abort();
    this.#server.close();
    await this.#running;
    await rm(this.#dir, { recursive: true, force: true });
  }

  async #serve(socket: Socket): Promise<void> {
    socket.on("error", () => this.#stop.abort());
    const send = (frame: Frame) => new Promise((sent) => socket.write(`${JSON.stringify(frame)}\n`, sent));
    const options: sow.ExecOptions = {
      dir: this.#request.workdir,
      env: this.#request.usePty ? { TERM: "xterm-256color", ...this.#request.env } : this.#request.env,
      terminal: this.#request.usePty ? new sow.Terminal(30, 120) : undefined,
      stdin: socket.pipe(new PassThrough()),
      stdout: (data) => send({ stream: "stdout", data: Buffer.from(data).toString("base64") }),
      stderr: (data) => send({ stream: "stderr", data: Buffer.from(data).toString("base64") }),
      pull: this.#copy.writable,
      signal: this.#stop.signal,
    };
    const notices: string[] = [];
    let exit = sowFailed;
    try {
      exit = await this.#copy.use((link) => this.#run(link, options, notices));
      this.#copy.log(notices);
    } catch (error) {
      notices.push(error instanceof Error ? error.message : String(error));
      if (this.#stop.signal.aborted && this.#copy.writable) {
        await this.#copy.pull();
      }
    }
    if (notices.length > 0) {
      const text = notices.map((notice) => `\n[sow] ${notice}`).join("");
      await send({ stream: "stderr", data: Buffer.from(`${text}\n`).toString("base64") });
    }
    await send({ exit });
    socket.end().resume();
  }

  /** Returns the command's exit code, and adds to notices what the model should know of the syncs around it. */
  async #run(link: sow.Link, options: sow.ExecOptions, notices: string[]): Promise<number> {
    try {
      const ran = await link.exec(["/bin/sh", "-c", this.#request.command], options);
      notices.push(...(ran.pull ? unsettled(link, ran.pull) : []));
      return ran.exit;
    } catch (error) {
      if (error instanceof sow.SowError && error.ran) {
        notices.push(`the command ran, but its edits have not come home: ${explain(error)}`);
        return error.ran.exit;
      }
      if (!isStandoff(error) || options.push === false) {
        throw error;
      }
      notices.push(`the sandbox may lack the user's latest edits: ${error.message}`);
      return this.#run(link, { ...options, push: false }, notices);
    }
  }
}
