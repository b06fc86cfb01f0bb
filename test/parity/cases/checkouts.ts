import { holding, running, showing, TERRAFORM, TOFU, type Cases } from '../case';

const submodule = (path: string, url: string, name = path) =>
  `[submodule "${name}"]\n\tpath = ${path}\n\turl = ${url}\n`;

export const checkouts: Cases = {
  'a submodule with a submodule of its own moves to another commit': {
    ...TOFU,
    repositories: {
      'labels.git': [{ 'name.txt': 'one' }, { 'name.txt': 'two' }],
      'modules.git': [
        {
          '.gitmodules': submodule('labels', '../labels.git'),
          labels: { submodule: 'labels.git', tag: 'v1' },
          'main.tf': showing('name', 'file("${path.module}/labels/name.txt")'),
        },
        { labels: { submodule: 'labels.git', tag: 'v2' } },
      ],
    },
    commits: [
      {
        '.gitmodules': submodule('vendor/modules', '@GIT@/modules.git'),
        'vendor/modules': { submodule: 'modules.git', tag: 'v1' },
        'main.tf': 'module "m" { source = "./vendor/modules" }\noutput "name" { value = module.m.name }',
      },
      { 'vendor/modules': { submodule: 'modules.git', tag: 'v2' } },
    ],
  },
  'a Stack follows annotated tags': {
    ...TERRAFORM,
    follows: 'tag',
    commits: [{ 'main.tf': showing('a', '1') }, { 'main.tf': showing('a', '2') }],
  },
  'a repository has SHA-256 ids': {
    ...TOFU,
    objectFormat: 'sha256',
    follows: 'commit',
    commits: [{ 'main.tf': showing('a', '1') }, { 'main.tf': showing('a', '2') }],
  },
  'a script asks git for the commit and the root of the checkout': {
    ...TERRAFORM,
    commits: [
      { 'main.tf': running('git rev-parse HEAD && cat "$(git rev-parse --show-toplevel)/VERSION"'), VERSION: '1' },
      { VERSION: '2' },
    ],
  },
  'a .terraform folder was committed by mistake': {
    ...TOFU,
    commits: [
      {
        '.terraform/modules/modules.json':
          '{"Modules":[{"Key":"","Source":"","Dir":"."},{"Key":"app","Source":"./old","Dir":"old"}]}',
        'app/main.tf': holding('a', '1'),
        'main.tf': 'module "app" { source = "./app" }',
      },
      { 'app/main.tf': holding('a', '2') },
    ],
  },
  'a script tags resources with the branch, the remote and the author, after a forced push': {
    ...TOFU,
    follows: 'branch',
    branch: 'release/1.x',
    amends: true,
    commits: [
      {
        'main.tf': running(
          'git branch --show-current && git config --get remote.origin.url && git log -1 --format="%h %an %s" && git ls-files && git diff --quiet HEAD',
        ),
        VERSION: '1',
      },
      { VERSION: '2' },
    ],
  },
  'a script takes the version from the last tag, and counts the commits': {
    ...TERRAFORM,
    commits: [
      { 'main.tf': running('git describe --tags --always --dirty && git rev-list --count HEAD'), VERSION: '1' },
      { VERSION: '2' },
    ],
  },
  '.gitmodules has a renamed entry, a stale one, and one that is never updated': {
    ...TERRAFORM,
    repositories: { 'modules.git': [{ 'main.tf': holding('a', '1') }, { 'main.tf': holding('a', '2') }] },
    commits: [
      {
        '.gitmodules': [
          `${submodule('lib/shared modules', '../modules.git', 'old.name')}\tbranch = main\n`,
          submodule('gone', '@GIT@/deleted.git'),
          `${submodule('docs/theme', '@GIT@/deleted.git')}\tupdate = none\n`,
        ].join(''),
        'lib/shared modules': { submodule: 'modules.git', tag: 'v1' },
        'docs/theme': { submodule: 'modules.git', tag: 'v1' },
        'main.tf': 'module "m" { source = "./lib/shared modules" }',
      },
      { 'lib/shared modules': { submodule: 'modules.git', tag: 'v2' } },
    ],
  },
  'a nested clone was committed by mistake, with no .gitmodules': {
    ...TOFU,
    repositories: { 'tool.git': [{ 'README.md': 'A tool.' }] },
    commits: [
      { 'scratch/tool': { submodule: 'tool.git', tag: 'v1' }, 'main.tf': showing('a', '1') },
      { 'main.tf': showing('a', '2') },
    ],
  },
  'a committed .terraform folder holds a script that the module runs': {
    ...TERRAFORM,
    commits: [
      {
        '.terraform/bin/notify': { executable: '#!/bin/sh\necho notified\n' },
        'main.tf': running('.terraform/bin/notify'),
        VERSION: '1',
      },
      { VERSION: '2' },
    ],
  },
  'a working tree is the source, and a change is reverted': {
    ...TOFU,
    follows: 'directory',
    paths: ['envs/prod'],
    commits: [
      {
        'scripts/deploy.sh': { executable: '#!/bin/sh\nls -A\n' },
        'envs/prod/deploy.sh': { link: '../../scripts/deploy.sh' },
        'envs/prod/main.tf': `${running('./deploy.sh | grep -v terraform')}${showing('site', 'fileset("../../site", "**")')}`,
        'envs/prod/VERSION': '1',
        'site/.well-known/security.txt': '',
        'site/node_modules/a/index.js': '',
        'site/intro.swf': '',
      },
      { 'envs/prod/VERSION': '2' },
      { 'envs/prod/VERSION': '1' },
    ],
  },
  'a module source is the root, and calls its siblings': {
    ...TERRAFORM,
    follows: 'module',
    paths: ['examples/complete'],
    vars: { name: 'given' },
    endsByDeletion: true,
    commits: [
      {
        'main.tf': `variable "name" {}\n${showing('name', 'var.name')}`,
        'examples/complete/terraform.tfvars': 'suffix = "one"',
        'examples/complete/main.tf': `variable "name" {}\nvariable "suffix" {}
          module "this" {
            source = "../.."
            name   = "\${var.name}-\${var.suffix}"
          }
          output "name" { value = module.this.name }`,
      },
      { 'examples/complete/terraform.tfvars': 'suffix = "two"' },
    ],
  },
};
