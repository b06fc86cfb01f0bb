import { expect, it } from 'vitest';
import { maskedJsonOf, parseOutputs } from './outputs';

const shown = (value: unknown) =>
  JSON.parse(maskedJsonOf(parseOutputs(JSON.stringify({ o: { value } }))[0]!) as string);

it("hides a URL's password in an output, though no Secret gave it", () => {
  expect(shown({ urls: ['postgres://u:hunter2@db/x', 'say "https://h/?token=abc" twice'] })).toEqual({
    urls: ['postgres://u:***@db/x', 'say "https://h/?token=***" twice'],
  });
});

it('does not take a URL and a later address for one', () => {
  const value = { url: 'https://host', mail: ['a@example.com'], lines: 'https://host\nb@example.com' };
  expect(shown(value)).toEqual(value);
});
