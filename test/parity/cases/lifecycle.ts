import { ALL_RELEASES, holding, showing, TERRAFORM, type Cases } from '../case';

const guarded = (version: number) => `
  resource "terraform_data" "db" {
    triggers_replace = ${version}
    lifecycle { prevent_destroy = true }
  }\n`;

const migrating = (command: string) => `
  ${holding('first', '1')}
  resource "terraform_data" "migration" {
    depends_on = [terraform_data.first]
    provisioner "local-exec" { command = "echo tried >> $EFFECTS; ${command}" }
  }
  resource "terraform_data" "last" { depends_on = [terraform_data.migration] }`;

const server = (version: number, command: string) => `
  resource "terraform_data" "server" {
    triggers_replace = ${version}
    lifecycle { create_before_destroy = true }
    provisioner "local-exec" { command = "${command}" }
  }`;

export const lifecycle: Cases = {
  'moved blocks rename, add keys and move into a module': {
    ...ALL_RELEASES,
    commits: [
      { 'main.tf': holding('old', '1') + holding('single', '2') + holding('inner', '3') },
      {
        'child/main.tf': holding('inner', '3'),
        'main.tf': `
          ${holding('new', '1')}
          resource "terraform_data" "single" {
            for_each = { a = 2 }
            input    = each.value
          }
          module "child" { source = "./child" }
          moved {
            from = terraform_data.old
            to   = terraform_data.new
          }
          moved {
            from = terraform_data.single
            to   = terraform_data.single["a"]
          }
          moved {
            from = terraform_data.inner
            to   = module.child.terraform_data.inner
          }`,
      },
    ],
  },
  'import blocks adopt resources, also with for_each': {
    commits: [
      { 'main.tf': 'import {\n to = terraform_data.a\n id = "i-123"\n}\nresource "terraform_data" "a" {}' },
      {
        'more.tf': `
          locals { ids = { x = "i-4", y = "i-5" } }
          import {
            for_each = local.ids
            to       = terraform_data.b[each.key]
            id       = each.value
          }
          resource "terraform_data" "b" { for_each = local.ids }
          output "ids" { value = values(terraform_data.b)[*].id }`,
      },
    ],
  },
  'a removed block forgets a resource': {
    commits: [
      { 'main.tf': holding('kept', '1'), 'db.tf': holding('db', '2') },
      { 'db.tf': 'removed {\n from = terraform_data.db\n lifecycle { destroy = false }\n}' },
    ],
  },
  'ignore_changes and replace_triggered_by': {
    commits: [
      {
        'main.tf': `
          ${holding('release', 'local.release')}
          resource "terraform_data" "pinned" {
            input = local.release
            lifecycle { ignore_changes = [input] }
          }
          resource "terraform_data" "follower" {
            lifecycle { replace_triggered_by = [terraform_data.release] }
          }`,
        'release.tf': 'locals { release = 1 }',
      },
      { 'release.tf': 'locals { release = 2 }' },
    ],
  },
  'prevent_destroy refuses a replacement and a destroy': {
    fails: { 2: /cannot be destroyed/, 3: /cannot be destroyed/ },
    commits: [{ 'main.tf': guarded(1) }, { 'main.tf': guarded(2) + holding('other', '1') }],
  },
  'a failed provisioner taints its resource, and the next apply replaces it': {
    ...ALL_RELEASES,
    fails: { 1: /exit status 3/ },
    commits: [{ 'main.tf': migrating('exit 3') }, { 'main.tf': migrating('true') }],
  },
  'a failed create_before_destroy leaves a deposed object to destroy': {
    fails: { 2: /exit status 1/ },
    commits: [{ 'main.tf': server(1, 'true') }, { 'main.tf': server(2, 'false') }],
  },
  'provisioners run on create and on destroy, with their own folder, shell and environment': {
    endsByDeletion: true,
    env: { STAGE: 'prod' },
    commits: [
      {
        'scripts/name': 'from-scripts',
        'version.tf': 'locals { version = 1 }',
        'main.tf': `
          resource "terraform_data" "a" {
            input            = "v\${local.version}"
            triggers_replace = local.version
            provisioner "local-exec" {
              working_dir = "scripts"
              interpreter = ["/bin/bash", "-c"]
              environment = { WHO = "a b" }
              command     = "echo up $WHO $STAGE $(cat name) $(umask) >> $EFFECTS; echo '{\\"type\\":\\"diagnostic\\"}'"
            }
            provisioner "local-exec" {
              command    = "exit 1"
              on_failure = continue
            }
            provisioner "local-exec" {
              when    = destroy
              command = "echo down \${self.input} $STAGE >> $EFFECTS"
            }
          }`,
      },
      { 'version.tf': 'locals { version = 2 }' },
    ],
  },
  'a failing check warns, and a failing postcondition stops the apply': {
    fails: { 2: /Too large/ },
    commits: [
      {
        'size.tf': 'locals { size = 5 }',
        'main.tf': `
          resource "terraform_data" "disk" {
            input = local.size
            lifecycle {
              postcondition {
                condition     = self.output < 10
                error_message = "Too large."
              }
            }
          }
          ${holding('mount', 'terraform_data.disk.output')}
          check "roomy" {
            assert {
              condition     = local.size > 8
              error_message = "Rather small."
            }
          }`,
      },
      { 'size.tf': 'locals { size = 50 }' },
      { 'size.tf': 'locals { size = 9 }' },
    ],
  },
  'a check block reads a data source': {
    commits: [
      {
        'other.tfstate': '{"version": 4, "lineage": "other", "outputs": {"up": {"value": true, "type": "bool"}}}',
        'main.tf': `
          ${showing('a', '1')}
          check "health" {
            data "terraform_remote_state" "probe" {
              backend = "local"
              config  = { path = "other.tfstate" }
            }
            assert {
              condition     = data.terraform_remote_state.probe.outputs.up
              error_message = "It is down."
            }
          }`,
      },
      { 'README.md': 'No change to the module.' },
    ],
  },
  'targets limit an apply and a destroy': {
    targets: ['terraform_data.app["a b"]'],
    commits: [1, 2].map((version) => ({
      'main.tf': `
        ${holding('network', `${version}`)}${holding('other', '1')}
        resource "terraform_data" "app" {
          for_each = toset(["a b", "c"])
          input    = terraform_data.network.output
        }`,
    })),
  },
  'a failed destroy provisioner keeps its resource, and a removed block runs its own': {
    ...TERRAFORM,
    fails: { 2: /exit status 4/ },
    commits: [
      { 'main.tf': holding('kept', '1'), 'db.tf': holding('db', '1') },
      ...['exit 4', 'echo backed up >> $EFFECTS'].map((command) => ({
        'db.tf': `
          removed {
            from = terraform_data.db
            lifecycle { destroy = true }
            provisioner "local-exec" {
              when    = destroy
              command = "${command}"
            }
          }`,
      })),
    ],
  },
};
