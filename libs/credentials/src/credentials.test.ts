import { expect, it } from 'vitest';
import { parseAddress } from './address';
import { credentialUsedFor, readCredential } from './credential';

it.each([
  ['https://me:p@ss@Git.Example.com:8443/a/b.git/', false, 'git.example.com:8443', 'a/b'],
  ['ssh://git@[::1]:22/a/b', true, '[::1]:22', 'a/b'],
  ['git@example.com:123/b.git', true, 'example.com', '123/b'],
  ['example.com:a/b', true, 'example.com', 'a/b'],
  ['git::https://example.com/a.git?ref=v1', false, 'example.com', 'a'],
  ['registry.example.com:8443/acme/vpc/aws', false, 'registry.example.com:8443', 'acme/vpc/aws'],
])('reads %s', (text, ssh, host, path) => {
  expect(parseAddress(text)).toMatchObject({ ssh, host, path });
});

it.each(['/srv/a.git', '../a', 'file:///srv/a'])('finds no host in %s', (text) => {
  expect(parseAddress(text)).toBeUndefined();
});

it("counts a credential as used only for its own host and port, and never a key's passphrase as a password", () => {
  const credentials = [
    readCredential('a.example.com', 'Secret x', { token: 't' }),
    readCredential('b.example.com', 'Secret y', { identity: 'k', known_hosts: 'h', password: 'phrase' }),
  ];
  const addresses = [
    'https://a.example.com/x',
    'https://a.example.com:8443/x',
    'https://b.example.com/x',
    'git@b.example.com:x',
  ];
  expect(addresses.map((address) => credentialUsedFor(address, credentials))).toEqual([
    'the token in Secret x',
    undefined,
    undefined,
    'the SSH key in Secret y',
  ]);
});

it('refuses a value that would add a line of its own to what git is told', () => {
  expect(() => readCredential('a', 'Secret x', { bearerToken: 't\n[core]' })).toThrow(
    'more than one line in bearerToken',
  );
});
