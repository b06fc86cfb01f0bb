import { FailureError, type FailureDetails } from '@terrapulse/failures';

/** A failed call to a forge. Its message names the forge, the request and the Secret, and never contains a token. */
export class ForgeError extends FailureError {
  /** If the forge has limited the rate of requests: the Unix time in milliseconds at which it accepts them again. */
  readonly retryAt: number | undefined;

  constructor(
    reason: 'ForgeUnreachable' | 'ForgeRefused',
    { retryAt, ...details }: FailureDetails & { retryAt?: number },
    options?: ErrorOptions,
  ) {
    super(reason, details, options);
    this.retryAt = retryAt;
  }
}
