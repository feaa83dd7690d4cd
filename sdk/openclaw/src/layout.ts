// Decides which directories a sandbox gets, where they go, and with which settings. It does no I/O.

import { createHash } from "node:crypto";
import { posix } from "node:path";
import type * as sow from "@sow/sow";
import type { SandboxRequest } from "./contract.js";

/** The plugin's settings, which OpenClaw has checked against openclaw.plugin.json. */
export interface Config
  extends Pick<
    sow.OpenOptions,
    "rsh" | "hold" | "exclude" | "include" | "pullInclude" | "history" | "secrets" | "sprite"
  > {
  target?: string;
  token?: unknown;
  apiUrl?: string;
}

/** One local directory, and its copy in a sandbox. */
export interface Plan {
  dir: string;
  /** Where the copy is. */
  path: string;
  target: string;
  scopeKey: string | undefined;
  settings: Omit<sow.EditLinkOptions, "clear" | "dryRun">;
}

export interface Layout {
  /** The name of a sandbox on an ssh host. sow derives a Sprite's. */
  name: string;
  workspace: Plan;
  /** The agent's own workspace, if the access is ro. */
  agent?: Plan;
  /** The skills that OpenClaw has gathered for the agent, if the access is rw. */
  skills?: Plan;
}

export const spriteTarget = "sprite://";

/** What OpenClaw puts in its model's prompts, or runs on the Gateway. */
const held = [
  ...["AGENTS.md", "SOUL.md", "TOOLS.md", "/IDENTITY.md", "/USER.md", "/MEMORY.md", "/memory/"],
  ...["/BOOT.md", "/BOOTSTRAP.md", "/HEARTBEAT.md", "/skills/", "/.agents/", "/hooks/", "/.openclaw"],
];

/** A message's attachments, which OpenClaw hides from git. */
const attachments = "/media/inbound/openclaw-staged-*/";

export function targetOf(config: Config): string {
  return config.target?.trim() ?? spriteTarget;
}

export function digest(...parts: string[]): string {
  return createHash("sha256").update(parts.join("\0")).digest("hex").slice(0, 12);
}

export function layoutOf(config: Config, request: SandboxRequest): Layout {
  const { cfg, scopeKey } = request;
  if (cfg.docker.binds?.length) {
    throw new Error("a sow sandbox cannot mount sandbox.docker.binds: put those files in the workspace");
  }
  const scope = scopeOf(request);
  const name = `openclaw-${scope}-${digest(scopeKey)}`;
  const onSprite = targetOf(config) === spriteTarget;
  const { host, root } = onSprite ? { host: spriteTarget, root: "/home/sprite" } : sshPlace(targetOf(config), name);
  const sprite = onSprite ? { namePrefix: "openclaw", ...config.sprite, scope } : undefined;

  // Several directories can share a sandbox, so each has a place of its own there.
  const plan = (role: string, dir: string, access: string, settings: Plan["settings"]): Plan => {
    const path = posix.join(root, `${role}-${digest(dir, access)}`);
    return {
      dir,
      path,
      target: host + path,
      scopeKey: onSprite && scope !== "shared" ? scopeKey : undefined,
      settings: { ...settings, access, rsh: onSprite ? undefined : config.rsh, sprite },
    };
  };
  const exclude = [...(config.exclude ?? []), "/.openclaw"];
  const { setupCommand, env = {} } = cfg.docker;
  const layout: Layout = {
    name,
    workspace: plan("workspace", request.workspaceDir, cfg.workspaceAccess === "ro" ? "ro" : "rw", {
      exclude,
      include: [attachments, ...(config.include ?? [])],
      hold: [...held, ...(config.hold ?? [])],
      pullInclude: config.pullInclude,
      history: config.history,
      // With less access, the workspace is not the agent's, and the sandbox may be a guest's.
      secrets: cfg.workspaceAccess === "rw" ? config.secrets : undefined,
      setup: setupCommand,
      setupEnv: setupCommand ? Object.entries(env).map(([key, value]) => `${key}=${value}`) : undefined,
    }),
  };
  if (cfg.workspaceAccess === "ro") {
    layout.agent = plan("agent", request.agentWorkspaceDir, "ro", { exclude, include: config.include });
  }
  if (cfg.workspaceAccess === "rw" && request.skillsWorkspaceDir) {
    layout.skills = plan("skills", request.skillsWorkspaceDir, "ro", {});
  }
  return layout;
}

/** OpenClaw keeps some sessions out of a shared sandbox, by giving them another key. */
function scopeOf({ cfg, scopeKey }: SandboxRequest): string {
  return cfg.scope === "shared" && scopeKey !== "shared" ? "session" : cfg.scope;
}

/** The directory must be absolute, since OpenClaw asks for it before anything is connected. */
function sshPlace(target: string, name: string): { host: string; root: string } {
  const [, host, dir] = /^(ssh:\/\/[^/]+|[^/]+:)(\/(?![/~]).*)$/.exec(target) ?? [];
  if (!host || !dir) {
    throw new Error(`the sow plugin's target is ${JSON.stringify(target)}: give sprite://, or HOST:/DIRECTORY for ssh`);
  }
  return { host, root: posix.join(dir, name) };
}
