#!/usr/bin/env node
import { spawn } from "node:child_process";
import { constants } from "node:os";
import { binary } from "./binary.js";

const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });
// Ctrl-C reaches sow from the terminal, and a second signal would stop it out of order.
process.on("SIGINT", () => {});
for (const signal of ["SIGTERM", "SIGHUP"] as const) {
  process.on(signal, () => child.kill(signal));
}
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
