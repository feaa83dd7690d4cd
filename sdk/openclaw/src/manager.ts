// Lists and removes sandboxes, for `openclaw sandbox` and for OpenClaw's pruning, which asks nobody.

import { existsSync } from "node:fs";
import * as sow from "@sow/sow";
import type { RegistryEntry } from "./contract.js";
import type { Copies, CopyRecord } from "./copies.js";
import { type Config, spriteTarget, targetOf } from "./layout.js";
import { commandFor, explain, failedWith, listed, quoted } from "./messages.js";

/** Deletes the copy $1, read-only or not, and the sandbox's directory if that was the last. */
const deleteCopy = `chmod -R u+w "$1"; rm -rf "$1" && { rmdir "\${1%/*}" 2>/dev/null || true; }`;

/** Describes a sandbox, and neither wakes it nor connects to it. */
export async function describe(entry: RegistryEntry, config: Config, copies: Copies) {
  const running =
    entry.image === spriteTarget
      ? (await findSprite(entry.containerName, copies))?.status === "running"
      : copies.records(entry.containerName).length > 0;
  return { running, configLabelMatch: entry.image === targetOf(config) };
}

/** Pulls, and removes the sandbox only if that has brought all its work home. */
export async function remove({ containerName: name, image }: RegistryEntry, copies: Copies): Promise<void> {
  await copies.release(name);
  try {
    await (image === spriteTarget ? removeSprite(name, copies) : removeDirectories(name, copies));
  } catch (error) {
    throw error instanceof sow.SowError ? new Error(`${name} is kept: ${explain(error)}`, { cause: error }) : error;
  }
  copies.forget(name);
}

async function findSprite(name: string, copies: Copies): Promise<sow.SpriteInfo | undefined> {
  const sprites = await sow.listSprites({ credentials: await copies.credentials() });
  return sprites.find((sprite) => sprite.name === name);
}

async function removeSprite(name: string, copies: Copies): Promise<void> {
  if (!(await findSprite(name, copies))) {
    return;
  }
  const credentials = await copies.credentials();
  const records = copies.records(name).filter((record) => record.writable);
  const discard = `sow sprite destroy ${name} --yes`;
  await onEach(records, { credentials }, (link) => bringHome(link, name, discard));
  // This also finds the work of links that the user has made to it.
  const { unpulled } = await sow.destroySprite(name, { credentials, dryRun: true });
  refuseLoss(unpulled, name, discard);
  await sow.destroySprite(name, { credentials, yes: true });
}

async function removeDirectories(name: string, copies: Copies): Promise<void> {
  const records = copies.records(name);
  const writable = records.filter((record) => record.writable);
  await onEach(writable, {}, (link, { path }) =>
    bringHome(link, name, `${commandFor(link)} exec --no-push --dir / -- rm -rf ${quoted(path)}`),
  );
  await onEach(records, {}, async (link, { path }) => {
    const ran = await link.exec(["/bin/sh", "-c", deleteCopy, "sh", path], { push: false, dir: "/" });
    if (ran.exit !== 0) {
      throw new Error(`cannot delete ${link.target}: ${JSON.stringify(ran.stderr)}`);
    }
  });
  for (const { dir, link } of records) {
    // A link stays while its pulls can be undone.
    await sow.forgetLink(dir, { name: link }).catch((error: unknown) => {
      if (!(error instanceof sow.SowError)) {
        throw error;
      }
    });
  }
}

/** Runs work on the link of each copy that is still there. */
async function onEach(
  records: CopyRecord[],
  options: sow.OpenOptions,
  work: (link: sow.Link, record: CopyRecord) => Promise<void>,
): Promise<void> {
  for (const record of records.filter(({ dir, writable }) => writable || existsSync(dir))) {
    try {
      await using link = await sow.open(record.dir, { ...options, name: record.link, followEvents: false });
      await work(link, record);
    } catch (error) {
      if (!failedWith(error, "no_link", "remote_missing")) {
        throw error;
      }
    }
  }
}

async function bringHome(link: sow.Link, name: string, discard: string): Promise<void> {
  // Whatever a refused pull leaves there is named next.
  await link.pull().catch((error: unknown) => {
    if (!(error instanceof sow.SowError) || error.retryable) {
      throw error;
    }
  });
  const work = await link.unpulled();
  refuseLoss([{ ...work, kept: [] }], name, discard);
  // Earlier versions of files need no decision: this saves them in sow's state.
  if (work.kept.length > 0) {
    await link.rescue();
  }
}

function refuseLoss(unpulled: sow.Unpulled[], name: string, discard: string): void {
  for (const work of unpulled) {
    const lost = [...work.paths, ...work.withheld, ...work.kept, ...work.gitWork, work.unknown].filter(Boolean);
    if (lost.length > 0 || work.git) {
      const named = listed(lost.map((item) => JSON.stringify(item)));
      throw new Error(
        `${name} is kept, since it has work that has not come home: ${named}` +
          `\n  to get it: ${work.next.join("; ")}\n  to discard what is left: ${discard}\n  then remove the sandbox again`,
      );
    }
  }
}
