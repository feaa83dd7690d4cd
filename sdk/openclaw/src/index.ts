import { join } from "node:path";
import { registerSandboxBackend } from "openclaw/plugin-sdk/sandbox";
import { resolveConfiguredSecretInputString } from "openclaw/plugin-sdk/secret-input-runtime";
import { resolveStateDir } from "openclaw/plugin-sdk/state-paths";
import { Backend } from "./backend.js";
import type { PluginApi } from "./contract.js";
import { Copies } from "./copies.js";
import { type Config, layoutOf } from "./layout.js";
import { describe, remove } from "./manager.js";

// OpenClaw's `sandbox` commands find a backend's plugin by this being the id of both.
const id = "sow";

function register(api: PluginApi): void {
  if (api.registrationMode !== "full") {
    return;
  }
  const config = (api.pluginConfig ?? {}) as Config;
  const credentials = async () => ({ token: await tokenOf(api, config), apiUrl: config.apiUrl });
  const copies = new Copies(join(resolveStateDir(), "sow"), credentials, api.logger);
  const unregister = registerSandboxBackend(id, {
    factory: (request) => Backend.create(id, config, request, copies),
    resolveWorkdir: (request) => layoutOf(config, request).workspace.path,
    manager: {
      describeRuntime: ({ entry }) => describe(entry, config, copies),
      removeRuntime: ({ entry }) => remove(entry, copies),
    },
  });
  api.lifecycle.registerRuntimeLifecycle({
    id: "sow-links",
    async cleanup({ reason, sessionKey, runId }) {
      const wholePlugin = sessionKey === undefined && runId === undefined;
      if (wholePlugin && (reason === "disable" || reason === "restart")) {
        unregister();
        await copies.close();
      }
    },
  });
}

async function tokenOf(api: PluginApi, { token }: Config): Promise<string | undefined> {
  if (token === undefined) {
    return undefined;
  }
  const path = `plugins.entries.${id}.config.token`;
  const found = await resolveConfiguredSecretInputString({ config: api.config, env: process.env, value: token, path });
  if (!found.value) {
    throw new Error(found.unresolvedRefReason ?? `${path} is empty`);
  }
  return found.value;
}

export default { id, name: id, register };
