// Words sow's results and errors for OpenClaw's log and its model.

import * as sow from "@sow/sow";

const maxListed = 20;

export function failedWith(error: unknown, ...codes: string[]): error is sow.SowError {
  return error instanceof sow.SowError && codes.includes(error.code);
}

/**
 * Reports whether a sync was refused only for the state of the two sides, such as a rebase under way.
 * The tools must go on working then, since it may take a command in the sandbox to end it.
 */
export function isStandoff(error: unknown): error is sow.SowError {
  return failedWith(error, "git_busy", "git_locked", "git_branch", "git_diverged", "mass_deletion");
}

export function explain({ message, next, remote }: sow.SowError): string {
  const source = remote ? "the sandbox says" : "next, for the user, outside the sandbox";
  return next ? `${message}\n  ${source}: ${next}` : message;
}

/** Returns a line for each thing that a pull left for the user to decide. */
export function unsettled(link: sow.Link, result: sow.Result): string[] {
  const problems = listed(result.problems.map(({ path, cause }) => `${JSON.stringify(path)} (${cause})`));
  const lines = result.notes.filter((note) => note.pending).map((note) => note.message);
  if (problems) {
    lines.push(`not brought home: ${problems}`);
  }
  return lines.length > 0 ? [...lines, `the user decides, outside the sandbox: ${commandFor(link)} status`] : [];
}

export function listed(items: string[]): string {
  const more = items.length > maxListed ? `, and ${items.length - maxListed} more` : "";
  return items.slice(0, maxListed).join(", ") + more;
}

/** Returns the start of a sow command on this link. */
export function commandFor(link: sow.Link): string {
  return `sow -C ${quoted(link.root)} --target ${link.name}`;
}

export function quoted(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}
