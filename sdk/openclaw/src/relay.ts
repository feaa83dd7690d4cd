// The process that stands for a command: see Command. It sends its input as it is, and gets a frame on each line.

import { connect } from "node:net";
import { createInterface } from "node:readline";

/** Output in base64, or last of all, the exit code. */
export type Frame = { stream: "stdout" | "stderr"; data: string } | { exit: number };

const socket = connect(process.argv[2] ?? "");
// This stands if the Gateway goes away before the command ends.
process.exitCode = 125;
process.stdin.pipe(socket);

createInterface(socket)
  .on("line", (line) => {
    const frame: Frame = JSON.parse(line);
    if ("exit" in frame) {
      process.exitCode = frame.exit;
      socket.destroy();
    } else if (!process[frame.stream].write(Buffer.from(frame.data, "base64"))) {
      socket.pause();
      process[frame.stream].once("drain", () => socket.resume());
    }
  })
  .on("error", (error) => console.error(`[sow] ${error.message}`));

socket.on("close", () => process.stdin.destroy());
