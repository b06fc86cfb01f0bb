import { expect, it } from 'vitest';
import { waitingPrerequisitesOf } from './dependencies';

it.each([
  [false, { 'ns/app': ['ns/network'], 'ns/network': [] }],
  [true, { 'ns/app': [], 'ns/network': ['ns/app'] }],
])('orders waiting plans by their dependencies, and in reverse if they destroy (%s)', (destroy, expected) => {
  const stack = (name: string, dependsOn: object[]): any => ({
    metadata: { namespace: 'ns', name },
    spec: { destroy, dependsOn },
    status: { pendingPlan: { id: name }, lastRun: { name } },
  });
  const stacks = [stack('network', []), stack('app', [{ name: 'network' }])];
  expect(Object.fromEntries(waitingPrerequisitesOf(stacks))).toEqual(expected);
});
