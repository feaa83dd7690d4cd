import { SANDBOX_COMMAND_MAX_BUFFER_BYTES } from "openclaw/plugin-sdk/sandbox";

/** Gathers bytes from the sandbox, which may send any number of them, up to a limit. */
export class Collector {
  readonly #limit: number;
  readonly #pieces: Uint8Array[] = [];
  #size = 0;

  constructor(limit = SANDBOX_COMMAND_MAX_BUFFER_BYTES) {
    this.#limit = limit;
  }

  write(piece: Uint8Array): void {
    this.#size += piece.length;
    if (this.#size > this.#limit) {
      throw new RangeError(`the content exceeds ${this.#limit} bytes`);
    }
    this.#pieces.push(piece);
  }

  bytes(): Buffer {
    return Buffer.concat(this.#pieces);
  }
}
