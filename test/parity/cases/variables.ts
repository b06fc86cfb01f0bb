import { ALL_RELEASES, holding, README, showing, TERRAFORM, TOFU, type Cases } from '../case';

export const declaring = (...names: string[]) =>
  names.map((name) => `variable "${name}" { default = "default" }\n`).join('') +
  showing('all', `{ ${names.map((name) => `${name} = var.${name}`).join(', ')} }`);
export const setting = (value: string, ...names: string[]) => names.map((name) => `${name} = "${value}"\n`).join('');

export const variables: Cases = {
  'each source of a variable wins over those before it': {
    ...ALL_RELEASES,
    env: { TF_VAR_b: 'env', TF_VAR_c: 'env' },
    varFiles: ['envs/common.tfvars', 'envs/prod.tfvars.json'],
    vars: { h: 'given' },
    commits: [
      {
        'main.tf': declaring(...'abcdefgh'),
        'terraform.tfvars': setting('tfvars', ...'cdefgh'),
        'terraform.tfvars.json': '{"d": "json", "e": "json"}',
        'z.auto.tfvars': setting('auto', ...'efgh'),
        'envs/common.tfvars': setting('common', ...'fgh'),
        'envs/prod.tfvars.json': '{"g": "prod", "h": "prod"}',
      },
      { 'terraform.tfvars': null, 'z.auto.tfvars': null, 'envs/prod.tfvars.json': '{}' },
    ],
  },
  'values are converted to their types, with optional attributes and null': {
    vars: { port: '8080', name: 42, zones: ['b', 'a', 'b'], service: { name: 'web' }, tier: null, note: null },
    later: { vars: { port: 1.5, name: true, zones: [], service: { name: 'web', tls: { port: 8443 } }, tier: 'paid' } },
    commits: [
      {
        'main.tf': `
          variable "port" { type = number }
          variable "name" { type = string }
          variable "zones" { type = set(string) }
          variable "service" {
            type = object({ name = string, tls = optional(object({ port = optional(number, 443) }), {}) })
          }
          variable "tier" {
            default  = "free"
            nullable = false
          }
          variable "note" { default = "none" }
          ${showing('all', '[var.port, var.name, var.zones, var.service, var.tier, var.note]')}`,
      },
      README,
    ],
  },
  'text stays text, from the spec, a Secret and the environment': {
    ...TERRAFORM,
    vars: { a: '${upper("x")} %{ if } $${y} \\n "q"', b: 'no' },
    secretVars: { c: '["not", "a list"]\r\n', d: '007' },
    env: { TF_VAR_e: '$(HOME) $$ é\ttab' },
    later: {
      vars: { a: '', b: '1e3' },
      secretVars: { c: '-----BEGIN KEY-----\nAAAA\n-----END KEY-----\n', d: 'null' },
    },
    commits: [{ 'main.tf': declaring(...'abcde') }, README],
  },
  'the environment gives HCL values and long numbers': {
    ...TOFU,
    env: { TF_VAR_tags: '{ team = "a", "cost centre" = 7 }', 'TF_VAR_account-id': '123456789012345678901' },
    later: { env: { TF_VAR_tags: '{}', 'TF_VAR_account-id': '123456789012345678902', TF_VAR_unused: '[' } },
    commits: [
      {
        'main.tf': `variable "tags" { type = map(string) }\nvariable "account-id" { type = number }
          ${showing('all', '[var.tags, var.account-id]')}`,
      },
      README,
    ],
  },
  'a missing variable and a failed validation change nothing': {
    fails: { 1: /No value for required variable/, 3: /Too large/ },
    commits: [
      {
        'main.tf': `
          variable "size" {
            validation {
              condition     = var.size < 10
              error_message = "Too large."
            }
          }
          ${showing('disk', 'var.size')}`,
      },
      { 'terraform.tfvars': 'size = 5\nundeclared = true' },
      { 'terraform.tfvars': 'size = 50' },
      { 'terraform.tfvars': 'size = 6' },
    ],
  },
  'sensitive values reach the state and the outputs unchanged': {
    endsByDeletion: true,
    secretVars: { password: 'first-pa$$"word', user: 'administrator' },
    later: { secretVars: { password: 'second-password', user: 'administrator' } },
    commits: [
      {
        'main.tf': `
          variable "password" { sensitive = true }
          variable "user" {}
          resource "terraform_data" "login" {
            for_each         = toset([var.user])
            triggers_replace = var.password
            provisioner "local-exec" {
              environment = { PASSWORD = var.password }
              command     = "echo \\"$PASSWORD\\" >> $EFFECTS"
            }
          }
          output "url" {
            value     = { dsn = "db://\${var.user}:\${var.password}@host" }
            sensitive = true
          }
          output "user" { value = var.user }
          output "length" { value = nonsensitive(length(var.password)) }`,
      },
      README,
    ],
  },
  'ephemeral variables reach the apply': {
    endsByDeletion: true,
    secretVars: { token: 'token-number-one' },
    later: { secretVars: { token: 'token-number-two' } },
    commits: [
      {
        'terraform.tfvars': 'session = "from-the-file"',
        'release.tf': 'locals { release = 1 }',
        'main.tf': `
          variable "token" { ephemeral = true }
          variable "session" {
            ephemeral = true
            default   = "default"
          }
          resource "terraform_data" "deploy" {
            triggers_replace = local.release
            provisioner "local-exec" { command = "echo \${var.token} \${var.session} >> $EFFECTS" }
          }`,
      },
      { 'release.tf': 'locals { release = 2 }' },
    ],
  },
  'a variable chooses the source of a module': {
    ...TOFU,
    vars: { release: 'v1' },
    later: { vars: { release: 'v2' } },
    commits: [
      {
        'main.tf': 'variable "release" {}\nmodule "app" { source = "./releases/${var.release}" }',
        'releases/v1/main.tf': holding('old', '1'),
        'releases/v2/main.tf': holding('new', '2'),
      },
      README,
    ],
  },
  'a const variable chooses the source of a module': {
    ...TERRAFORM,
    varFiles: ['prod vars/release.tfvars'],
    commits: [
      {
        'main.tf':
          'variable "release" {\n type = string\n const = true\n}\nmodule "app" { source = "./releases/${var.release}" }',
        'prod vars/release.tfvars': 'release = "v1"',
        'releases/v1/main.tf': holding('old', '1'),
        'releases/v2/main.tf': holding('new', '2'),
      },
      { 'prod vars/release.tfvars': 'release = "v2"' },
    ],
  },
  'var files are empty, shared between modules, and full of heredocs and comments': {
    varFiles: ['empty.tfvars', 'prod.vars'],
    vars: { unused: 'the module has no such variable' },
    commits: [
      {
        'main.tf': declaring('policy', 'größe', 'with-dash'),
        'empty.tfvars': '',
        'prod.vars':
          'policy = <<-JSON\n  {"a": "$${aws:username}"} # kept\n  JSON\n// größe = 1\ngröße = [1, /* 2, */ 3,]\nother = 1',
      },
      { 'empty.tfvars': 'with-dash = { "a.b" : null }' },
    ],
  },
};
