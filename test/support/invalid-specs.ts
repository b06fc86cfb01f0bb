const inline = { inline: { 'main.tf': '' } };
const git = { git: { url: 'https://example.com/x' } };
const previews = { forge: 'Gitea', secretRef: { name: 'forge' } };

/**
 * Stack specs that both the Kubernetes API server and `terrapulse serve` must refuse. Each row has a title, the spec,
 * and a pattern that both error messages must match.
 */
export const INVALID_SPECS: [string, object, RegExp][] = [
  ['no source', {}, /source/],
  ['an empty source', { source: {} }, /exactly one/],
  ['two sources', { source: { ...inline, git: { url: 'https://example.com/x' } } }, /exactly one/],
  ['a branch and a tag', { source: { git: { url: 'https://example.com/x', branch: 'a', tag: 'b' } } }, /at most one/],
  ['a URL that is a flag', { source: { git: { url: '--upload-pack=x' } } }, /source\.git\.url/],
  ['a short commit', { source: { git: { url: 'https://example.com/x', commit: 'abc123' } } }, /source\.git\.commit/],
  ['a path that climbs out', { source: inline, path: 'a/../..' }, /relative to the source's root/],
  ['an absolute path', { source: inline, path: '/etc' }, /relative to the source's root/],
  ['a duration with no unit', { source: inline, timeouts: { plan: '10' } }, /timeouts\.plan/],
  ['a duration of nothing', { source: inline, timeouts: { heartbeat: '0s' } }, /between 1s and 500h/],
  ['an unknown mode', { source: inline, approval: { mode: 'auto' } }, /Auto/],
  [
    'Managed state with settings',
    { source: inline, backend: { mode: 'Managed', config: { a: 1 } } },
    /cannot be combined/,
  ],
  [
    'a state name with a backend type',
    { source: inline, backend: { stateName: 'a', type: 's3' } },
    /cannot be combined/,
  ],
  ['previews without planAs', { source: git, previews }, /read-only credentials in planAs/],
  ['previews of an inline source', { source: inline, previews, planAs: {} }, /previews need source.git/],
  ['Reviewed without previews', { source: git, approval: { mode: 'Reviewed' } }, /Reviewed needs previews/],
  ['a local backend', { source: inline, backend: { type: 'local' } }, /use mode Managed/],
  [
    'settings from nowhere',
    { source: inline, backend: { configFrom: [{ optional: true }] } },
    /exactly one of secretRef/,
  ],
  [
    'a settings file outside the source',
    { source: inline, backend: { configFiles: ['../x'] } },
    /relative to the source's root/,
  ],
  ['Managed state with a block', { source: inline, backend: { mode: 'Managed', hcl: 'x' } }, /cannot be combined/],
  ['inputs for a file', { source: inline, varsFrom: [{ file: 'a', inputs: [] }] }, /inputs can only go with values/],
  ['a health check of nothing', { source: inline, healthChecks: [{ name: 'a' }] }, /exactly one of tcp and http/],
  ['a webhook that is no URL', { source: inline, planWebhooks: [{ url: 'a', test: 'yes' }] }, /planWebhooks.*url/],
  ['a workspace that is a path', { source: inline, workspace: '../x' }, /workspace/],
  ['a pool in another namespace', { source: inline, runner: { pool: 'other/a' } }, /runner\.pool/],
  ['a priority that is a word', { source: inline, runner: { priority: 'high' } }, /runner\.priority/],
  ['a module that is a path', { source: { module: { source: '../x' } } }, /source\.module\.source/],
  ['a version that is no constraint', { source: inline, engine: { version: 'latest' } }, /engine\.version/],
  ['no parallelism', { source: inline, engine: { parallelism: 0 } }, /engine\.parallelism/],
  ['variables from two places', { source: inline, varsFrom: [{ file: 'a', values: {} }] }, /exactly one of file/],
  ['items of a file', { source: inline, varsFrom: [{ file: 'a', items: [{ key: 'a' }] }] }, /cannot pick from a file/],
  [
    'a Secret in another namespace',
    { source: inline, varsFrom: [{ secretRef: { name: 'a', namespace: 'b' } }] },
    /namespace/,
  ],
  [
    'two values for a variable',
    { source: inline, env: [{ name: 'A', value: '', valueFrom: { secretKeyRef: { name: 'a', key: 'a' } } }] },
    /at most one of value/,
  ],
  ['a value from nowhere', { source: inline, env: [{ name: 'A', valueFrom: {} }] }, /exactly one of secretKeyRef/],
  ['an environment from nowhere', { source: inline, envFrom: [{ prefix: 'A' }] }, /exactly one of secretRef/],
  ['a file from nowhere', { source: inline, files: [{ path: 'a' }] }, /exactly one of secretRef/],
  [
    'a file outside its folder',
    { source: inline, files: [{ secretRef: { name: 'a', key: 'a' }, path: '../a' }] },
    /without '\.\.'/,
  ],
  [
    'a URL for a host',
    { source: inline, credentials: [{ host: 'https://a', secretRef: { name: 'a' } }] },
    /credentials.*host/,
  ],
];
