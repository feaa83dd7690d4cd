import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "./contract.js";
import { Copy, type Credentials } from "./copy.js";
import { digest, type Plan } from "./layout.js";

/** What another process needs to find a copy's link. */
export interface CopyRecord {
  dir: string;
  link: string;
  path: string;
  writable: boolean;
}

/**
 * The copies that this process has in use, and on disk a record of those of each sandbox:
 * OpenClaw removes a sandbox by its name alone, perhaps from another process.
 */
export class Copies {
  readonly credentials: Credentials;
  readonly #stateDir: string;
  readonly #logger: Logger;
  readonly #open = new Map<string, { copy: Copy; record?: string }>();

  constructor(stateDir: string, credentials: Credentials, logger: Logger) {
    this.#stateDir = stateDir;
    this.credentials = credentials;
    this.#logger = logger;
  }

  /** Returns the copy for a plan. It is a new one if the settings have changed. */
  get(plan: Plan): Copy {
    const key = keyOf(plan);
    const old = this.#open.get(key);
    if (old && isDeepStrictEqual(old.copy.plan, plan)) {
      return old.copy;
    }
    if (old && !old.copy.busy) {
      void old.copy.close();
    }
    const copy = new Copy(plan, this.credentials, this.#logger);
    this.#open.set(key, { copy });
    return copy;
  }

  /** Reports whether a copy's sandbox has been removed since it was recorded. */
  wasRemoved(copy: Copy): boolean {
    const record = this.#open.get(keyOf(copy.plan))?.record;
    return record !== undefined && !existsSync(record);
  }

  /** Notes that a sandbox is about to get this copy. */
  async record(sandbox: string, copy: Copy): Promise<void> {
    const open = this.#open.get(keyOf(copy.plan));
    if (open && this.wasRemoved(copy)) {
      delete open.record;
      await copy.close();
    }
    const { dir, path } = copy.plan;
    const record: CopyRecord = { dir, path, link: await copy.use(async (link) => link.name), writable: copy.writable };
    const file = join(this.#stateDir, sandbox, `${keyOf(copy.plan)}.json`);
    const temporary = `${file}.${process.pid}`;
    mkdirSync(join(this.#stateDir, sandbox), { recursive: true, mode: 0o700 });
    writeFileSync(temporary, JSON.stringify(record), { flush: true });
    renameSync(temporary, file);
    if (open) {
      open.record = file;
    }
  }

  records(sandbox: string): CopyRecord[] {
    return this.#files(sandbox).map((file) => JSON.parse(readFileSync(file, "utf8")));
  }

  /** Closes the sandbox's links, and refuses if one is in use. */
  async release(sandbox: string): Promise<void> {
    const files = this.#files(sandbox);
    const open = [...this.#open.values()].filter(({ record }) => record && files.includes(record));
    if (open.some(({ copy }) => copy.busy)) {
      throw new Error(`${sandbox} is running a command: end that first`);
    }
    await Promise.all(open.map(({ copy }) => copy.close()));
  }

  forget(sandbox: string): void {
    rmSync(join(this.#stateDir, sandbox), { recursive: true, force: true });
  }

  async close(): Promise<void> {
    await Promise.all([...this.#open.values()].map(({ copy }) => copy.close()));
  }

  #files(sandbox: string): string[] {
    const dir = join(this.#stateDir, sandbox);
    const names = existsSync(dir) ? readdirSync(dir) : [];
    return names.filter((name) => name.endsWith(".json")).map((name) => join(dir, name));
  }
}

function keyOf(plan: Plan): string {
  return digest(plan.target, plan.scopeKey ?? "");
}
