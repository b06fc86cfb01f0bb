import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { engines, type CleanUp } from '../support/machine';
import { holding, showing, type Case, type Engine } from './case';
import { checkouts } from './cases/checkouts';
import { environment } from './cases/environment';
import { files } from './cases/files';
import { git } from './cases/git';
import { hooks } from './cases/hooks';
import { language } from './cases/language';
import { lifecycle } from './cases/lifecycle';
import { modules } from './cases/modules';
import { records } from './cases/records';
import { state } from './cases/state';
import { terragrunt } from './cases/terragrunt';
import { variables } from './cases/variables';
import { startHarness, type Harness } from './harness';

const SUBJECTS = {
  terragrunt,
  hooks,
  state,
  records,
  language,
  lifecycle,
  variables,
  environment,
  modules,
  files,
  git,
  checkouts,
};

const undoings: (() => unknown)[] = [];
let current: Harness;
let old: Harness;

beforeAll(async () => {
  const cleanUp: CleanUp = (undo) => void undoings.unshift(undo);
  [current, old] = await Promise.all([
    startHarness({}, cleanUp),
    startHarness({ PATH: `${engines.oldTerraformBin}:/usr/bin:/bin` }, cleanUp),
  ]);
});
afterAll(async () => {
  for (const undo of undoings) await undo();
});

async function expectParity(subject: Case, engine: Engine): Promise<void> {
  const { byHand, terrapulse } = await (engine === 'terraform 1.5' ? old : current)(subject, engine);
  const errors = Object.fromEntries(
    Object.entries(subject.fails ?? {}).map(([step, cause]) => [step, expect.stringMatching(cause)]),
  );
  expect(byHand.errors, 'The errors by hand').toEqual(errors);
  if (subject.refused) return expectRefusal(terrapulse, subject.refused);
  expect(terrapulse.errors, 'The errors in Terrapulse').toEqual(errors);
  if (subject.differs) {
    const { step, in: part, because } = subject.differs;
    const [ours, theirs] = [terrapulse.steps[step - 1]!, byHand.steps[step - 1]!];
    expect(ours[part], `No longer true: ${because}`).not.toEqual(theirs[part]);
    for (const side of [ours, theirs]) Reflect.deleteProperty(side, part);
  }
  expect(terrapulse.steps, 'The steps in Terrapulse').toEqual(byHand.steps);
}

function expectRefusal({ steps, errors }: Awaited<ReturnType<Harness>>['terrapulse'], cause: RegExp): void {
  expect(Object.values(errors)).toEqual(steps.map(() => expect.stringMatching(cause)));
  expect(steps).toEqual(steps.map(() => ({ succeeded: false, states: {}, effects: [] })));
}

/** Only every Nth case runs, where N is `EVERY`. `.ci/run` sets it, because CI has no time for all cases. */
const EVERY = Number(process.env['TERRAPULSE_PARITY_EVERY'] ?? 1);

describe.concurrent.each(Object.entries(SUBJECTS))('%s', (_subject, cases) => {
  for (const [name, subject] of Object.entries(cases).filter((_, index) => index % EVERY === 0)) {
    const note = subject.refused ? ', refused' : subject.differs ? ', with a known difference' : '';
    for (const engine of subject.engines ?? (['tofu', 'terraform'] as const))
      it(`${name} (${engine}${note})`, () => expectParity(subject, engine));
  }
});

describe.concurrent('the comparison', () => {
  const module = `variable "size" {
      type    = number
      default = 9007199254740992
    }
    resource "terraform_data" "run" {
      provisioner "local-exec" { command = "echo \${var.size} >> $EFFECTS" }
    }
    ${showing('size', 'var.size')}`;
  const commits = [{ 'main.tf': module }, { 'more.tf': holding('more', '1') }];

  it('notices a difference in the last digit of a large number, in plans, outputs, states and effects', async () => {
    const { byHand, terrapulse } = await current({ commits, spec: { vars: { size: '9007199254740993' } } }, 'tofu');
    expect(terrapulse.errors).toEqual({});
    for (const part of ['plan', 'outputs', 'states', 'effects'] as const)
      expect(terrapulse.steps[0]![part], part).not.toEqual(byHand.steps[0]![part]);
  });

  it('fails when Terrapulse leaves a resource out', async () => {
    const targets = ['terraform_data.run', 'terraform_data.size'];
    await expect(expectParity({ commits, spec: { targets } }, 'tofu')).rejects.toThrow('The steps in Terrapulse');
  });

  it('fails when a step fails only in Terrapulse', async () => {
    await expect(expectParity({ commits, spec: { path: 'nowhere' } }, 'tofu')).rejects.toThrow(
      'The errors in Terrapulse',
    );
  });

  it('fails when a step fails on both sides with different errors', async () => {
    const subject = { commits: [{ 'main.tf': '{' }], fails: { 1: /block definition/, 2: /block definition/ } };
    await expect(expectParity({ ...subject, spec: { path: 'nowhere' } }, 'tofu')).rejects.toThrow(
      'The errors in Terrapulse',
    );
  });

  it('fails a case that does not work by hand', async () => {
    await expect(expectParity({ commits: [{ 'main.tf': '{' }] }, 'tofu')).rejects.toThrow('The errors by hand');
  });
});
