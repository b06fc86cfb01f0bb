import { stackSetSpec } from '@terrapulse/api';
import { Inputs, versionOfFiles } from '@terrapulse/inputs';
import { DEFAULT_LIMITS } from '@terrapulse/platform';
import { afterAll, describe, expect, it } from 'vitest';
import { Roots } from './roots';
import { scanSource } from './scan';

const inputs = new Inputs({ limits: DEFAULT_LIMITS } as any);
afterAll(() => inputs.stop());

const ROOT = 'resource "terraform_data" "a" {}';
const calls = (...sources: string[]) =>
  sources.map((source, index) => `module "m${index}" {\n  source = "${source}"\n}\n`).join('');

/** Scans these files, of which those that begin with `->` are symlinks. Every Terragrunt unit is listed as plain. */
async function scan(files: Record<string, string>, spec: object = {}) {
  const version = await versionOfFiles(
    'the source',
    Object.entries(files).map(([path, text]) =>
      text.startsWith('->')
        ? { path, kind: 'symlink', content: Buffer.from(text.slice(2)) }
        : { path, kind: 'file', content: Buffer.from(text) },
    ),
  );
  const source = { git: { url: 'https://git.example.com/infra.git' } };
  const found = await Roots.find(stackSetSpec.parse({ source, ...spec }), version, inputs);
  const units = [...found.layout.units].map((path) => [path, { path, dependencies: [], includes: [], reading: [] }]);
  const folders: Record<string, any> = Object.fromEntries((await scanSource(found, new Map(units as any))).folders);
  const having = (objection?: string) =>
    Object.keys(folders)
      .filter((path) => folders[path].objection?.type === objection)
      .sort();
  return { folders, roots: having(undefined), skipped: having('skip') };
}

async function watchedByApp(files: Record<string, string>) {
  return (await scan(files, { include: ['envs/app'] })).folders['envs/app'].watchPaths;
}

describe('finding roots', () => {
  it('finds roots, and skips modules, examples and generated folders', async () => {
    const { roots, skipped } = await scan({
      'envs/test/main.tf': calls('../../shared/net'),
      'envs/Prod_EU/main.tofu.json': '{"module": {"m": {"source": "./local"}}}',
      'envs/Prod_EU/local/main.tf': ROOT,
      'envs/test/.terraform/modules/x/main.tf': ROOT,
      'envs/only-vars/dev.tfvars': 'a = 1',
      'envs/editor/.#main.tf': ROOT,
      'shared/net/main.tf': ROOT,
      'modules/unused/main.tf': ROOT,
      'examples/basic/main.tf': ROOT,
    });
    expect(roots).toEqual(['envs/Prod_EU', 'envs/test']);
    expect(skipped).toEqual(['envs/Prod_EU/local', 'examples/basic', 'modules/unused', 'shared/net']);
  });

  it('lets include name a conventional folder, and lets exclude win', async () => {
    const files = { 'examples/a/main.tf': ROOT, 'envs/a/main.tf': ROOT, 'envs/old/b/main.tf': ROOT, 'x/main.tf': ROOT };
    const { roots } = await scan(files, { include: ['examples/*', 'envs'], exclude: ['**/old'] });
    expect(roots).toEqual(['envs/a', 'examples/a']);
  });

  it('takes no root for a module because a computed source starts above it', async () => {
    const computed = `locals { top = "../.." }\n${calls('${local.top}/${var.name}')}`;
    expect((await scan({ 'envs/a/main.tf': computed, 'envs/b/main.tf': ROOT })).roots).toEqual(['envs/a', 'envs/b']);
  });

  it('is not stopped by a file with very many paths', async () => {
    const paths = Array.from({ length: 150_000 }, (_, index) => `../${index}`);
    const { folders } = await scan({ 'a/main.tf.json': JSON.stringify({ locals: { paths } }), 'b/main.tf': ROOT });
    expect(folders).toMatchObject({ a: { type: 'root', watchPaths: undefined }, b: { watchPaths: [] } });
  });
});

describe('watchPaths', () => {
  const others = {
    'lib/a/main.tf': calls('../b'),
    'lib/b/main.tf': calls('../a', './c'),
    'lib/b/c/main.tf': ROOT,
    'conf/x.yaml': '',
    'run.sh': '',
  };
  it.each([
    ['nothing else', ROOT, []],
    ['remote modules', calls('hashicorp/consul/aws', 'git::https://example.com/a.git//../b'), []],
    ['modules to any depth, through a cycle', calls('../../lib/a'), ['lib/a', 'lib/b']],
    ['a file', 'locals { x = file("${path.module}/../../conf/x.yaml") }', ['conf/x.yaml']],
    ['the folder of a file with a computed name', 'locals { x = file("../../conf/${var.env}.yaml") }', ['conf']],
    ['a path in a format', 'locals { x = file(format("%s/../../conf/x.yaml", path.module)) }', ['conf/x.yaml']],
    [
      'a path that goes on from another',
      'locals {\n d = "../../lib/b/c"\n x = file("${local.d}/../../../run.sh")\n}',
      ['lib/b/c', 'run.sh'],
    ],
    [
      'everything, if a path is joined',
      'locals { x = file(join("/", [path.module, "..", "..", "run.sh"])) }',
      undefined,
    ],
    ['a script', 'locals { command = "sh ../../run.sh now" }', ['run.sh']],
    ['everything, if a source is an expression', calls('${var.where}/a'), undefined],
    ['everything, if the root is named', 'locals { top = "${path.module}/../.." }', undefined],
  ])('a root watches %s', async (_, main, expected) => {
    expect(await watchedByApp({ ...others, 'envs/app/main.tf': main })).toEqual(expected);
  });

  it('watches a file that a variables file names', async () => {
    const own = { 'envs/app/main.tf': ROOT, 'envs/app/env/dev.tfvars': 'script = "../../run.sh"' };
    expect(await watchedByApp({ ...others, ...own })).toEqual(['run.sh']);
  });

  it('follows a module call in a symlinked file, and a module behind a symlink', async () => {
    const files = {
      ...others,
      'envs/app/common.tf': '->../../common.tf',
      'common.tf': calls('../../current/c'),
      current: '->lib/b',
    };
    expect(await watchedByApp(files)).toEqual(['current', 'lib/b/c']);
  });

  it('watches the parent of more modules than a Stack can list', async () => {
    const names = Array.from({ length: 70 }, (_, index) => `lib/m${index}`);
    const modules = Object.fromEntries(names.map((name) => [`${name}/main.tf`, ROOT]));
    expect(
      await watchedByApp({ ...modules, 'envs/app/main.tf': calls(...names.map((name) => `../../${name}`)) }),
    ).toEqual(['lib']);
  });

  it.each([
    ['../..', undefined, { 'main.tf': ROOT }],
    ['${get_repo_root()}/${local.where}', ['code/db', 'code/tags', 'code/vpc'], {}],
    ['${local.url}?ref=v1', [], {}],
  ])('with the source %s, a Terragrunt unit watches %j', async (from, expected, more) => {
    const modules = { 'code/vpc/main.tf': calls('../tags'), 'code/db/main.tf': ROOT, 'code/tags/main.tf': ROOT };
    const unit = { 'envs/app/terragrunt.hcl': `terraform { source = "${from}" }` };
    expect(await watchedByApp({ ...modules, ...more, ...unit })).toEqual(expected);
  });
});
