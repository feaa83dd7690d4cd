import { posix } from "node:path";
import { Collector } from "./collector.js";
import type { FileRequest, WriteRequest } from "./contract.js";
import type { Copy } from "./copy.js";
import { failedWith } from "./messages.js";

/** A path at which OpenClaw's tools see a copy. */
export interface Mount {
  root: string;
  copy: Copy;
}

interface Place extends Mount {
  /** Relative to the root. */
  path: string;
}

interface Stat {
  type: "file" | "directory" | "other";
  size: number;
  mtimeMs: number;
}

/**
 * OpenClaw's file bridge, on sow's file calls. A push goes before each look, and a pull after each change.
 * No push goes before a write, so that an edit made here since the agent's read is merged, and not replaced.
 */
export class Files {
  readonly pathMappings: { hostRoot: string; containerRoot: string }[];
  readonly #workspace: Copy;
  readonly #mounts: Mount[];
  readonly #prepare: () => Promise<void>;

  constructor(workspace: Copy, mounts: Mount[], prepare: () => Promise<void>) {
    this.pathMappings = mounts.map(({ root, copy }) => ({ hostRoot: copy.plan.dir, containerRoot: root }));
    this.#workspace = workspace;
    this.#mounts = mounts;
    this.#prepare = prepare;
  }

  resolvePath(request: FileRequest): { relativePath: string; containerPath: string } {
    const { root, path } = this.#locate(request);
    const containerPath = posix.resolve(root, path);
    return { relativePath: within(this.#workspace.plan.path, containerPath) ?? containerPath, containerPath };
  }

  /** Returns the path by which a command reaches the same file. */
  remotePath(filePath: string): string {
    const { copy, path } = this.#locate({ filePath });
    return posix.resolve(copy.plan.path, path);
  }

  async readFile(request: FileRequest & { maxBytes?: number }): Promise<Buffer> {
    const { copy, path } = await this.#current(request);
    const content = new Collector(request.maxBytes);
    await copy.use((link) => link.readTo(path, content, { signal: request.signal })).catch(asNodeError);
    return content.bytes();
  }

  async readDirectory(request: FileRequest): Promise<{ name: string; isDirectory: boolean }[]> {
    const { copy, path } = await this.#current(request);
    const entries = await copy.use((link) => link.listDir(path, { signal: request.signal })).catch(asNodeError);
    return entries.map(({ name, type }) => ({ name, isDirectory: type === "directory" }));
  }

  async stat(request: FileRequest): Promise<Stat | null> {
    const { copy, path } = await this.#current(request);
    try {
      const { type, size, modified } = await copy.use((link) => link.stat(path, { signal: request.signal }));
      return { type: type === "symlink" ? "other" : type, size, mtimeMs: Date.parse(modified) };
    } catch (error) {
      if (failedWith(error, "no_match")) {
        return null;
      }
      throw error;
    }
  }

  async writeFile(request: WriteRequest): Promise<void> {
    const { copy, path } = await this.#writable(request);
    await copy.use((link) => link.write(path, contentOf(request), { signal: request.signal }));
    await copy.pull();
  }

  async createFileExclusive(request: WriteRequest): Promise<"created" | "exists"> {
    const { copy, path } = await this.#writable(request);
    await copy.push(request.signal);
    try {
      await copy.use((link) => link.write(path, contentOf(request), { ifHash: "none", signal: request.signal }));
    } catch (error) {
      if (failedWith(error, "file_changed")) {
        return "exists";
      }
      throw error;
    }
    await copy.pull();
    return "created";
  }

  /** The directory comes home with the next pull, which is that of the file to go in it. */
  async mkdirp(request: FileRequest): Promise<void> {
    const { copy, path } = await this.#writable(request);
    if (path !== ".") {
      await copy.use((link) => link.mkdir(path, { signal: request.signal }));
    }
  }

  async remove(request: FileRequest & { recursive?: boolean; force?: boolean }): Promise<void> {
    const { copy, path } = await this.#writable(request);
    try {
      await copy.use((link) => link.remove(path, { recursive: request.recursive, signal: request.signal }));
    } catch (error) {
      if (request.force === false || !failedWith(error, "no_match")) {
        asNodeError(error);
      }
    }
    await copy.pull();
  }

  async rename({ from, to, ...request }: Omit<FileRequest, "filePath"> & { from: string; to: string }): Promise<void> {
    const { copy, path } = await this.#writable({ ...request, filePath: from });
    const destination = await this.#writable({ ...request, filePath: to });
    await copy.push(request.signal);
    await copy
      .use((link) => link.rename(path, destination.path, { replace: true, signal: request.signal }))
      .catch(asNodeError);
    await copy.pull();
  }

  async #current(request: FileRequest): Promise<Place> {
    const place = this.#locate(request);
    await this.#prepare();
    await place.copy.push(request.signal);
    return place;
  }

  async #writable(request: FileRequest): Promise<Place> {
    const place = this.#locate(request);
    if (!place.copy.writable) {
      throw new Error(`${request.filePath} is read-only in this sandbox`);
    }
    await this.#prepare();
    return place;
  }

  /** OpenClaw names a file by its path in the sandbox, or by its path here. */
  #locate({ filePath, cwd }: FileRequest): Place {
    const absolute = posix.resolve(this.#workspace.plan.path, cwd ?? ".", filePath);
    const remote = this.#innermost(absolute, (mount) => mount.root);
    if (remote) {
      // sow takes a name that starts with a quote or a tilde for something else.
      return { ...remote, path: remote.path ? `./${remote.path}` : "." };
    }
    const local = this.#innermost(absolute, (mount) => mount.copy.plan.dir);
    if (local) {
      return this.#locate({ filePath: posix.join(local.root, local.path) });
    }
    throw new Error(`${filePath} is outside the sandbox's workspace, ${this.#workspace.plan.path}`);
  }

  #innermost(absolute: string, dirOf: (mount: Mount) => string): Place | undefined {
    const places = this.#mounts.flatMap((mount) => {
      const path = within(dirOf(mount), absolute);
      return path === undefined ? [] : [{ ...mount, path }];
    });
    return places.sort((a, b) => a.path.length - b.path.length)[0];
  }
}

/** Returns a path relative to a directory, or undefined if it is outside. */
function within(dir: string, path: string): string | undefined {
  const relative = posix.relative(dir, path);
  return relative === ".." || relative.startsWith("../") ? undefined : relative;
}

function contentOf({ data, encoding }: WriteRequest): Buffer {
  return typeof data === "string" ? Buffer.from(data, encoding) : data;
}

/** OpenClaw knows a missing file by Node's code for it. */
function asNodeError(error: unknown): never {
  throw failedWith(error, "no_match") ? Object.assign(new Error(error.message), { code: "ENOENT" }) : error;
}
