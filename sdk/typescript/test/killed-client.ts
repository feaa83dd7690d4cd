// Runs OPERATION, and kills WHOM once 2 MB have crossed the link. Usage: killed-client.js OPERATION WHOM

import { once } from "node:events";
import * as sow from "@sow/sow";
import { processes, shell } from "./rig.js";

const [operation, whom] = process.argv.slice(2) as ["push" | "pull", "client" | "server" | "sandbox"];
let moved = 0;

function spawn(script: string): sow.Process<Uint8Array> {
  const child = shell(script);
  const exited = once(child, "exit");
  const count = (data: Uint8Array) => {
    const before = moved;
    moved += data.length;
    if (before < 2e6 && moved >= 2e6) {
      const server = [...processes()].find(([, args]) => args.endsWith(" serve"))?.[0];
      process.kill({ client: process.pid, server, sandbox: -Number(child.pid) }[whom] ?? Number.NaN, "SIGKILL");
    }
    return data;
  };
  child.stdin.on("error", () => {});
  return {
    stdin: {
      write: (data) => new Promise((done) => child.stdin.write(count(data), done)),
      end: () => child.stdin.end(),
    },
    stdout: child.stdout.map(count),
    wait: async () => (await exited)[0] ?? 137,
    kill: () => child.kill(),
  };
}

await using link = await sow.open("project", { sandbox: { id: "box", spawn }, path: "~/work" });
await link[operation]().catch((error: sow.SowError) => console.log(error.code));
