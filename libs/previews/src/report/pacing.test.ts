import { expect, it } from 'vitest';
import { Pacing, type Situation } from './pacing';

/** Returns the seconds at which a comment is written, if it has news every second. */
function writeTimes(seconds: number, progressAt: (second: number) => Situation['progress']): number[] {
  const pacing = new Pacing();
  return Array.from({ length: seconds + 1 }, (_, second) => second).filter((second) => {
    const situation = { stage: 'one', progress: progressAt(second), isMisleading: false };
    const isDue = pacing.dueAt(situation, second * 1000) <= second * 1000;
    if (isDue) pacing.noteWrite(situation, second * 1000);
    return isDue;
  });
}

it('shows progress ever more rarely, and the result at once', () => {
  expect(writeTimes(1200, (second) => (second < 1200 ? 'working' : 'waiting'))).toEqual([10, 40, 130, 400, 1200]);
});

it('does not write for each of a hundred Stacks that a person approves in turn', () => {
  const times = writeTimes(1000, (second) => (second === 1000 ? 'done' : second % 10 < 5 ? 'waiting' : 'working'));
  expect(times).toEqual([0, 1, 2, 3, 813, 1000]);
});

it("replaces an earlier push's results at once", () => {
  expect(new Pacing().dueAt({ stage: 'two', progress: 'working', isMisleading: true }, 5)).toBe(5);
});
