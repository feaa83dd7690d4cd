// Declared here, so that a build need not install OpenClaw.

declare module "openclaw/plugin-sdk/sandbox" {
  /** Returns the function that undoes it. */
  export function registerSandboxBackend(id: string, backend: import("./contract.js").Registration): () => void;
  export const SANDBOX_COMMAND_MAX_BUFFER_BYTES: number;
}

declare module "openclaw/plugin-sdk/state-paths" {
  export function resolveStateDir(): string;
}

declare module "openclaw/plugin-sdk/secret-input-runtime" {
  export function resolveConfiguredSecretInputString(params: {
    config: unknown;
    env: NodeJS.ProcessEnv;
    value: unknown;
    path: string;
  }): Promise<{ value?: string; unresolvedRefReason?: string }>;
}
