import { holding, showing, TOFU, TERRAFORM, type Cases } from '../case';

const named = (version: number) => `variable "name" {}\n${showing('label', `"\${var.name}-${version}"`)}`;
const calling = (source: string) =>
  `module "app" {\n source = "${source}"\n name = "web"\n}\noutput "label" { value = module.app.label }\n`;

const lockFile = (version: string) =>
  ['registry.terraform.io', 'registry.opentofu.org']
    .map((host) => `provider "${host}/hashicorp/random" {\n  version = "${version}"\n}\n`)
    .join('\n');

export const modules: Cases = {
  'an environment calls nested modules above its folder': {
    paths: ['envs/prod'],
    commits: [
      {
        'envs/prod/main.tf': `
          module "service" {
            for_each = toset(["api", "web"])
            source   = "../../modules/service"
            name     = each.key
          }
          output "services" { value = module.service }`,
        'envs/dev/main.tf': holding('dev', '1'),
        'modules/service/main.tf': `
          variable "name" {}
          module "label" {
            count  = 1
            source = "../label"
            name   = var.name
          }
          output "label" { value = module.label[0].label }
          output "paths" { value = [path.root, path.module, basename(path.cwd), basename(dirname(path.cwd))] }`,
        'modules/label/main.tf': named(1),
      },
      { 'modules/label/main.tf': named(2) },
    ],
  },
  'a git module moves to another tag, and runs a script of its own': {
    ...TOFU,
    repositories: {
      'modules.git': [
        {
          'label/main.tf': named(1),
          'app/run.sh': { executable: '#!/bin/sh\necho ran $1 >> $EFFECTS\n' },
          'app/start.sh': { link: 'run.sh' },
          'app/main.tf': `
            variable "name" {}
            ${calling('../label')}
            resource "terraform_data" "run" {
              triggers_replace = module.app.label
              provisioner "local-exec" { command = "\${path.module}/start.sh \${module.app.label}" }
            }`,
        },
        { 'label/main.tf': named(2) },
      ],
    },
    commits: [
      { 'main.tf': calling('git::@GIT@/modules.git//app?ref=v1') },
      { 'main.tf': calling('git::@GIT@/modules.git//app?ref=v2&depth=1') },
    ],
  },
  'a module that cannot be found changes nothing': {
    ...TERRAFORM,
    fails: { 2: /Unreadable module directory/, 3: /Unreadable module directory/ },
    commits: [{ 'main.tf': calling('./app'), 'app/main.tf': named(1) }, { app: null }],
  },
  'a provider with an alias is passed to a module, which is then taken out': {
    commits: [
      {
        'providers.tf': 'provider "random" { alias = "east" }',
        'main.tf': `
          module "db" {
            source    = "./db"
            providers = { random.primary = random.east }
          }
          output "password" {
            value     = module.db.password
            sensitive = true
          }`,
        'db/main.tf': `
          terraform {
            required_providers {
              random = { source = "hashicorp/random", configuration_aliases = [random.primary] }
            }
          }
          resource "random_password" "admin" {
            provider = random.primary
            length   = 20
            special  = false
          }
          output "password" { value = random_password.admin.result }`,
      },
      { 'main.tf': holding('replacement', '1') },
    ],
  },
  'a provider that only the state still needs is installed to destroy with': {
    commits: [{ 'main.tf': 'resource "random_id" "suffix" { byte_length = 8 }' }, { 'main.tf': showing('a', '1') }],
  },
  'a committed lock file is obeyed': {
    fails: { 2: /3\.1\.0/, 3: /3\.1\.0/ },
    commits: [
      { '.terraform.lock.hcl': lockFile('3.9.0'), 'main.tf': 'resource "random_uuid" "a" {}' },
      { '.terraform.lock.hcl': lockFile('3.1.0'), 'more.tf': holding('b', '1') },
    ],
  },
  'a provider has an instance for each region': {
    ...TOFU,
    vars: { regions: ['eu', 'us'], retired: [] },
    later: { vars: { regions: ['eu', 'us'], retired: ['us'] } },
    commits: [
      {
        'main.tf': `
          variable "regions" { type = set(string) }
          variable "retired" { type = set(string) }
          provider "random" {
            alias    = "by_region"
            for_each = var.regions
          }
          resource "random_uuid" "a" {
            for_each = setsubtract(var.regions, var.retired)
            provider = random.by_region[each.key]
          }`,
      },
      { 'README.md': 'One region is retired.' },
    ],
  },
  'Terraform refuses a folder of .tofu files': {
    ...TERRAFORM,
    spec: { backend: { mode: 'Managed' } },
    fails: { 2: /no (configuration|\.tf) files/i },
    commits: [
      { 'main.tf': holding('db', '1') },
      { 'main.tf': null, 'main.tofu': holding('db', '1') },
      { 'main.tf': holding('db', '2'), 'main.tofu': null },
    ],
  },
  'a folder with only a hidden .tf file is refused': {
    spec: { backend: { mode: 'Managed' } },
    fails: { 2: /no (configuration|\.tf) files/i },
    commits: [
      { 'main.tf': holding('db', '1'), '._main.tf': 'left by macOS' },
      { 'main.tf': null },
      { 'main.tf': holding('db', '2') },
    ],
  },
  "OpenTofu meets Terraform's lock file, and a module names its provider's registry": {
    ...TOFU,
    commits: [
      {
        '.terraform.lock.hcl': 'provider "registry.terraform.io/hashicorp/random" {\r\n  version = "3.9.0"\r\n}\r\n',
        'main.tf': 'resource "random_uuid" "a" {}',
      },
      {
        'versions.tf':
          'terraform {\n required_providers {\n old = { source = "registry.terraform.io/hashicorp/random" }\n }\n}',
        'more.tf': 'resource "random_uuid" "b" { provider = old }',
      },
    ],
  },
};
