import { clip, hclValue, withoutCredentials } from '@terrapulse/text';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Masker } from './masker';

const SEEDED = { seed: 9, numRuns: 300 };
const textOf = (units: string, minLength: number, maxLength: number) =>
  fc.string({ unit: fc.constantFrom(...Array.from(units)), minLength, maxLength });

// Only the secrets contain capitals and digits, so none of those may remain after masking.
const half = textOf('ABCDEFGH0123456789', 8, 20);
const awkward = textOf('"\\<>&$%{}/+=:@\' \té✓😀', 0, 8);
const secret = fc.tuple(half, awkward, half).map((parts) => parts.join(''));
const around = textOf('xyz "\\\n=', 0, 20);
const quoted = (text: string) => JSON.stringify(text);

function masked(secrets: string[], text: string): string {
  const masker = new Masker();
  masker.add(secrets);
  return masker.mask(text);
}

describe('a secret is hidden', () => {
  it.each<[string, (text: string) => string]>([
    ['as it is', (text) => text],
    ['in JSON', quoted],
    ['in JSON within JSON', (text) => quoted(quoted(text))],
    [
      "in Go's JSON",
      (text) => quoted(text).replaceAll('<', '\\u003c').replaceAll('>', '\\u003e').replaceAll('&', '\\u0026'),
    ],
    ['in HCL', hclValue],
    ['in a URL', encodeURIComponent],
    ['in a form', (text) => new URLSearchParams({ x: text }).toString()],
    ['in a message on one line', (text) => text.replace(/\s+/g, ' ')],
  ])('%s', (_, encode) => {
    const property = fc.property(secret, around, around, (value, before, after) => {
      expect(masked([value], before + encode(value) + after)).not.toMatch(/[A-H0-9]/);
    });
    fc.assert(property, SEEDED);
  });

  it('in base64, wherever it starts', () => {
    const property = fc.property(secret, around, around, (value, before, after) => {
      const encoded = Buffer.from(before + value + after).toString('base64');
      const left = masked([value], encoded).replace('***', '');
      // One character at either end may remain, because it also encodes part of a neighbouring byte.
      expect(encoded.length - left.length).toBeGreaterThanOrEqual(Math.floor((Buffer.byteLength(value) * 4) / 3) - 1);
    });
    fc.assert(property, SEEDED);
  });

  it('where it overlaps another', () => {
    const property = fc.property(half, half, half, (a, b, c) => {
      expect(masked([a + b, b + c], `x${a}${b}${c}y`)).toBe('x***y');
    });
    fc.assert(property, SEEDED);
  });

  it('when it is truncated, unless fewer than six characters are left', () => {
    const property = fc.property(secret, fc.nat(40), (value, at) => {
      expect(masked([value], clip(`xy ${value}`, at + 4))).not.toMatch(/[A-H0-9]{6}/);
      expect(masked([value], `status x. output: . Output: ${value.slice(at)}\nxy`)).not.toMatch(/[A-H0-9]{6}/);
    });
    fc.assert(property, SEEDED);
  });

  it.each<[string, (part: string) => string]>([
    ['a line', (part) => `first line\r\n  ${part}\r\nlast line`],
    ['a member of JSON', (part) => quoted({ a: [{ b: `one\n${part}` }] } as never)],
    ['a string of HCL', (part) => `name = { a = ${hclValue(part)} }`],
    ['the password of a URL', (part) => `amqps://user:${encodeURIComponent(part)}@host/path`],
  ])('when it is only %s within a larger secret', (_, whole) => {
    fc.assert(
      fc.property(secret, (part) => void expect(masked([whole(part)], `<${part}>`)).toBe('<***>')),
      SEEDED,
    );
  });

  it.each(['DB_PASSWORD=hunter22', "token: 'hunter22'", 'Server=db;Password=hunter22;Port=1', 'secret_key = hunter22'])(
    'when it is the credential in %s',
    (whole) => expect(masked([whole], 'a hunter22 b')).toBe('a *** b'),
  );
});

it.each([
  ['YAML', "db:\n  user: admin\n  pass: 'it''s a secret' # old\n", "it's a secret"],
  ['YAML with a BOM and CRLF', '\ufeffpass: a secret\r\nother: 1\r\n', 'a secret'],
  ['YAML, as a number in another notation', 'pin: 0x1F4A7\n', '128167'],
  ['YAML with escapes', 'pass: "a\\x20secret"\n', 'a secret'],
  ['YAML, over two lines', '- a\n  secret\n', 'a secret'],
  ['YAML that is nested very deeply', `${'['.repeat(50_000)}a secret`, 'a secret'],
  ['folded YAML', 'pass: >-\n  one\n  two\n', 'one two'],
  ['the second document of YAML', 'a: 1\n---\nkeys: [first-key, second-key]\n', 'second-key'],
  ['YAML after long comments', `${'# about this file\n'.repeat(500)}pass: a secret\n`, 'a secret'],
  ['a variables file, as a number', 'pin = 73502641 # of the vault\n', '73502641'],
  ['a variables file, as a number in a list', 'pins = [\r\n  7350,\r\n  2641\r\n]\r\n', '2641'],
  ['an env file', "export DSN='a secret'\n", 'a secret'],
])('hides a value within %s', (_, whole, value) => expect(masked([whole], `<${value}>`)).toBe('<***>'));

it('hides a secret of four or five characters only as a whole word', () => {
  expect(masked(['prod'], 'echo prod. "a\\nprod" x=prod product prod-db envs/prod/main.tf')).toBe(
    'echo ***. "a\\n***" x=*** product prod-db envs/prod/main.tf',
  );
});

it('leaves a region readable, but not a secret under a key such as `zone`', () => {
  const secrets = ['eu-west-1', 'location: westeurope\nzone: x9Kq2mZ7', 'region = "us-east-2"\nkey = "hunter22"'];
  expect(masked(secrets, 'arn:aws:sqs:eu-west-1:1:q westeurope x9Kq2mZ7 region = "us-east-2" hunter22')).toBe(
    'arn:aws:sqs:eu-west-1:1:q westeurope *** region = "us-east-2" ***',
  );
});

it("leaves a document's CIDR ranges and names built from its words readable, also in a later job", () => {
  const masker = new Masker();
  masker.add(['env: production\nallow:\n  - 10.0.0.0/16\n  - ::/0\npass: swordfish\nseed: x9Kq2mZ7\n', '0.0.0.0/0']);
  const text = '["10.0.0.0/16", "::/0", "0.0.0.0/0"] "production-db" "production" a-swordfish a-x9Kq2mZ7';
  const shown = '["10.0.0.0/16", "::/0", "0.0.0.0/0"] "production-db" "***" a-*** a-***';
  expect(masker.mask(text)).toBe(shown);
  expect(masked(masker.findOriginals(text), text)).toBe(shown);
  expect(masked(['env: production', 'production', '10.0.0.0/16'], 'production-db 10.0.0.0/16')).toBe('***-db ***');
});

it('leaves the text around secrets unchanged', () => {
  const property = fc.property(fc.array(secret), fc.array(around), (secrets, texts) => {
    const [value = ''] = secrets;
    const gaps = texts.map((text) => `(${text})`);
    expect(masked(secrets, gaps.join(value))).toBe(gaps.join(value && '***'));
  });
  fc.assert(property, SEEDED);
  expect(masked(['true', '443', '{\n},\n'], 'true 443 },')).toBe('true 443 },');
});

it('masks arbitrary secrets in arbitrary text', () => {
  const anything = fc.string({ unit: 'binary', minLength: 6 }).filter((text) => text.trim().length >= 6);
  const property = fc.property(anything, fc.string({ unit: 'binary' }), (value, text) => {
    expect(masked([value], text + value + text)).not.toContain(value.trim());
  });
  fc.assert(property, SEEDED);
});

it('copes with a long repetitive secret, and with thousands of secrets', () => {
  const lines = Array.from({ length: 5000 }, (_, index) => `${index * 7919} of many`);
  const text = `${'w'.repeat(1_800_000)} ${lines.join('|')}`;
  expect(masked(['w'.repeat(900_000), lines.join('\n')], text)).toBe(`****** ${lines.map(() => '***').join('|')}`);
});

it('copes with a secret that has thousands of escaped quotes', () => {
  const escaped = '\\"'.repeat(200_000);
  expect(masked([escaped], `<${escaped}>`)).toBe('<***>');
});

describe('a URL', () => {
  it('loses its password, whatever its scheme', () => {
    const scheme = fc.constantFrom('https', 'HTTP', 'git::https', 'git+ssh', 'ssh', 'git', 'socks5h', 'mysql', 'tfr');
    const password = fc.tuple(textOf('ABCDEFGH', 1, 9), fc.constantFrom('', '/', '@', ':', '%2F', '#?"'), half);
    const property = fc.property(scheme, password, around, (how, parts, text) => {
      const shown = withoutCredentials(`${text} ${how}://user:${parts.join('')}@host:x/path ${text}`);
      expect(shown.slice(text.length + how.length + 1)).toMatch(/^:\/\/(user:)?\*\*\*@host:x\/path /);
    });
    fc.assert(property, SEEDED);
  });

  it.each([
    ['https://token@host/a', 'https://***@host/a'],
    [
      'https://host/a?ref=v1&private_token=abc&X-Amz-Signature=d',
      'https://host/a?ref=v1&private_token=***&X-Amz-Signature=***',
    ],
    ...[
      'ssh://git@host/a',
      'git@host:a/b',
      'https://host:8443/a@v1',
      'http://[::1]:80/a@b',
      'oci://host/a@sha256:0',
    ].map((url) => [url, url]),
  ])('%s is shown as %s', (url, shown) => expect(withoutCredentials(url)).toBe(shown));
});
