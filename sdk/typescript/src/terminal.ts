import { EventEmitter, once } from "node:events";
import type { Handler } from "./handles.js";

const resizes = new WeakMap<Terminal, EventEmitter>();

/** A terminal for a command to run in. All its output then comes as `stdout`. */
export class Terminal {
  #size: { rows: number; columns: number };

  constructor(rows = 24, columns = 80) {
    this.#size = { rows, columns };
  }

  get size(): Readonly<{ rows: number; columns: number }> {
    return this.#size;
  }

  /** Changes the size, also while the command runs. */
  resize(rows: number, columns: number): void {
    this.#size = { rows, columns };
    resizes.get(this)?.emit("resize");
  }
}

export function terminalHandler(terminal: Terminal): Handler {
  const events = resizes.get(terminal) ?? new EventEmitter();
  resizes.set(terminal, events);
  let reported: Terminal["size"] | undefined;
  const size = async (_: unknown, signal: AbortSignal) => {
    if (reported === terminal.size) {
      await once(events, "resize", { signal });
    }
    reported = terminal.size;
    return reported;
  };
  return { methods: { size } };
}
