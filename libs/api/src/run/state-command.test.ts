import { expect, it } from 'vitest';
import { runSpec } from './spec';

const accepts = (stateCommand: object, more: object = {}) =>
  runSpec.safeParse({ stack: 'app', stateCommand, ...more }).success;

it.each([
  [{ name: 'list', addresses: [] }, true],
  [{ name: 'show', addresses: [] }, false],
  [{ name: 'mv', addresses: ['a.a', 'a.b'] }, true],
  [{ name: 'mv', addresses: ['a.a'] }, false],
  [{ name: 'rm', addresses: [] }, false],
  [{ name: 'rm', addresses: ['a.a'], id: 'x' }, false],
  [{ name: 'import', addresses: ['a.a'], id: '-x' }, true],
  [{ name: 'import', addresses: ['a.a'] }, false],
])('checks the arguments of %j', (command, isValid) => {
  expect(accepts(command)).toBe(isValid);
});

it.each([{ destroy: true }, { refreshOnly: true }, { targets: ['a.a'] }, { replace: ['a.a'] }, { recover: {} }])(
  'refuses a command on the state together with %j',
  (more) => {
    expect(accepts({ name: 'rm', addresses: ['a.a'] }, more)).toBe(false);
  },
);
