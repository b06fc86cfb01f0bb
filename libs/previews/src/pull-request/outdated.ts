import type { PullRequestStatus, Stack, StackPreview } from '@terrapulse/api';
import type { Cache } from '@terrapulse/controller';

/**
 * Marks each preview whose Stack has been edited, or has applied something, since the preview began. Such a preview is
 * not made again unasked, because every merge would then start a plan for every open pull request. Pure.
 */
export function markOutdated(status: PullRequestStatus, stacks: Pick<Cache<Stack>, 'get'>): PullRequestStatus {
  const mark = (preview: StackPreview): StackPreview => {
    const stack = stacks.get(preview);
    if (!stack) return preview;
    const { settledRun = lastApplyOf(stack) } = preview;
    const hasMovedOn = settledRun !== lastApplyOf(stack) || preview.generation !== stack.metadata.generation;
    return { ...preview, settledRun, outdated: (preview.state === 'Planned' && hasMovedOn) || undefined };
  };
  return { ...status, stacks: status.stacks.map(mark) };
}

/** An apply that is under way counts already, because a preview waits for it to end. */
function lastApplyOf({ status }: Stack): string {
  return (status?.lastRun?.phase === 'Applying' ? status.lastRun.name : status?.settled?.run) ?? '';
}
