import { RUNS, STACKS } from '@terrapulse/api';
import { SECRETS } from '@terrapulse/platform';
import { ByHand } from '../by-hand';
import { alternate, median, sum, until, verify, type Findings, type Settings } from '../figure';
import type { LocalTestbed } from '../testbeds/local';
import { inNamespace, waitForNextReady, waitUntilIdle } from '../testbeds/testbed';
import { withTimedGitea, type TimedGitea } from '../timed-gitea';
import { MODULE, RESOURCES, stackDraft } from '../workload';
import { profile, type Timed } from './one-change';

const POOL = { minIdle: 1, maxRunners: 4 };
const MAX_ADDED_SECONDS = 2;

const base64 = (text: string): string => Buffer.from(text).toString('base64');

/** Times a preview on a warm pool, from Gitea's webhook for a new pull request until Gitea has stored the comment. */
export function previewTime(testbed: LocalTestbed, { samples = 9 }: Settings): Promise<Findings> {
  return withTimedGitea(testbed.webhook.url, (gitea) =>
    inNamespace(testbed, { prefix: 'preview', pool: POOL }, async (namespace) => {
      const repository = await createStack(testbed, gitea, namespace);
      const byHand = new ByHand(testbed, namespace);
      await byHand.inTurn(1, 'first');
      const { baseline, product } = await alternate(samples, {
        baseline: async (round) => {
          const { apply, ...planning } = await byHand.byCommand(`r${round}`);
          return sum(Object.values(planning)) / 1000;
        },
        product: (round) => timePreview(testbed, gitea, { namespace, repository, branch: `r${round}` }),
      });
      const name = 'Webhook to finished comment, warm pool (local)';
      const seconds = product.map((sample) => sample.seconds);
      return {
        figures: [
          { name, unit: 's', baseline: { name: 'init, plan and show by hand', samples: baseline }, samples: seconds },
          {
            name: 'The same, less the median by hand',
            unit: 's',
            samples: seconds.map((sample) => sample - median(baseline)),
            target: { type: 'at-most', limit: MAX_ADDED_SECONDS },
          },
        ],
        details: [profile(name, product)],
      };
    }),
  );
}

/** Creates a repository and an applied Stack that previews it. Returns the repository's path in Gitea's API. */
async function createStack(testbed: LocalTestbed, gitea: TimedGitea, namespace: string): Promise<string> {
  const path = `${gitea.login.name}/infra`;
  await gitea.api('POST', '/user/repos', { name: 'infra', auto_init: true, default_branch: 'main' });
  for (const [file, text] of Object.entries({ 'main.tf': MODULE, 'terraform.tfvars': 'round = "first"\n' }))
    await gitea.api('POST', `/repos/${path}/contents/${file}`, { content: base64(text) });
  const config = { url: gitea.webhookUrl, secret: testbed.webhook.secret, content_type: 'json' };
  await gitea.api('POST', `/repos/${path}/hooks`, {
    type: 'gitea',
    active: true,
    events: ['pull_request_only'],
    config,
  });
  await testbed.store.create(SECRETS, { metadata: { namespace, name: 'forge' }, data: { token: base64(gitea.token) } });
  const draft = stackDraft(
    { namespace, name: 'app' },
    {
      source: { git: { url: `${gitea.url}/${path}.git` } },
      planAs: { pool: 'default' },
      // Polls are so rare that only the webhook can start a preview.
      previews: { forge: 'Gitea', secretRef: { name: 'forge' }, interval: '1h' },
    },
  );
  await waitForNextReady(testbed, await testbed.store.create(STACKS, draft));
  return `/repos/${path}`;
}

async function timePreview(
  testbed: LocalTestbed,
  gitea: TimedGitea,
  { namespace, repository, branch }: Record<'namespace' | 'repository' | 'branch', string>,
): Promise<Timed> {
  const { webhooks, comments } = gitea.times;
  const file = { content: base64(`round = "${branch}"\n`), new_branch: branch };
  await gitea.api('POST', `${repository}/contents/round.auto.tfvars`, file);
  await waitUntilIdle(testbed, namespace, POOL);
  webhooks.length = comments.length = 0;
  const { number } = await gitea.api<{ number: number }>('POST', `${repository}/pulls`, {
    title: branch,
    head: branch,
    base: 'main',
  });
  await until('the comment', () => comments.length > 0, 50);
  const seconds = ((comments[0] ?? NaN) - (webhooks[0] ?? NaN)) / 1000;
  const [comment] = await gitea.api<{ body: string }[]>('GET', `${repository}/issues/${number}/comments`);
  verify(
    comment?.body.includes(`${RESOURCES} to replace in 1 Stack`) && seconds > 0,
    'the first comment has the result',
  );
  await waitUntilIdle(testbed, namespace, POOL);
  const runs = await testbed.store.list(RUNS, { namespace });
  return { seconds, runs: runs.filter(({ metadata }) => metadata.name.includes(`-pr${number}-`)) };
}
