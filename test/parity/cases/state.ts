import { ALL_RELEASES, holding, showing, TERRAFORM, TOFU, type Cases } from '../case';

const backend = (type: string, settings = '') => `terraform {\n backend "${type}" {\n ${settings}\n }\n}\n`;

const COMMITTED_STATE = JSON.stringify({
  version: 4,
  terraform_version: '1.5.7',
  serial: 7,
  lineage: 'from-a-laptop',
  outputs: {},
  resources: ['kept', 'dropped'].map((name) => ({
    mode: 'managed',
    type: 'terraform_data',
    name,
    provider: 'provider["terraform.io/builtin/terraform"]',
    instances: [{ schema_version: 0, attributes: { id: name, input: null, output: null, triggers_replace: null } }],
  })),
});

const PASSPHRASES = ['the first long passphrase', 'the second long passphrase'];
const method = (name: string, passphrase: string) => `
  key_provider "pbkdf2" "${name}" {
    passphrase = ${passphrase}
    iterations = 200000
  }
  method "aes_gcm" "${name}" { keys = key_provider.pbkdf2.${name} }\n`;
const encryption = (body: string) => `terraform {\n encryption {\n${body}\n }\n}\n`;
const FIRST_KEY = method('first', `"${PASSPHRASES[0]}"`);
const SECOND_KEY = method('second', `"${PASSPHRASES[1]}"`);

export const state: Cases = {
  'the module names its http backend': {
    commits: [
      { 'backend.tf': backend('http', 'address = "@STATE@/app"'), 'main.tf': showing('a', '1') + holding('b', '1') },
      { 'main.tf': showing('a', '2') },
    ],
  },
  'a partial backend is completed by a file, a setting and the environment': {
    ...ALL_RELEASES,
    endsByDeletion: true,
    paths: ['infra'],
    backendFiles: ['envs/prod.tfbackend'],
    backendConfig: { address: '@STATE@/prod' },
    env: { TF_HTTP_USERNAME: 'ci', TF_HTTP_PASSWORD: 'a password' },
    commits: [
      {
        'envs/prod.tfbackend': 'address = "@STATE@/overridden"\nretry_max = 1\n',
        'infra/backend.tf': backend('http'),
        'infra/main.tf': showing('a', '1'),
      },
      { 'infra/main.tf': showing('a', '2') },
    ],
  },
  'TF_CLI_ARGS_init completes a backend that an override file sets': {
    ...TERRAFORM,
    env: { TF_CLI_ARGS_init: '-backend-config=address=@STATE@/app' },
    commits: [
      { 'main.tf': backend('local') + showing('a', '1'), 'backend_override.tf': backend('http') },
      { 'more.tf': holding('b', '1') },
    ],
  },
  'a variable chooses the address of the backend': {
    ...TOFU,
    vars: { env: 'prod' },
    commits: [
      {
        'backend.tf': `variable "env" { default = "dev" }\n${backend('http', 'address = "@STATE@/${var.env}"')}`,
        'main.tf': showing('a', 'var.env'),
      },
      { 'more.tf': holding('b', '1') },
    ],
  },
  'terraform_remote_state reads another root module': {
    ...TERRAFORM,
    paths: ['network', 'app'],
    follows: 'commit',
    commits: [
      {
        'network/backend.tf': backend('http', 'address = "@STATE@/network"'),
        'network/main.tf': showing('subnets', '["a", "b"]'),
        'app/backend.tf': backend('http', 'address = "@STATE@/app"'),
        'app/main.tf': `
          data "terraform_remote_state" "network" {
            backend = "http"
            config  = { address = "@STATE@/network" }
          }
          resource "terraform_data" "server" { for_each = toset(data.terraform_remote_state.network.outputs.subnets) }`,
      },
      { 'network/main.tf': showing('subnets', '["b", "c"]') },
    ],
  },
  'a workspace names the resources and picks their settings': {
    ...ALL_RELEASES,
    workspace: 'Prod_eu',
    commits: [
      {
        'main.tf': showing('a', '[terraform.workspace, file("${terraform.workspace}.txt")]'),
        'Prod_eu.txt': 'small',
      },
      { 'Prod_eu.txt': 'large' },
    ],
  },
  'a local backend has a folder of its own for workspaces': {
    ...TOFU,
    workspace: 'staging',
    commits: [
      { 'backend.tf': backend('local', 'workspace_dir = "states"'), 'main.tf': showing('a', 'terraform.workspace') },
      { 'more.tf': holding('b', '1') },
    ],
  },
  'a committed state file is the starting point': {
    heldAt: 1,
    commits: [
      { 'terraform.tfstate': COMMITTED_STATE, 'main.tf': 'resource "terraform_data" "kept" {}' },
      { 'more.tf': showing('b', 'terraform_data.kept.id') },
    ],
  },
  'a local backend names a committed state file above its folder': {
    heldAt: 1,
    ...TOFU,
    paths: ['envs/prod'],
    commits: [
      {
        'state/prod.tfstate': COMMITTED_STATE,
        'envs/prod/main.tf': `${backend('local', 'path = "../../state/prod.tfstate"')}resource "terraform_data" "kept" {}`,
      },
      { 'envs/prod/more.tf': showing('b', 'terraform_data.kept.id') },
    ],
  },
  'a variable holds the passphrase of the state and the plan': {
    endsByDeletion: true,
    ...TOFU,
    passphrases: PASSPHRASES,
    secretVars: { passphrase: PASSPHRASES[0]! },
    commits: [
      {
        'encryption.tf': `variable "passphrase" { sensitive = true }
          ${encryption(`${method('key', 'var.passphrase')}state { method = method.aes_gcm.key }\nplan { method = method.aes_gcm.key }`)}`,
        'main.tf': showing('a', '1'),
      },
      { 'main.tf': showing('a', '2') },
    ],
  },
  'TF_ENCRYPTION encrypts the state in a backend': {
    ...TOFU,
    passphrases: PASSPHRASES,
    env: { TF_ENCRYPTION: `${FIRST_KEY}state { method = method.aes_gcm.first }` },
    commits: [
      { 'backend.tf': backend('http', 'address = "@STATE@/app"'), 'main.tf': showing('a', '1') },
      { 'main.tf': showing('a', '2') },
    ],
  },
  'encryption is turned on and its key rotated, with no change to a resource': {
    ...TOFU,
    passphrases: PASSPHRASES,
    commits: [
      { 'main.tf': showing('a', '1') },
      {
        'encryption.tf': encryption(`${FIRST_KEY}method "unencrypted" "plain" {}
          state {
            method = method.aes_gcm.first
            fallback { method = method.unencrypted.plain }
          }`),
      },
      {
        'encryption.tf': encryption(`${FIRST_KEY}${SECOND_KEY}
          state {
            method = method.aes_gcm.second
            fallback { method = method.aes_gcm.first }
          }`),
      },
    ],
  },
  'a workspace reads the committed state of another': {
    ...TERRAFORM,
    workspace: 'staging',
    commits: [
      {
        'terraform.tfstate.d/shared/terraform.tfstate':
          '{"version": 4, "lineage": "shared", "outputs": {"vpc": {"value": "vpc-1", "type": "string"}}}',
        'main.tf': `
          data "terraform_remote_state" "shared" {
            backend   = "local"
            workspace = "shared"
          }
          ${showing('vpc', 'data.terraform_remote_state.shared.outputs.vpc')}`,
      },
      { 'more.tf': holding('b', '1') },
    ],
  },
  'the selected workspace was committed with .terraform': {
    ...TOFU,
    refused: /workspace/,
    commits: [
      { '.terraform/environment': 'prod', 'main.tf': showing('a', 'terraform.workspace') },
      { 'more.tf': holding('b', '1') },
    ],
  },
};
