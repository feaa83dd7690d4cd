import { mkdirSync } from "node:fs";
import { posix } from "node:path";
import { Collector } from "./collector.js";
import { Command } from "./command.js";
import type { ExecRequest, ExecSpec, SandboxRequest, ScriptRequest, ScriptResult } from "./contract.js";
import type { Copies } from "./copies.js";
import type { Copy } from "./copy.js";
import { Files, type Mount } from "./files.js";
import { type Config, layoutOf, spriteTarget, targetOf } from "./layout.js";

/** Where OpenClaw tells its model to look for skills, in the workspace, and for a read-only agent workspace. */
const skillsDir = ".openclaw/sandbox-skills";
const agentDir = "/agent";

/** Makes $2 a symlink to $1, and has git pass over it. */
const linkSkills = `
[ "$(readlink "$2")" = "$1" ] && exit
mkdir -p .openclaw && ln -sfn "$1" "$2" && echo '*' >.openclaw/.gitignore`;

interface Parts {
  workspace: Copy;
  agent: Copy | undefined;
  skills: Copy | undefined;
}

/** A sandbox, for one turn. Nothing is created or woken until a tool is used. */
export class Backend {
  readonly id: string;
  readonly runtimeId: string;
  readonly runtimeLabel: string;
  readonly configLabel: string;
  readonly configLabelKind = "Target";
  readonly workdir: string;
  readonly workdirRoots: string[];
  readonly workdirValidation = "backend";
  readonly env: Record<string, string>;
  readonly #parts: Parts;
  readonly #copies: Copies;
  readonly #files: Files;
  #prepared: Promise<void> | undefined;

  static async create(id: string, config: Config, request: SandboxRequest, copies: Copies): Promise<Backend> {
    const layout = layoutOf(config, request);
    const parts = {
      workspace: copies.get(layout.workspace),
      agent: layout.agent && copies.get(layout.agent),
      skills: layout.skills && copies.get(layout.skills),
    };
    const target = await parts.workspace.use(async (link) => link.target);
    const name = target.startsWith(spriteTarget) ? new URL(target).host : layout.name;
    return new Backend({ id, name, label: targetOf(config), env: request.cfg.docker.env ?? {} }, parts, copies);
  }

  private constructor(
    about: { id: string; name: string; label: string; env: Record<string, string> },
    parts: Parts,
    copies: Copies,
  ) {
    const { workspace, agent, skills } = parts;
    this.id = about.id;
    this.runtimeId = about.name;
    this.runtimeLabel = about.name;
    this.configLabel = about.label;
    this.env = about.env;
    this.workdir = workspace.plan.path;
    this.#parts = parts;
    this.#copies = copies;
    const mounts: Mount[] = [{ root: this.workdir, copy: workspace }];
    if (agent) {
      mounts.push({ root: agent.plan.path, copy: agent }, { root: agentDir, copy: agent });
    }
    if (skills) {
      mounts.push({ root: posix.join(this.workdir, skillsDir), copy: skills });
    }
    this.workdirRoots = mounts.map((mount) => mount.root);
    this.#files = new Files(workspace, mounts, () => this.#prepare());
  }

  createFsBridge(): Files {
    return this.#files;
  }

  async validateWorkdir(workdir: string): Promise<string | null> {
    const exists = workdir === this.workdir || (await this.#files.stat({ filePath: workdir }))?.type === "directory";
    return exists ? this.#files.remotePath(workdir) : null;
  }

  async buildExecSpec(request: ExecRequest): Promise<ExecSpec> {
    await this.#prepare();
    await this.#parts.agent?.push();
    // OpenClaw passes the Gateway's PATH, which misses the sandbox's programs,
    // and the workspace as HOME, which would bring every tool's cache home.
    const { PATH, HOME, ...env } = request.env;
    if (PATH && this.env.PATH) {
      env.PATH = PATH;
    }
    if (HOME && HOME !== (request.workdir ?? this.workdir)) {
      env.HOME = HOME;
    }
    const command = await Command.listen(this.#parts.workspace, { ...request, env });
    return { argv: command.argv, env: {}, stdinMode: "pipe-open", finalizeToken: command };
  }

  async finalizeExec({ token }: { token?: unknown }): Promise<void> {
    await (token as Command | undefined)?.finish();
  }

  async runShellCommand({ script, args = [], stdin, allowFailure, signal }: ScriptRequest): Promise<ScriptResult> {
    await this.#prepare();
    const { workspace } = this.#parts;
    const [stdout, stderr] = [new Collector(), new Collector()];
    await workspace.push(signal);
    const { exit } = await workspace.use((link) =>
      link.exec(["/bin/sh", "-c", script, "sh", ...args], { stdin, stdout, stderr, signal, push: false }),
    );
    if (workspace.writable) {
      await workspace.pull();
    }
    if (exit !== 0 && !allowFailure) {
      throw new Error(`a script exited with ${exit} in ${this.runtimeId}: ${stderr.bytes()}`);
    }
    return { stdout: stdout.bytes(), stderr: stderr.bytes(), code: exit };
  }

  /** Takes what is due of the first run, once a turn. A failure is tried again by the next tool. */
  #prepare(): Promise<void> {
    // OpenClaw prunes by age too, so that can happen in the middle of a turn.
    if (this.#copies.wasRemoved(this.#parts.workspace)) {
      this.#prepared = undefined;
    }
    this.#prepared ??= this.#seed().catch((error: unknown) => {
      this.#prepared = undefined;
      throw error;
    });
    return this.#prepared;
  }

  async #seed(): Promise<void> {
    const { workspace, agent, skills } = this.#parts;
    await this.#copies.record(this.runtimeId, workspace);
    await workspace.seed({});
    if (agent) {
      await this.#copies.record(this.runtimeId, agent);
      await agent.seed({ filesOnly: true });
    }
    if (skills) {
      mkdirSync(skills.plan.dir, { recursive: true });
      await this.#copies.record(this.runtimeId, skills);
      // OpenClaw generates this directory, so deleting most of its copy loses nothing.
      await skills.seed({ filesOnly: true, yes: true });
      const args = ["/bin/sh", "-c", linkSkills, "sh", skills.plan.path, skillsDir];
      const ran = await workspace.use((link) => link.exec(args, { push: false }));
      if (ran.exit !== 0) {
        workspace.log([`commands will not find the skills in ${skillsDir}: ${JSON.stringify(ran.stderr)}`]);
      }
    }
  }
}
