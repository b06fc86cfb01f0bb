import { holding, showing, UNIT_ON_TERRAFORM, UNIT_ON_TOFU, type Cases } from '../case';

const ROOT = `
  remote_state {
    backend  = "http"
    generate = { path = "backend.tf", if_exists = "overwrite_terragrunt" }
    config   = { address = "@STATE@/\${path_relative_to_include()}" }
  }\n`;
const INCLUDE = 'include "root" { path = find_in_parent_folders("root.hcl") }\n';
const ECHO = `variable "value" {\n type = any\n default = "default"\n}\n${showing('value', 'var.value')}`;
export const TEXT = `variable "value" { default = "default" }\n${showing('value', 'var.value')}`;

export const terragrunt: Cases = {
  'a unit merges the inputs of its includes, and generates files': {
    terragrunt: true,
    paths: ['live/prod/app'],
    commits: [
      {
        'modules/app/main.tf': `variable "tags" { type = map(string) }\nvariable "id" { type = number }
          module "label" { source = "../label" }
          ${showing('all', '[var.tags, var.id, local.unit]')}`,
        'modules/label/main.tf': holding('label', '1'),
        'live/root.hcl': `${ROOT}
          locals { env = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals }
          generate "unit" {
            path      = "unit.tf"
            if_exists = "overwrite"
            contents  = "locals { unit = \\"\${get_path_from_repo_root()}\\" }"
          }
          inputs = { tags = { env = local.env.name } }`,
        'live/prod/env.hcl': 'locals { name = "prod" }',
        'live/prod/app/terragrunt.hcl': `
          include "root" {
            path           = find_in_parent_folders("root.hcl")
            merge_strategy = "deep"
          }
          terraform { source = "\${get_repo_root()}/modules//app" }
          inputs = { tags = { team = get_env("TEAM", "none") }, id = 12345678901234567890 }`,
      },
      { 'live/prod/env.hcl': 'locals { name = "production" }' },
    ],
  },
  'a unit takes the outputs of its dependency, and not its mocks': {
    ...UNIT_ON_TOFU,
    paths: ['vpc', 'app'],
    follows: 'commit',
    commits: [
      {
        'root.hcl': ROOT,
        'vpc/terragrunt.hcl': INCLUDE,
        'vpc/main.tf': showing('subnets', '["a"]'),
        'app/main.tf': ECHO,
        'app/terragrunt.hcl': `${INCLUDE}
          dependency "vpc" {
            config_path                             = "../vpc"
            mock_outputs                            = { subnets = ["mock"] }
            mock_outputs_allowed_terraform_commands = ["validate", "plan"]
          }
          inputs = { value = dependency.vpc.outputs.subnets }`,
      },
      { 'vpc/main.tf': showing('subnets', '["a", "b"]') },
    ],
  },
  'a git source moves to another tag, with the files of the unit laid over it': {
    ...UNIT_ON_TERRAFORM,
    paths: ['app'],
    repositories: { 'modules.git': [{ 'app/main.tf': TEXT }, { 'app/more.tf': holding('more', '1') }] },
    commits: ['v1', 'v2'].map((tag) => ({
      'root.hcl': ROOT,
      'app/terragrunt.hcl': `${INCLUDE}terraform { source = "git::@GIT@/modules.git//app?ref=${tag}" }`,
      'app/terraform.tfvars': 'value = "from the unit"',
    })),
  },
  'a unit with no backend has var files that win over its inputs': {
    ...UNIT_ON_TERRAFORM,
    commits: [
      {
        'main.tf': TEXT,
        'common.tfvars': 'value = "common"',
        'terragrunt.hcl': `
          terraform {
            extra_arguments "files" {
              commands           = get_terraform_commands_that_need_vars()
              required_var_files = ["\${get_terragrunt_dir()}/common.tfvars"]
              optional_var_files = ["\${get_terragrunt_dir()}/local.tfvars"]
            }
          }
          inputs = { value = "input" }`,
      },
      { 'local.tfvars': 'value = "local"' },
    ],
  },
  'remote_state fills in the empty backend block of a unit in JSON': {
    ...UNIT_ON_TERRAFORM,
    commits: ['one', 'two'].map((value) => ({
      'main.tf': `terraform {\n backend "http" {}\n}\n${TEXT}`,
      'terragrunt.hcl.json': JSON.stringify({
        remote_state: { backend: 'http', config: { address: '@STATE@/app' } },
        inputs: { value },
      }),
    })),
  },
  'prevent_destroy in a unit refuses a destroy': {
    ...UNIT_ON_TOFU,
    fails: { 3: /prevent_destroy/ },
    commits: [{ 'main.tf': showing('db', '1'), 'terragrunt.hcl': '' }, { 'terragrunt.hcl': 'prevent_destroy = true' }],
  },
  'an input differs each time that the unit is read': {
    ...UNIT_ON_TOFU,
    commits: [
      {
        'main.tf': `variable "deploy_id" {}\n${showing('id', 'var.deploy_id')}`,
        'terragrunt.hcl': 'inputs = { deploy_id = uuid() }',
      },
      { 'more.tf': holding('b', '1') },
    ],
  },
  'a source with no module in it is refused': {
    ...UNIT_ON_TOFU,
    paths: ['unit'],
    spec: { backend: { mode: 'Managed' } },
    fails: { 2: /no configuration files/i },
    commits: [
      { 'modules/app/main.tf': holding('db', '1'), 'unit/terragrunt.hcl': 'terraform { source = "../modules//app" }' },
      { 'modules/app/main.tf': null, 'modules/app/v2/main.tf': holding('db', '1') },
    ],
  },
  'a local backend keeps the state beside the unit, and hidden files are copied on request': {
    ...UNIT_ON_TERRAFORM,
    paths: ['unit'],
    endsByDeletion: true,
    commits: [
      {
        'module/main.tf': showing('python', 'file(".python-version")'),
        'module/.python-version': '3.12',
        'unit/terragrunt.hcl': `
          terraform {
            source          = "../module"
            include_in_copy = [".python-version"]
          }
          remote_state {
            backend  = "local"
            generate = { path = "backend.tf", if_exists = "overwrite" }
            config   = { path = "\${get_terragrunt_dir()}/terraform.tfstate" }
          }`,
      },
      { 'module/.python-version': '3.13' },
    ],
  },
  'inputs come from a values file, a feature flag and a command': {
    ...UNIT_ON_TOFU,
    env: { TG_FEATURE: 'tier=paid', TF_VAR_region: 'from the environment' },
    commits: [
      {
        'main.tf': `${ECHO}variable "region" {}\n${showing('region', 'var.region')}`,
        'terragrunt.values.hcl': 'size = 1',
        'terragrunt.hcl': `
          feature "tier" { default = "free" }
          inputs = {
            region = "from the unit"
            value  = [values.size, feature.tier.value, run_cmd("--terragrunt-quiet", "echo", "hi"), "$\${kept}", null]
          }`,
      },
      { 'terragrunt.values.hcl': 'size = 2' },
    ],
  },
  'remote_state encrypts the state': {
    ...UNIT_ON_TOFU,
    passphrases: ['a passphrase of some length'],
    env: { PASSPHRASE: 'a passphrase of some length' },
    commits: [
      {
        'main.tf': showing('a', '1'),
        'terragrunt.hcl': `
          remote_state {
            backend    = "http"
            generate   = { path = "backend.tf", if_exists = "overwrite" }
            config     = { address = "@STATE@/app" }
            encryption = { key_provider = "pbkdf2", passphrase = get_env("PASSPHRASE"), iterations = 200000 }
          }`,
      },
      { 'main.tf': showing('a', '2') },
    ],
  },
  'a unit has a lock file, a generated provider and a download folder of its own': {
    ...UNIT_ON_TERRAFORM,
    paths: ['live/app'],
    workspace: 'prod',
    commits: [
      {
        'module/main.tf': `resource "random_uuid" "a" {}\n${showing('a', 'terraform.workspace')}`,
        'live/terragrunt.hcl': `
          download_dir = "\${get_parent_terragrunt_dir()}/../.cache"
          generate "provider" {
            path      = "provider.tf"
            if_exists = "overwrite"
            contents  = "provider \\"random\\" {}"
          }`,
        'live/app/.terraform.lock.hcl': 'provider "registry.terraform.io/hashicorp/random" {\n  version = "3.9.0"\n}\n',
        'live/app/terragrunt.hcl': 'include { path = find_in_parent_folders() }\nterraform { source = "../../module" }',
      },
      { 'module/more.tf': holding('b', '1') },
    ],
  },
};
