import type { EphemeralSprite, Failure, Ran } from "./types.js";

/** A failure with a stable code and a next step. A conflict is none: it is in the result. */
export class SowError extends Error {
  override readonly name = "SowError";
  /** Stable, and for programs to act on. */
  readonly code: string;
  /** What the user can do about it. */
  readonly next: string;
  /** The same call may succeed later. */
  readonly retryable: boolean;
  /** The code that the sow command would exit with: 1 failed, 2 usage, 3 pending, 4 refused. */
  readonly exit: number;
  /** The remote chose these words, so they must not pass for sow's advice. */
  readonly remote: boolean;
  /** The command's outcome, if `exec` ran it and then failed to pull. */
  readonly ran: Ran | undefined;
  /** What became of the Sprite, if `execEphemeral` made one. */
  readonly sprite: EphemeralSprite | undefined;

  constructor(
    failure: Pick<Failure, "code" | "message"> & Partial<Failure> & { result?: Ran },
    options?: { cause?: unknown },
  ) {
    super(failure.message, options);
    this.code = failure.code;
    this.next = failure.next ?? "";
    this.retryable = failure.retryable ?? false;
    this.exit = failure.exit ?? 1;
    this.remote = failure.remote ?? false;
    this.ran = failure.result;
    this.sprite = failure.sprite;
  }
}

export function usage(message: string, next: string): SowError {
  return new SowError({ code: "usage", message, next, exit: 2 });
}
