import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { API_VERSION, kindDefinitions, runSpec, validate } from '@terrapulse/api';
import { downloadSettings } from '@terrapulse/platform';
import { capture, ROOT } from '@terrapulse/tools';
import { Ajv } from 'ajv';
import { Command, CommanderError } from 'commander';
import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
/* eslint-disable @nx/enforce-module-boundaries -- Starting the built CLI for every example would take a minute. */
import { parseManifests } from '../../apps/cli/src/manifests/parse';
import { createProgram } from '../../apps/cli/src/program';
/* eslint-enable @nx/enforce-module-boundaries */
import { blocksOf, commandsIn, commandsOf, DOCS, PAGES, piecesOf, type Piece } from '../support/manual';
import { CHART_INSTALL, NOT_FOLLOWED, ON_A_CLUSTER, ON_ONE_MACHINE } from '../support/manual-sections';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');

/**
 * The manual's inline code. The CLI reference is left out, because its inline code consists of usage lines that the CLI
 * itself generated.
 */
const spans = piecesOf('inlineCode').filter(({ page }) => page !== 'docs/reference/cli.md');
const commands = blocksOf('sh').flatMap((block) => commandsOf(block).map((text) => ({ ...block, text })));

/** Searches the manual's code spans and code blocks, and returns each match of `pattern` as a separate Piece. */
const found = (pattern: RegExp, among = [...spans, ...piecesOf('code')]) =>
  among.flatMap((piece) => [...piece.text.matchAll(pattern)].map(([text]) => ({ ...piece, text })));

/** Fails if `faultOf` returns a message for any piece, or if there are no pieces to check. */
function expectNoFault(pieces: Piece[], faultOf: (piece: Piece) => string | false | undefined): void {
  expect(pieces).not.toEqual([]);
  const faults = pieces.flatMap((piece) => {
    const fault = faultOf(piece);
    return fault ? `${piece.place}: ${piece.url ?? piece.text}: ${fault}` : [];
  });
  expect(faults).toEqual([]);
}

describe("the manual's links", () => {
  const links = piecesOf('link', 'image').filter(({ url }) => !url!.startsWith('https://'));
  const targetOf = ({ page, url }: Piece) => (url!.startsWith('#') ? page + url : join(dirname(page), url!));

  it('point to an existing file, or to exactly one heading of a page', () => {
    const sections = piecesOf('heading').map(({ section }) => section);
    expectNoFault(links, (link) => {
      const target = targetOf(link);
      if (!target.includes('#')) return !existsSync(join(ROOT, target)) && 'no such file';
      const { length } = sections.filter((section) => section === target);
      return length !== 1 && `${length} such headings`;
    });
  });

  it('include one from the README to every page', () => {
    const listed = ['README.md', ...links.filter(({ page }) => page === 'README.md').map(targetOf)];
    expect(PAGES.filter((page) => !listed.includes(page) && !page.startsWith('docs/examples/'))).toEqual([]);
  });
});

describe("the manual's commands", () => {
  /** Parses a command line without running the command. Returns the CLI's error, or undefined if the line is valid. */
  function refusalOf(line: string): CommanderError | undefined {
    const disarm = (command: Command): void => {
      command.exitOverride().configureOutput({ writeOut: () => {}, writeErr: () => {} });
      if (command.commands.length === 0) command.action(() => {});
      command.commands.forEach(disarm);
    };
    const program = createProgram(() => {});
    disarm(program);
    // Placeholders such as NAMESPACE are replaced, because the CLI would refuse them as names.
    const words = line
      .replace(/\b[A-Z]{3,}\b/g, 'name')
      .trim()
      .split(/\s+/);
    try {
      program.parse(words.slice(1), { from: 'user' });
      return undefined;
    } catch (error) {
      if (!(error instanceof CommanderError)) throw error;
      return error.exitCode === 0 ? undefined : error;
    }
  }
  const INVOCATION = /(?<=^|\| |\(|`)terrapulse (?:(?! [#>|])[^`)])+/g;

  it('are accepted by the CLI, if they are `terrapulse` commands', () => {
    expectNoFault(found(INVOCATION, commands), ({ text }) => refusalOf(text)?.message);
    // A command that is mentioned in prose may lack its required arguments, so these errors are ignored.
    const incomplete = ['commander.missingArgument', 'commander.missingMandatoryOptionValue', 'commander.help'];
    expectNoFault(found(INVOCATION, [...spans, ...blocksOf('text')]), ({ text }) => {
      const refusal = refusalOf(text);
      return refusal && !incomplete.includes(refusal.code) && refusal.message;
    });
  });

  it('name only npm scripts that exist', () => {
    const { scripts } = JSON.parse(read('package.json'));
    expectNoFault(found(/(?<=npm run (-s )?)\w[\w:]*/g), ({ text }) => !(text in scripts) && 'no such script');
  });

  it('are run by a test, or are listed with the reason why not', () => {
    const accounted = [...ON_ONE_MACHINE, CHART_INSTALL, ...ON_A_CLUSTER, ...Object.keys(NOT_FOLLOWED)];
    expect(new Set(commands.map(({ section }) => section))).toEqual(new Set(accounted));
  });

  it("in the README's Install section are also on the install page", () => {
    const bare = (command: string) => command.replace(/ +#.*/, '');
    const ofPage = commands.filter(({ page }) => page === 'docs/install.md').map(({ text }) => bare(text));
    expect(ofPage).toEqual(expect.arrayContaining(commandsIn('README.md#install').map(bare)));
  });
});

describe("the manual's YAML", () => {
  const problemsOf = (text: string) => parseManifests(Buffer.from(text), 'example').problems.join('; ');

  it('in the pages is valid, as a whole object or as part of a Stack', () => {
    // The blocks left out here are checked elsewhere. test/cluster/manual.test.ts gives the NetworkPolicy and the Flux
    // patches to Kubernetes and kustomize, and test/local/manual-walk.test.ts migrates the Terraform object.
    const ours = blocksOf('yaml').filter(({ text }) => !/^(kind: NetworkPolicy|kind: Terraform|patches:)$/m.test(text));
    expectNoFault(ours, ({ text }) => {
      const { kind, metadata, ...rest } = parse(text);
      if (kind === 'Run') {
        const result = validate(runSpec, rest.spec);
        return rest.apiVersion === API_VERSION ? !result.valid && JSON.stringify(result.problems) : 'wrong apiVersion';
      }
      if (kind) return problemsOf(text);
      if (rest.dashboard) {
        const ajv = new Ajv({ strict: false });
        return !ajv.validate(JSON.parse(read('apps/control-plane/chart/values.schema.json')), rest) && ajv.errorsText();
      }
      if (rest.engines) return downloadSettings.safeParse(rest).error?.message;
      const spec = { source: { directory: '.' }, ...rest };
      return problemsOf(
        stringify({ apiVersion: API_VERSION, kind: 'Stack', metadata: { name: 'a', ...metadata }, spec }),
      );
    });
  });

  it('in docs/examples is valid', () => {
    // The Argo CD example is left out, because test/scenarios/integrations.test.ts runs its health check.
    const files = DOCS.filter((file) => file.endsWith('.yaml') && !file.includes('/argocd/'));
    expect(files).not.toEqual([]);
    for (const file of files) expect(problemsOf(read(file)), file).toBe('');
  });
});

describe("the manual's names", () => {
  it('of fields and chart values exist', () => {
    const pathsOf = (schema: any): string[] =>
      Object.entries(schema.items?.properties ?? schema.properties ?? {}).flatMap(([name, field]) => [
        name,
        ...pathsOf(field).map((path) => `${name}.${path}`),
      ]);
    const values = pathsOf(JSON.parse(read('apps/control-plane/chart/values.schema.json')));
    const fields = kindDefinitions().flatMap(({ spec, status }) => pathsOf({ properties: { spec, status } }));
    const notOurs = ['ca.crt', 'path.cwd', 'status.plan.pending', 'status.tfplan'];
    const known = [...notOurs, ...values, ...fields, ...fields.map((path) => path.replace(/^\w+\./, ''))];
    const roots = new Set(known.map((path) => path.split('.')[0]));
    const named = found(/^\w+(\.\w+)+(?=$|: |=)/g, spans).filter(({ text }) => roots.has(text.split('.')[0]));
    expectNoFault(named, ({ text }) => !known.includes(text) && 'no such field or value');
    const set = found(/(?<=(?<!helm upgrade tofu-controller .*)--set '?)[\w.]+/g);
    expectNoFault(set, ({ text }) => !values.includes(text) && 'no such value');
  });

  it('of annotations, labels, environment variables and metrics are in the code', async () => {
    const pattern = String.raw`(terrapulse\.dev|GROUP\})/[a-z0-9-]+|TERRAPULSE_[A-Z_]+`;
    const inCode = await capture('grep', ['-rohIE', pattern, 'apps', 'libs', 'tools', 'test', '.ci']);
    const known = inCode.replaceAll('GROUP}', 'terrapulse.dev').split('\n');
    expectNoFault(found(new RegExp(pattern, 'g')), ({ text }) => !known.includes(text) && 'not in the code');
    const metrics = read('docs/reference/metrics.md');
    expectNoFault(
      found(/\bterrapulse_(?!process_|nodejs_)\w+/g),
      ({ text }) => !metrics.includes(text) && 'no such metric',
    );
  });

  it("of this repository's files exist", () => {
    const paths = found(/(?<=^| )(apps|libs|tools|test|docs|proto|\.ci)\/[\w./-]*/g);
    expectNoFault(paths, ({ text }) => !existsSync(join(ROOT, text)) && 'no such file');
  });
});

it('has every source file that a comment in the code or the proto names', async () => {
  const comments = await capture('git', ['grep', '-hE', '^ *(//|/?\\*)', '--', '*.ts', '*.tsx', '*.proto']);
  const named = comments.match(/\b(apps|libs|tools|test)\/[\w./-]*\.tsx?\b/g) ?? [];
  expect(named).not.toEqual([]);
  expect(named.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});
