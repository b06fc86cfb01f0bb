/** How a pull request stands, as far as that decides how urgent an edit of its comment is. */
export interface Situation {
  /** Changes with each push, request for a new plan, edit of a Stack, and merge. Each stage has its own allowance of edits. */
  stage: string;
  /** `working`: more results follow by themselves. `waiting`: none follows until a person acts. `done`: none ever does. */
  progress: 'working' | 'waiting' | 'done';
  /** True if the comment shows the results of an earlier push, which could be taken for those of this one. */
  isMisleading: boolean;
}

const FIRST_WAIT_MS = 10_000;
const MAX_WAIT_MS = 15 * 60_000;
const PROMPT_WRITES = 4;

/**
 * Decides when a comment may be written. GitHub allows 500 writes an hour, so a pull request with a hundred Stacks must
 * not write for each of them. Progress is shown after 10 s, and then after three times as long each time. A result is
 * shown at once.
 */
export class Pacing {
  private stage: string | undefined;
  private writes = 0;
  private hasShownResult = false;
  private lastAt = 0;

  dueAt({ stage, progress, isMisleading }: Situation, now: number): number {
    if (stage !== this.stage) {
      this.stage = stage;
      this.writes = 0;
      this.hasShownResult = false;
      this.lastAt = now;
    }
    const isPrompt = progress === 'waiting' ? this.writes < PROMPT_WRITES || !this.hasShownResult : isMisleading;
    return progress === 'done' || isPrompt
      ? now
      : this.lastAt + Math.min(MAX_WAIT_MS, FIRST_WAIT_MS * 3 ** this.writes);
  }

  noteWrite({ progress }: Situation, now: number): void {
    this.writes++;
    this.hasShownResult ||= progress !== 'working';
    this.lastAt = now;
  }
}
