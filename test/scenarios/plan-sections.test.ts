import { expect, it } from 'vitest';
import { linkOf } from '../support/browser';
import { Machine } from '../support/machine';
import { autoStack } from '../support/stacks';

const data = (name: string, fields = '') => `resource "terraform_data" "${name}" {\n${fields}\n}\n`;

it.each(['tofu', 'terraform'])('splits a plan of %s into one section per change, and loses no line', async (name) => {
  const machine = new Machine();
  const engine = { name };
  const tainted = data(
    'tainted',
    'provisioner "local-exec" { command = "false" }\n depends_on = [terraform_data.kept, terraform_data.changed, terraform_data.gone, terraform_data.old, terraform_data.replaced, terraform_data.swapped]',
  );
  const swapped = (n: number) =>
    data('swapped', `triggers_replace = ${n}\n lifecycle { create_before_destroy = true }`);
  await machine.once(
    autoStack(
      'app',
      data('kept') +
        data('changed', 'input = 1') +
        data('gone') +
        data('old') +
        data('replaced', 'triggers_replace = 1') +
        swapped(1) +
        tainted,
      { engine },
    ),
  );
  const after = `${data('changed', 'input = 2')}${data('new')}${data('replaced', 'triggers_replace = 2')}${swapped(2)}${data('tainted')}${data('added')}${data('imported')}
    moved {\n from = terraform_data.old\n to = terraform_data.new\n}
    removed {\n from = terraform_data.kept\n lifecycle { destroy = false }\n}
    import {\n to = terraform_data.imported\n id = "x"\n}
    output "o" { value = 1 }`;
  const link = new URL(await linkOf(await machine.serve(autoStack('app', after, { engine, approval: {} }))));
  const { lastRun } = (await machine.reaches('app', 'AwaitingApproval')).status;
  const headers = { authorization: `Bearer ${link.hash.split('=')[1]}` };
  const { sections }: any = await (
    await fetch(`${link.origin}/api/runs/default/${lastRun.name}/plan`, { headers })
  ).json();
  expect(sections.map(({ action, title }: any) => `${action} ${title.replace('terraform_data.', '')}`)).toEqual([
    ...['delete gone', 'replace replaced', 'replace swapped', 'replace tainted', 'forget kept', 'update changed'],
    ...['create added', 'import imported', 'move old', 'other Outputs', "other The engine's remarks"],
  ]);
  const printed = (await machine.cli('plan', 'app')).stdout.trim().split('\n').slice(0, -1);
  const lines = (all: string[]) =>
    all
      .map((line) => line.trim())
      .filter((line) => line && line !== 'Changes to Outputs:')
      .sort();
  expect(lines(sections.flatMap((section: any) => section.lines))).toEqual(lines(printed));
  expect(sections.at(-1).lines.join('\n')).not.toContain('resource "');
  // A plan that `review` does not understand in full gets a caution.
  const { groups } = JSON.parse((await machine.cli('review', '-o', 'json')).stdout);
  expect(groups).toMatchObject([{ isDestructive: true, cautions: [] }]);
});
