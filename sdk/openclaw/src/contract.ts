// The part of OpenClaw's sandbox interface that this plugin uses. Its module ships no types.

export interface Logger {
  warn(message: string): void;
}

export interface PluginApi {
  registrationMode: string;
  config: unknown;
  pluginConfig?: unknown;
  logger: Logger;
  lifecycle: {
    registerRuntimeLifecycle(hooks: {
      id: string;
      cleanup(event: { reason: string; sessionKey?: string; runId?: string }): Promise<void>;
    }): void;
  };
}

/** What OpenClaw asks for, at the start of each turn. */
export interface SandboxRequest {
  scopeKey: string;
  /** The agent's workspace if the access is rw, and otherwise a private directory of the sandbox's. */
  workspaceDir: string;
  agentWorkspaceDir: string;
  skillsWorkspaceDir?: string;
  cfg: {
    scope: "agent" | "session" | "shared";
    workspaceAccess: "rw" | "ro" | "none";
    docker: { env?: Record<string, string>; setupCommand?: string; binds?: string[] };
  };
}

export interface FileRequest {
  filePath: string;
  cwd?: string;
  signal?: AbortSignal;
}

export interface WriteRequest extends FileRequest {
  data: Buffer | string;
  encoding?: BufferEncoding;
}

export interface ExecRequest {
  command: string;
  workdir?: string;
  env: Record<string, string>;
  usePty: boolean;
}

/** The local process that OpenClaw starts and watches in place of a command. */
export interface ExecSpec {
  argv: string[];
  env: NodeJS.ProcessEnv;
  stdinMode: "pipe-open";
  finalizeToken: unknown;
}

export interface ScriptRequest {
  script: string;
  args?: string[];
  stdin?: Buffer | string;
  allowFailure?: boolean;
  signal?: AbortSignal;
}

export interface ScriptResult {
  stdout: Buffer;
  stderr: Buffer;
  code: number;
}

/** A sandbox in OpenClaw's list. `containerName` is the backend's `runtimeId`, and `image` its `configLabel`. */
export interface RegistryEntry {
  containerName: string;
  image: string;
}

export interface Registration {
  factory(request: SandboxRequest): Promise<object>;
  resolveWorkdir(request: SandboxRequest): string;
  manager: {
    describeRuntime(params: { entry: RegistryEntry }): Promise<{ running: boolean; configLabelMatch: boolean }>;
    removeRuntime(params: { entry: RegistryEntry }): Promise<void>;
  };
}
