import * as sow from "@sow/sow";
import type { Logger } from "./contract.js";
import type { Plan } from "./layout.js";
import { explain, failedWith, isStandoff, unsettled } from "./messages.js";

export type Credentials = () => Promise<sow.CredentialsInput>;

/** How long a sow process outlives its last use. OpenClaw does not say when a session is over. */
const lingerMs = 10 * 60_000;

/** The settings that only the plugin's configuration decides, so that what is taken out of it stops applying. */
const configured = [
  ...["exclude", "include", "pull_include", "hold", "secrets"],
  ...["setup", "setup_env", "rsh", "history", "sprite"],
];

/** A directory's copy in a sandbox, behind a link that is opened when it is needed. */
export class Copy {
  readonly plan: Plan;
  readonly #credentials: Credentials;
  readonly #logger: Logger;
  #link: Promise<sow.Link> | undefined;
  #users = 0;
  #linger: NodeJS.Timeout | undefined;
  #logged = "";

  constructor(plan: Plan, credentials: Credentials, logger: Logger) {
    this.plan = plan;
    this.#credentials = credentials;
    this.#logger = logger;
  }

  get writable(): boolean {
    return this.plan.settings.access === "rw";
  }

  get busy(): boolean {
    return this.#users > 0;
  }

  /** Runs work on the link. An error's message gains its next step, since OpenClaw shows nothing else. */
  async use<T>(work: (link: sow.Link) => Promise<T>): Promise<T> {
    clearTimeout(this.#linger);
    this.#users++;
    this.#link ??= this.#open();
    const opening = this.#link;
    let link: sow.Link | undefined;
    try {
      link = await opening;
      return await work(link);
    } catch (error) {
      if (this.#link === opening && (!link || failedWith(error, "server_ended"))) {
        this.#link = undefined;
      }
      if (error instanceof sow.SowError && !error.message.includes(error.next)) {
        error.message = explain(error);
      }
      throw error;
    } finally {
      if (--this.#users === 0) {
        this.#linger = setTimeout(() => this.close(), lingerMs).unref();
      }
    }
  }

  /** Makes the copy, or brings it up to date. */
  seed(options: sow.SeedOptions): Promise<void> {
    return this.#send((link) => link.seed(options));
  }

  push(signal?: AbortSignal): Promise<void> {
    return this.#send((link) => link.push({ signal }));
  }

  /** Brings edits home. They are safe in the sandbox if that fails, so a failure is only logged. */
  async pull(): Promise<void> {
    try {
      await this.use(async (link) => this.log(unsettled(link, await link.pull())));
    } catch (error) {
      this.log([`the sandbox's edits have not come home: ${error instanceof Error ? error.message : error}`]);
    }
  }

  /** Tells the Gateway's log what needs the user, unless that is what it was told last. */
  log(lines: string[]): void {
    const text = lines.join("\n");
    if (text && text !== this.#logged) {
      this.#logger.warn(`sow: ${this.plan.dir}: ${text}`);
    }
    this.#logged = text;
  }

  async close(): Promise<void> {
    clearTimeout(this.#linger);
    const opening = this.#link;
    this.#link = undefined;
    const link = await opening?.catch(() => undefined);
    await link?.close();
  }

  #send(transfer: (link: sow.Link) => Promise<sow.Result>): Promise<void> {
    return this.use(async (link) => {
      try {
        await transfer(link);
      } catch (error) {
        if (!isStandoff(error)) {
          throw error;
        }
        this.log([explain(error)]);
      }
    });
  }

  async #open(): Promise<sow.Link> {
    const { dir, target, scopeKey, settings } = this.plan;
    const link = await sow.open(dir, { ...settings, target, scopeKey, credentials: await this.#credentials() });
    try {
      await sow.editLink(dir, { ...settings, name: link.name, clear: configured });
    } catch (error) {
      if (!failedWith(error, "no_link")) {
        await link.close();
        throw error;
      }
    }
    return link;
  }
}
