import { afterAll, expect, it } from 'vitest';
import { awsMirror } from '../support/aws-mirror';
import { closeBrowser, openPage, shows } from '../support/browser';
import { kubectl, Namespace, nodeAddress, SYSTEM } from '../support/cluster';
import { Gitea } from '../support/gitea';
import { IS_KIND } from '../support/node';
import { runner } from '../support/pods';
import { inline, onInput, policyManifest, withInput } from '../support/policies';
import { applyAs, runOf, teamWithRoles, ui } from '../support/roles';
import { autoStack } from '../support/stacks';
import { siteIn, Team } from '../support/team';
import { until } from '../support/wait';

afterAll(closeBrowser);

const NO_DELETES = `deny contains "nothing may be deleted" if input.resource_changes[_].change.actions == ["delete"]`;

it.concurrent('lets an editor get no denied plan applied', { timeout: 300_000 }, async (context) => {
  const { namespace, eddie, anna } = await teamWithRoles(context);
  const policy = policyManifest(namespace.name, {
    namespaceSelector: { matchLabels: { guarded: namespace.name } },
    stackSelector: { matchLabels: { env: 'prod' } },
    ...inline(onInput('deny', 'public') + NO_DELETES),
  });
  await kubectl('label', 'namespace', namespace.name, `guarded=${namespace.name}`);
  await applyAs(undefined, SYSTEM, policy);
  context.onTestFinished(async () => void (await kubectl('-n', SYSTEM, 'delete', 'policy', namespace.name)));
  await namespace.apply(policyManifest('own', { protect: ['nothing.*'] }));
  await expect(eddie.apply(policyManifest('mine', { protect: ['a'] }))).rejects.toThrow('forbidden');
  await expect(eddie.patch('policy/own', { exclude: ['app'] })).rejects.toThrow('forbidden');
  await expect(eddie.kubectl('delete', 'policy/own')).rejects.toThrow('forbidden');

  const app = (input: string, labels: object, spec: object = {}) => {
    const stack = autoStack('app', withInput(input), spec);
    return { ...stack, metadata: { name: 'app', labels } };
  };
  const denial = (text: string) =>
    until(async () => {
      const { failure } = (await namespace.get('stacks', 'app')).status;
      expect(failure.message).toContain(`Policy ${SYSTEM}/${namespace.name}: ${text}`);
      return failure;
    });
  await eddie.apply(app('private', { env: 'prod' }));
  await namespace.reaches('app', 'Succeeded');
  const applied = await namespace.state('app');

  await eddie.apply(app('public without a label', {}));
  await denial('terraform_data.a is public without a label');
  await eddie.apply(runOf('destroy', { destroy: true }));
  const oneOff = await anna.cli('wait', 'destroy');
  expect(oneOff).toMatchObject({ code: 1, stdout: expect.stringContaining('nothing may be deleted') });

  await eddie.kubectl('delete', 'stack', 'app');
  await eddie.apply(app('public when made again', { env: 'dev' }, { deletionPolicy: 'Destroy' }));
  await denial('terraform_data.a is public when made again');
  await eddie.apply(app('private', {}, { deletionPolicy: 'Destroy' }));
  await namespace.reaches('app', 'Succeeded');
  await eddie.kubectl('delete', 'stack', 'app', '--wait=false');
  await denial('nothing may be deleted');

  expect(await namespace.state('app')).toEqual(applied);
  await namespace.cli(['abandon', 'app', '--yes']);
});

const BUCKET = `
provider "aws" {
  region                      = "us-east-1"
  access_key                  = "testing"
  secret_key                  = "testing-secret"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}
resource "aws_s3_bucket" "site" { bucket = "site" }
resource "aws_s3_bucket_acl" "site" {
  bucket = aws_s3_bucket.site.id
  acl    = "public-read"
}`;
const NO_PUBLIC_BUCKETS = `deny contains sprintf("%s makes a bucket public", [resource.address]) if {
  some resource in input.resource_changes
  resource.type == "aws_s3_bucket_acl"
  startswith(resource.change.after.acl, "public")
}`;

// This test is skipped with kind, because Gitea must listen on the node's address for the control plane to reach it.
it.skipIf(IS_KIND)(
  "denies a public bucket with the rule's message in the pull request, the status, why and the dashboard",
  { timeout: 480_000 },
  async (context) => {
    const namespace = await Namespace.create(context);
    const gitea = await Gitea.start(await nodeAddress());
    context.onTestFinished(() => gitea.stop());
    const { volumes, env, volumeMounts } = await awsMirror(namespace, context);
    const offline = [
      { name: 'AWS_EC2_METADATA_DISABLED', value: 'true' },
      { name: 'AWS_ENDPOINT_URL', value: 'http://127.0.0.1:1' },
    ];
    const team = await Team.create(siteIn(namespace), gitea, { 'app/main.tf': 'locals { empty = true }\n' });
    await namespace.apply(
      policyManifest('buckets', inline(NO_PUBLIC_BUCKETS + '\n' + onInput('warn', 'odd') + onInput('hold', 'odd'))),
      team.stack('app', {
        ...runner({ env: [...env, ...offline], volumeMounts }, { volumes }),
        planAs: undefined,
        previews: { useApplyIdentity: true },
        approval: { mode: 'Auto' },
      }),
    );
    await team.reaches('app', 'Succeeded');
    const message = `Policy ${namespace.name}/buckets: aws_s3_bucket_acl.site makes a bucket public.`;

    const warned = await team.open({ 'app/odd.tf': withInput('odd') });
    const { number, head } = await team.open({ 'app/bucket.tf': BUCKET });
    await team.comment(warned.number, '1 Stack will need an approver', 'Warning from Policy', 'is odd');
    expect((await team.check(head, 'failure')).description).toBe('1 Stack denied by a Policy.');
    const comment = (await team.comment(number, 'PlanRejected')).replaceAll('\\', '');
    expect(comment).toContain(message);
    expect(comment).toMatch(/app<\/code>: denied<\/summary>[^]*aws_s3_bucket_acl.site will be created/);

    await team.repository.merge('ann', number);
    expect((await team.reaches('app', 'PlanRejected')).status.failure.message).toContain(message);
    expect((await namespace.cli(['why', 'app'])).stdout).toContain(message);
    const link = new URL(await ui(context, '-n', namespace.name));
    await shows(await openPage(`${link.origin}/stacks/${namespace.name}/app${link.hash}`), message);
    expect(await namespace.state('app')).toBeUndefined();
  },
);
