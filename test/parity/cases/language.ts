import { createHash } from 'node:crypto';
import { holding, README, showing, TOFU, TERRAFORM, type Cases } from '../case';

export const language: Cases = {
  'count shrinks, and for_each changes its keys': {
    commits: [
      {
        'main.tf': `
          resource "terraform_data" "node" {
            count = local.nodes
            input = "node-\${count.index}"
          }
          resource "terraform_data" "user" {
            for_each = toset(local.users)
            input    = upper(each.key)
          }
          output "nodes" { value = terraform_data.node[*].output }
          output "users" { value = { for name, user in terraform_data.user : name => user.output } }`,
        'locals.tf': 'locals {\n nodes = 3\n users = ["ann", "bo"]\n}',
      },
      { 'locals.tf': 'locals {\n nodes = 1\n users = ["bo", "cy"]\n}' },
    ],
  },
  'instance keys hold quotes, newlines, templates and unicode': {
    commits: [
      {
        'main.tf': `
          resource "terraform_data" "größe" {
            for_each = toset(jsondecode(file("keys.json")))
            input    = each.key
          }
          output "größe" { value = keys(terraform_data.größe) }`,
        'keys.json': JSON.stringify(['a "b"', 'x\ny', '${z}', '日本語 🚀', '', 'a.b[0]', '__proto__', 'c:\\d']),
      },
      { 'keys.json': JSON.stringify(['a "b"', '%{if}', '\u2028', 'constructor', '<&>']) },
    ],
  },
  'outputs of every type keep their digits and their types': {
    commits: [
      {
        'main.tf': `
          ${showing('big', '12345678901234567890123')}
          output "third" { value = 1 / 3 }
          output "tiny" { value = 1e-30 }
          output "set" { value = toset(["b", "a"]) }
          output "nested" { value = { resources = [{ outputs = null }], "10" = 1, "9" = tolist([]), empty = {} } }
          output "json" { value = jsonencode({ lineage = "<x>" }) }
          output "constructor" { value = false }
          output "nothing" { value = null }
          output "text" {
            value = <<-EOT
              line one
                $\${not} %%{a template}
            EOT
          }`,
      },
      { 'main.tf': `${showing('big', '12345678901234567890124')}output "set" { value = null }` },
    ],
  },
  'a module of outputs alone changes one': {
    ...TERRAFORM,
    commits: [
      { 'outputs.tf': 'output "region" { value = "eu" }' },
      { 'outputs.tf': 'output "region" { value = "us" }' },
    ],
  },
  'a comment changes nothing': {
    ...TOFU,
    commits: [
      { 'main.tf': showing('a', '"x"') },
      {
        'main.tf': `# terraform { backend "s3" {} }\n/* variable "gone" {}\n${holding('b', '1')}*/\n${showing('a', '"x"')}`,
      },
    ],
  },
  'a module that is emptied loses its resources': {
    commits: [{ 'main.tf': showing('a', '"x"') }, { 'main.tf': '# Nothing is left here.\n' }],
  },
  'a syntax error changes nothing, and its repair is applied': {
    ...TERRAFORM,
    fails: { 2: /Unclosed configuration block/ },
    commits: [
      { 'main.tf': showing('a', '"one"') },
      { 'main.tf': 'resource "terraform_data" "a" {\n input = "two"\n' },
      { 'main.tf': showing('a', '"two"') },
    ],
  },
  'required_version refuses the engine': {
    fails: { 2: /Unsupported \w+ Core version/, 3: /Unsupported \w+ Core version/ },
    commits: [
      { 'main.tf': showing('a', '1'), 'versions.tf': 'terraform { required_version = ">= 1.5, < 2.0" }' },
      { 'main.tf': showing('a', '2'), 'versions.tf': 'terraform { required_version = "~> 0.14.0" }' },
    ],
  },
  'override files are merged in the order of their names': {
    commits: [
      {
        'main.tf': `variable "size" { default = "small" }\n${showing('a', 'var.size')}${showing('b', '"base"')}`,
        'override.tf': 'variable "size" { default = "large" }',
        'a_override.tf': holding('b', '"first"'),
        'zzzzz_override.tf.json': '{"resource": {"terraform_data": {"b": {"input": "last"}}}}',
      },
      { 'override.tf': null, 'zzzzz_override.tf.json': null },
    ],
  },
  'a module in JSON, as CDK for Terraform writes it': {
    paths: ['cdktf.out/stacks/app'],
    vars: { name: 'given' },
    commits: ['one', 'two'].map((version) => ({
      'cdktf.out/stacks/app/cdk.tf.json': JSON.stringify({
        '//': { metadata: { backend: 'local', stackName: 'app' } },
        terraform: { backend: { local: { path: 'terraform.app.tfstate' } } },
        variable: [{ name: { type: 'string' } }],
        resource: { terraform_data: { a: { '//': 'a comment', input: `\${var.name}-${version}` } } },
        output: { a: { value: '${terraform_data.a.output}' } },
      }),
    })),
  },
  'a .tofu file displaces its .tf file for OpenTofu alone': {
    commits: [
      { 'main.tf': showing('a', '"tf"'), 'main.tofu': showing('a', '"tofu"') },
      { 'extra.tofu.json': '{"output": {"extra": {"value": 1}}}', 'main.tofu': null },
    ],
  },
  "editors' leftovers and test files are no part of the module": {
    commits: [
      {
        'main.tf': showing('a', '1'),
        'main.tf~': 'not HCL',
        '#main.tf#': 'not HCL',
        '._main.tf': Buffer.from([0, 5, 22, 7, 0xff]),
        'old.tf.bak': holding('old', '1'),
        'examples/broken/main.tf': 'module {',
        'tests/main.tftest.hcl': 'run "plans" { command = plan }',
      },
      { 'main.tf': showing('a', '2') },
    ],
  },
  'files from Windows have CRLF and a byte order mark': {
    varFiles: ['prod.tfvars'],
    commits: [
      {
        'main.tf':
          `\uFEFFvariable "name" {}\nlocals {\n text = <<EOT\nHello\n\${var.name}\nEOT\n}\n${showing('a', 'local.text')}`.replaceAll(
            '\n',
            '\r\n',
          ),
        'prod.tfvars': '\uFEFFname = "one"\r\n',
      },
      { 'prod.tfvars': '\uFEFF# Changed\r\nname = "two"\r\n' },
    ],
  },
  "OpenTofu's enabled argument and provider functions": {
    ...TOFU,
    vars: { on: true },
    later: { vars: { on: false } },
    commits: [
      {
        'main.tf': `
          terraform {
            required_providers {
              terraform = { source = "terraform.io/builtin/terraform" }
            }
          }
          variable "on" { type = bool }
          resource "terraform_data" "optional" {
            input = provider::terraform::encode_tfvars({ tier = "paid" })
            lifecycle { enabled = var.on }
          }
          output "optional" { value = try(terraform_data.optional.output, "off") }`,
      },
      { 'README.md': 'It is off now.' },
    ],
  },
  'an output is larger than one stored object, and a trigger is new at every plan': {
    ...TOFU,
    commits: [
      {
        'main.tf': `
          resource "terraform_data" "always" { triggers_replace = uuid() }
          output "bundle" { value = filebase64("bundle.zip") }`,
        'bundle.zip': createHash('shake256', { outputLength: 1_100_000 }).digest(),
      },
      README,
    ],
  },
};
