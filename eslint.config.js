import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import reactHooks from 'eslint-plugin-react-hooks';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';

/** The base libraries, which most other libraries of the control plane may import. */
const CORE = ['api', 'repairs', 'platform', 'controller', 'storage'];

/**
 * For each project's Nx tag, the libraries that the project may import. Every project may also import `text` and
 * `failures`. docs/architecture.md has the same table.
 */
const ALLOWED_IMPORTS = {
  'lib:text': [],
  'lib:failures': [],
  'lib:procfs': [],
  'lib:masking': [],
  'lib:state-file': [],
  'lib:repairs': ['state-file'],
  'lib:protocol': [],
  'lib:credentials': [],
  'lib:downloads': ['credentials'],
  'lib:forges': ['credentials'],
  'lib:engine': ['state-file'],
  'lib:api': ['repairs'],
  'lib:platform': ['api'],
  'lib:actions': ['api', 'platform'],
  'lib:controller': ['api', 'platform'],
  'lib:storage': ['api', 'platform', 'controller', 'protocol'],
  'lib:kubernetes': [...CORE, 'credentials'],
  'lib:local': [...CORE, 'procfs'],
  'lib:s3': CORE,
  'lib:mirror': [...CORE, 'credentials', 'downloads'],
  'lib:inputs': [...CORE, 'credentials', 'protocol'],
  'lib:state': [...CORE, 'state-file'],
  'lib:gateway': [...CORE, 'protocol'],
  'lib:runners': [...CORE, 'gateway'],
  'lib:policies': [...CORE, 'masking'],
  'lib:runs': [...CORE, 'runners', 'state', 'protocol', 'policies'],
  'lib:stacks': [...CORE, 'inputs', 'state'],
  'lib:stack-sets': [...CORE, 'inputs'],
  'lib:plan-groups': CORE,
  'lib:previews': [...CORE, 'credentials', 'forges', 'inputs', 'plan-groups'],
  'lib:notifiers': [...CORE, 'credentials', 'inputs', 'state'],
  'lib:tofu-controller': [...CORE, 'state'],
  'lib:dashboard': [...CORE, 'state', 'actions', 'credentials', 'plan-groups'],
  'lib:server': [
    ...CORE,
    's3',
    'inputs',
    'state',
    'gateway',
    'runners',
    'runs',
    'policies',
    'stacks',
    'stack-sets',
    'previews',
    'notifiers',
    'tofu-controller',
  ],
  // The agent may not import `api`, because `api` depends on zod, which would make the agent's bundle large.
  'app:agent': ['repairs', 'procfs', 'protocol', 'credentials', 'downloads', 'engine', 'masking'],
  'app:dashboard': ['api', 'repairs', 'dashboard'],
  'app:control-plane': [...CORE, 'server', 'kubernetes', 'mirror', 'dashboard'],
  'app:cli': [
    ...CORE,
    'actions',
    'state',
    'engine',
    'policies',
    'plan-groups',
    'dashboard',
    'tofu-controller',
    'server',
    'kubernetes',
    'local',
    's3',
    'mirror',
  ],
  'dev:tools': [
    ...CORE,
    'protocol',
    'inputs',
    'state',
    'tofu-controller',
    'server',
    'kubernetes',
    'local',
    'mirror',
    'gateway',
  ],
};

/** npm packages whose use is restricted. Each package may be imported only by the projects listed for it. */
const CONFINED = {
  '@kubernetes/client-node': ['lib:kubernetes'],
  '@grpc/grpc-js': ['lib:protocol', 'lib:gateway', 'app:agent', 'dev:tools'],
  '@aws-sdk/client-s3': ['lib:s3', 'dev:tools'],
  'prom-client': ['lib:server', 'lib:mirror'],
  '@octokit/*': ['lib:forges'],
  '@gitbeaker/*': ['lib:forges'],
  openpgp: ['lib:downloads'],
  hono: ['lib:server', 'lib:dashboard', 'lib:mirror'],
  'hono/*': ['lib:server', 'lib:dashboard', 'lib:mirror'],
  '@hono/node-server*': ['lib:server', 'lib:dashboard', 'lib:mirror'],
  '@cdktn/hcl2json': ['lib:inputs'],
  'openid-client': ['lib:dashboard'],
  croner: ['lib:policies'],
  libsql: ['lib:local'],
};

const depConstraints = Object.entries(ALLOWED_IMPORTS).map(([tag, libs]) => ({
  sourceTag: tag,
  onlyDependOnLibsWithTags: ['text', 'failures', ...libs].map((lib) => `lib:${lib}`),
  bannedExternalImports: Object.keys(CONFINED).filter((name) => !CONFINED[name].includes(tag)),
}));

export default defineConfig(
  { ignores: ['dist', '.nx', '**/generated'] },
  js.configs.recommended,
  { languageOptions: { globals: { process: 'readonly', console: 'readonly', URL: 'readonly' } } },
  {
    files: ['**/*.{ts,tsx}'],
    extends: [typescript.configs.strict],
    plugins: { '@nx': nx },
    rules: {
      '@nx/enforce-module-boundaries': [
        'error',
        { depConstraints: [...depConstraints, { sourceTag: 'dev:test', onlyDependOnLibsWithTags: ['*'] }] },
      ],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      eqeqeq: 'error',
    },
  },
  {
    files: ['{apps,libs}/*/src/**/*.{ts,tsx}', 'tools/src/**/*.ts'],
    ignores: ['**/*.test.ts'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: {
      parserOptions: {
        project: ['./tsconfig.json', './apps/dashboard/tsconfig.json'],
        tsconfigRootDir: import.meta.dirname,
      },
    },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  {
    files: ['apps/dashboard/**/*.{ts,tsx}'],
    plugins: { 'react-hooks': reactHooks },
    rules: {
      'react-hooks/rules-of-hooks': 'error',
      'react-hooks/exhaustive-deps': 'error',
      'no-restricted-syntax': [
        'error',
        { selector: 'JSXAttribute[name.name="dangerouslySetInnerHTML"]', message: "Users' text stays text." },
      ],
    },
  },
  {
    files: ['test/**/*.ts'],
    rules: {
      // Each folder of test/ is an Nx project, and Nx normally forbids relative imports between projects. This allows
      // the suites to import the folders of shared test code by relative path.
      '@nx/enforce-module-boundaries': [
        'error',
        { allow: [String.raw`^(\.\./)+(support|contract|edits|model|releases|stopped-applies)(/|$)`] },
      ],
    },
  },
  {
    files: ['**/*.test.ts', 'test/**/*.ts'],
    rules: {
      '@typescript-eslint/no-explicit-any': 'off',
      '@typescript-eslint/no-non-null-assertion': 'off',
      'no-restricted-properties': [
        'error',
        { property: 'configureGlobal', message: 'Test files share a process. Give the options to each fc.assert.' },
      ],
    },
  },
);
