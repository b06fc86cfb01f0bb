import { holding, README, running, showing, TERRAFORM, TOFU, type Cases } from '../case';
import { declaring, setting } from './variables';

const forEachRun = (flags: string) =>
  Object.fromEntries(['plan', 'apply', 'destroy'].map((command) => [`TF_CLI_ARGS_${command}`, flags]));

export const environment: Cases = {
  'TF_CLI_ARGS add variables and flags to each command': {
    env: {
      TF_CLI_ARGS: '-no-color',
      TF_CLI_ARGS_init: '-upgrade',
      ...forEachRun(`-var-file=prod.tfvars -var 'b=two words' -compact-warnings -parallelism=2`),
    },
    commits: [
      { 'main.tf': declaring('a', 'b'), 'prod.tfvars': setting('one', 'a'), 'terraform.tfvars': setting('base', 'a') },
      { 'prod.tfvars': setting('two', 'a') },
    ],
  },
  'TF_LOG and TF_DATA_DIR make no difference': {
    env: { TF_LOG: 'debug', TF_DATA_DIR: '.cache/terraform' },
    commits: [{ 'main.tf': showing('a', '1') }, { 'main.tf': showing('a', '2') }],
  },
  'TF_CLI_ARGS skip the refresh, wait for the lock and exclude a resource': {
    ...TOFU,
    env: forEachRun('-refresh=false -lock-timeout=5m -exclude=terraform_data.legacy'),
    commits: [
      { 'main.tf': holding('a', '1') + holding('legacy', '1') },
      { 'main.tf': holding('a', '2') + holding('legacy', '2') },
    ],
  },
  'the log of the engine is JSON': {
    env: { TF_LOG: 'json' },
    commits: [{ 'main.tf': showing('a', '1') }, { 'main.tf': showing('a', '2') }],
  },
  'TF_WORKSPACE agrees with the workspace, and TF_PLUGIN_CACHE_DIR is set': {
    ...TERRAFORM,
    spec: { workspace: 'prod' },
    env: { TF_WORKSPACE: 'prod', TF_PLUGIN_CACHE_DIR: 'plugin-cache' },
    commits: [
      {
        'plugin-cache/.gitkeep': '',
        'main.tf': `resource "random_uuid" "a" {}\n${showing('a', 'terraform.workspace')}`,
      },
      { 'more.tf': holding('b', '1') },
    ],
  },
  'a provisioner reads its input, prints bytes that are no text, and leaves a process behind': {
    ...TOFU,
    commits: [
      {
        'main.tf': running("cat; printf '\\377\\000\\033[2J\\r' >&2; (sleep 1 >/dev/null 2>&1 &); echo done"),
        VERSION: '1',
      },
      { VERSION: '2' },
    ],
  },
  'a provisioner runs the engine in another folder': {
    ...TERRAFORM,
    commits: [
      {
        'main.tf': running(
          'cd inner && terraform init >&2 && terraform apply -auto-approve -state=inner.json >&2 && terraform output -state=inner.json',
        ),
        'inner/main.tf': 'output "inner" { value = terraform.workspace }',
        VERSION: '1',
      },
      { VERSION: '2' },
    ],
  },
  'an absolute path in a resource is the same at the next plan': {
    ...TOFU,
    paths: ['infra'],
    commits: [{ 'infra/main.tf': showing('paths', '[path.cwd, abspath("${path.module}/../scripts")]') }, README],
  },
  'TF_CLI_ARGS name the state file': {
    refused: /-state/,
    ...TOFU,
    env: forEachRun('-state=prod.tfstate'),
    commits: [{ 'main.tf': holding('a', '1') }, { 'main.tf': holding('a', '2') }],
  },
};
