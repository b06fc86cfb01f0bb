import { API_VERSION, RUN_FINALIZER } from '@terrapulse/api';
import { expect, it } from 'vitest';
import { compact } from './compact';

const run = (phase: string, finalizers: string[] = []): any => ({
  apiVersion: API_VERSION,
  kind: 'Run',
  metadata: { namespace: 'ns', name: 'app-1', finalizers },
  spec: { stack: 'app' },
  status: { phase, message: 'Añadido → 完了', timeline: [] },
});

it('an ended Run reads, copies and serialises as it did', () => {
  const original = run('Succeeded');
  const kept = compact(original);
  expect(kept).not.toBe(original);
  expect({ ...kept.status }).toStrictEqual(original.status);
  expect(JSON.stringify(kept)).toBe(JSON.stringify(original));
  expect(compact(kept)).toBe(kept);
});

it('a changed copy has its own status', () => {
  const kept = compact(run('Succeeded'));
  expect(compact({ ...kept, status: { ...kept.status, message: 'other' } }).status.message).toBe('other');
});

it('leaves alone what is still being worked on', () => {
  for (const object of [run('Planning'), run('Succeeded', [RUN_FINALIZER]), { ...run('Succeeded'), kind: 'Stack' }])
    expect(compact(object)).toBe(object);
});
