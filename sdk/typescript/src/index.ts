export { binary } from "./binary.js";
export { SowError } from "./errors.js";
export * from "./functions.js";
export { type ExecOptions, Link, type OpenOptions, open } from "./link.js";
export type { Process, RunResult, RunSandbox, Sandbox, SpawnSandbox, TextSandbox } from "./sandbox.js";
export type { Cancellable, ServerOptions } from "./server.js";
export type { Input, Output, Sink } from "./streams.js";
export { Terminal } from "./terminal.js";
export type * from "./types.js";
