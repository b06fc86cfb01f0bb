import { ProblemError } from '../problem';

export const MAX_NAMES_PER_USER = 50;
/** How long a refused question counts, and is asked again, after a request last needed it. */
export const KEEP_REFUSED_MS = 5 * 60_000;

/**
 * Limits how many objects a user may ask for by name without being allowed to read them. Each name costs the API server
 * an access review, and a user who has no role can make up any number of names.
 */
export class NameQuota {
  /** When each user last asked each question. */
  private readonly users = new Map<string, Map<string, number>>();

  /** Counts a question until it is released or expires. Throws if the user has too many others. */
  take(user: string, question: string): void {
    this.dropExpired();
    const questions = this.users.get(user) ?? new Map<string, number>();
    if (!questions.has(question) && questions.size >= MAX_NAMES_PER_USER)
      throw new ProblemError(
        'forbidden',
        `You have asked for ${MAX_NAMES_PER_USER} objects that you may not read. Try again in ${KEEP_REFUSED_MS / 60_000} minutes.`,
      );
    this.users.set(user, questions.set(question, Date.now()));
  }

  release(user: string, question: string): void {
    this.users.get(user)?.delete(question);
  }

  private dropExpired(): void {
    const oldest = Date.now() - KEEP_REFUSED_MS;
    for (const [user, questions] of this.users) {
      for (const [question, askedAt] of questions) if (askedAt <= oldest) questions.delete(question);
      if (questions.size === 0) this.users.delete(user);
    }
  }
}
