/** What sow sends with a call of one of this program's objects. */
export interface Callback {
  handle: number;
  data: string;
  script: string;
  path: string;
  event: unknown;
}

/** An object that sow can call. The signal says that it no longer waits for the answer. */
export interface Handler {
  methods: Record<string, (params: Callback, signal: AbortSignal) => unknown>;
  release?(): void;
}

/** Numbers the objects that sow can call. */
export class Handles {
  readonly #handlers = new Map<number, Handler>();
  #last = 0;

  add(handler: Handler): number {
    this.#handlers.set(++this.#last, handler);
    return this.#last;
  }

  call(method: string, params: Callback, signal: AbortSignal): unknown {
    const target = this.#handlers.get(params.handle)?.methods[method];
    if (!target) {
      throw new Error(`handle ${params.handle} takes no ${method}`);
    }
    return target(params, signal);
  }

  release(handles: Iterable<number> = this.#handlers.keys()): void {
    for (const handle of handles) {
      const handler = this.#handlers.get(handle);
      this.#handlers.delete(handle);
      handler?.release?.();
    }
  }
}
