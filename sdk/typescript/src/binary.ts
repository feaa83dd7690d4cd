import { createRequire } from "node:module";
import { SowError } from "./errors.js";

/** Returns the path of the sow program: the one that SOW_BINARY names, or else this package's own. */
export function binary(): string {
  if (process.env.SOW_BINARY) {
    return process.env.SOW_BINARY;
  }
  const platform = `${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`@sow/sow-${platform}/bin/sow`);
  } catch (cause) {
    const next = "install again with optional dependencies, on Linux or macOS, or set SOW_BINARY";
    throw new SowError({ code: "no_binary", message: `sow is not installed for ${platform}`, next }, { cause });
  }
}
