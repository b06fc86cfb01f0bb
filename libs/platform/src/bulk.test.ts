import { randomBytes } from 'node:crypto';
import { sha256 } from '@terrapulse/api';
import { expect, test } from 'vitest';
import { concatInSlices, sha256InSlices } from './bulk';

test.each([0, 1, 7])('%i pieces are joined and hashed as they would be in one go', async (count) => {
  const pieces = Array.from({ length: count }, () => randomBytes(999_999));
  const whole = await concatInSlices(pieces);
  expect(whole.equals(Buffer.concat(pieces))).toBe(true);
  expect(await sha256InSlices(whole)).toBe(sha256(whole));
});

test('other work gets a turn while large content is joined or hashed', async () => {
  const piece = Buffer.alloc(3_000_000);
  for (const work of [() => concatInSlices([piece, piece]), () => sha256InSlices(piece)]) {
    let hadTurn = false;
    setImmediate(() => (hadTurn = true));
    await work();
    expect(hadTurn).toBe(true);
  }
});
