import { expect, it } from 'vitest';
import { cloneUrlOf, locateForge } from './locate';

it.each([
  ['GitHub', 'https://github.com/acme/infra', 'https://api.github.com', 'acme/infra'],
  ['GitHub', 'https://ci:secret@GitHub.com/acme/infra.git/', 'https://api.github.com', 'acme/infra'],
  ['GitHub', 'git@github.com:acme/infra.git', 'https://api.github.com', 'acme/infra'],
  ['GitHub', 'ssh://git@ssh.github.com:443/acme/.github', 'https://api.github.com', 'acme/.github'],
  ['GitHub', 'acme@acme.ghe.com:ops/infra.git', 'https://api.acme.ghe.com', 'ops/infra'],
  ['GitHub', 'https://git.example.com:8443/acme/infra', 'https://git.example.com:8443/api/v3', 'acme/infra'],
  ['GitLab', 'https://gitlab.com/acme/ops/aws/infra.git', 'https://gitlab.com/api/v4', 'acme/ops/aws/infra'],
  ['GitLab', 'ssh://git@git.example.com:2222/acme/ops/infra', 'https://git.example.com/api/v4', 'acme/ops/infra'],
  ['GitLab', 'git@git.example.com:2024/infra.git', 'https://git.example.com/api/v4', '2024/infra'],
  ['Gitea', 'http://gitea/acme/infra.git', 'http://gitea/api/v1', 'acme/infra'],
  ['Gitea', 'http://[2001:db8::1]:3000/acme/infra', 'http://[2001:db8::1]:3000/api/v1', 'acme/infra'],
  ['Gitea', 'https://example.com/tools/git/acme/infra', 'https://example.com/tools/git/api/v1', 'acme/infra'],
] as const)('finds the API of %s from %s', (kind, gitUrl, apiUrl, repository) => {
  expect(locateForge({ kind, gitUrl })).toEqual({ kind, apiUrl, repository });
  expect(locateForge({ kind, gitUrl, apiUrl: '' })).toEqual({ kind, apiUrl, repository });
});

it.each([
  ['https://example.com/lab/acme/ops/infra.git', 'https://example.com/lab/api/v4/', 'acme/ops/infra'],
  ['git@example.com:lab/infra.git', 'https://example.com/lab/api/v4', 'lab/infra'],
  ['https://git.example.com/acme/infra.git', 'https://u:p@example.com/lab/api/v4', 'acme/infra'],
])("tells GitLab's sub-path from a group in %s, given %s", (gitUrl, apiUrl, repository) => {
  const found = locateForge({ kind: 'GitLab', gitUrl, apiUrl });
  expect(found).toEqual({ kind: 'GitLab', apiUrl: 'https://example.com/lab/api/v4', repository });
});

it.each([
  ['Gitea', '/srv/git/infra', undefined, 'names no forge'],
  ['Gitea', 'file:///srv/acme/infra', undefined, 'names no forge'],
  ['Gitea', 'git://example.com/acme/infra', undefined, 'names no forge'],
  ['Gitea', 'https://ci:secret@example.com/infra.git', undefined, 'the path "/infra"'],
  ['Gitea', 'https://example.com/acme/..', undefined, 'not that of a repository'],
  ['GitHub', 'https://github.com/acme/infra/tree/main', undefined, 'not that of a repository'],
  ['GitLab', 'https://gitlab.com/acme/infra/-/tree/main', undefined, 'not that of a repository'],
  ['GitLab', 'https://gitlab.com/acme/infra', 'gitlab.com/api/v4', 'spec.previews.apiUrl'],
] as const)('refuses %s at %s with the API %s', (kind, gitUrl, apiUrl, message) => {
  const failure = expect.objectContaining({ reason: 'InvalidSpec', message: expect.stringContaining(message) });
  expect(() => locateForge({ kind, gitUrl, apiUrl })).toThrow(expect.objectContaining({ failure }));
});

it.each([
  ['https://api.github.com', 'https://github.com/acme/infra.git'],
  ['https://api.acme.ghe.com', 'https://acme.ghe.com/acme/infra.git'],
  ['https://api.example.com/api/v3', 'https://api.example.com/acme/infra.git'],
  ['http://gitea:3000/git/api/v1', 'http://gitea:3000/git/acme/infra.git'],
])('clones from the forge whose API is %s', (apiUrl, cloneUrl) => {
  expect(cloneUrlOf({ kind: 'GitHub', apiUrl, repository: 'acme/infra' })).toBe(cloneUrl);
});
