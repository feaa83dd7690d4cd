import { Readable, Writable } from "node:stream";
import { usage } from "./errors.js";

/** Content for sow to read. Text is sent as UTF-8. Node's streams and the web's are async iterables. */
export type Input = string | Uint8Array | Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>;

/** A Node stream, a web stream, or any object with a `write`, whose promise is waited for. */
export type Sink<T> =
  | { write(data: T): unknown; end?(): unknown }
  | { getWriter(): { write(data: T): Promise<void>; close(): Promise<void>; releaseLock(): void } };

/** Where sow writes bytes. It waits for each write, and does not end a stream. */
export type Output = ((data: Uint8Array) => unknown) | Sink<Uint8Array>;

/** The most that one message carries. */
export const pieceSize = 512 << 10;

export function bytesOf(data: string | Uint8Array): Buffer {
  if (typeof data === "string") {
    return Buffer.from(data);
  }
  if (!ArrayBuffer.isView(data)) {
    throw usage(`content must be a string or a Uint8Array, not ${typeof data}`, "correct the call");
  }
  return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
}

function ignore(): void {}

/** Hands out an input in pieces. */
export class Reader {
  readonly #pieces: AsyncGenerator<Buffer, void>;

  constructor(input: Input) {
    if (input instanceof Readable) {
      // A failure before the first read must wait for that read, and not end the program.
      input.on("error", ignore);
    }
    this.#pieces = piecesOf(typeof input === "string" || ArrayBuffer.isView(input) ? [input] : input);
  }

  /** Returns the next piece in base64, or null at the end. */
  async read(): Promise<string | null> {
    const { value } = await this.#pieces.next();
    return value ? value.toString("base64") : null;
  }

  release(): void {
    this.#pieces.return().catch(ignore);
  }
}

async function* piecesOf(chunks: Exclude<Input, Uint8Array>): AsyncGenerator<Buffer, void> {
  for await (const chunk of chunks) {
    const bytes = bytesOf(chunk);
    for (let at = 0; at < bytes.length; at += pieceSize) {
      yield bytes.subarray(at, at + pieceSize);
    }
  }
}

/** Gives every kind of sink one shape. */
export interface Writer<T> {
  write(data: T): unknown;
  end(): unknown;
  release(): void;
}

export function writerOf<T>(sink: Sink<T> | ((data: T) => unknown)): Writer<T> {
  if (typeof sink === "function") {
    return { write: sink, end: ignore, release: ignore };
  }
  if (typeof sink !== "object") {
    throw usage(`an output must be a function or a stream, not ${typeof sink}`, "correct the call");
  }
  if ("getWriter" in sink) {
    const web = sink.getWriter();
    return { write: (data) => web.write(data), end: () => web.close(), release: () => web.releaseLock() };
  }
  if (!(sink instanceof Writable)) {
    return { write: (data) => sink.write(data), end: () => sink.end?.(), release: ignore };
  }
  // The write reports the failure. The event would end the program.
  sink.on("error", ignore);
  return {
    write: (data) => new Promise<void>((done, fail) => sink.write(data, (error) => (error ? fail(error) : done()))),
    end: () => sink.end(),
    release: () => sink.off("error", ignore),
  };
}
