import { afterAll, beforeAll, describe, expect, it, type TestContext } from 'vitest';
import { kubectl, leader, Namespace, nodeAddress, scaleControlPlane, SYSTEM } from '../support/cluster';
import { installFluxCrds, removeFluxCrds } from '../support/flux';
import { Gitea } from '../support/gitea';
import { Markers } from '../support/markers';
import { IS_KIND } from '../support/node';
import { object, runner } from '../support/pods';
import { appliesWhatWasReviewed, waitsForAnythingElse } from '../support/review-flow';
import { poolManifest, secret } from '../support/stacks';
import { siteIn, Team, versioned } from '../support/team';
import { until } from '../support/wait';

async function newSite(context: TestContext) {
  const namespace = await Namespace.create(context);
  return { namespace, site: siteIn(namespace) };
}

// These tests are skipped with kind, because Gitea must listen on the node's address for the control plane to reach it.
describe.skipIf(IS_KIND)('with a real Gitea', { timeout: 480_000 }, () => {
  let gitea: Gitea;
  beforeAll(async () => void (gitea = await Gitea.start(await nodeAddress())));
  afterAll(() => gitea.stop());

  it.concurrent('applies a reviewed pull request once, with a warm pool for each identity', async (context) => {
    const { namespace, site } = await newSite(context);
    const poolOf = (name: string) => poolManifest({ podTemplate: { spec: { serviceAccountName: name } } }, name);
    await namespace.apply(...['reader', 'applier'].flatMap((name) => [object('ServiceAccount', name), poolOf(name)]));
    await appliesWhatWasReviewed(site, gitea, { runner: { pool: 'applier' }, planAs: { pool: 'reader' } });
    const { items } = await namespace.get('runs');
    const applies = items.filter(({ status }: any) => status.job?.kind === 'Apply');
    expect(applies.map(({ status: { runner } }: any) => `${runner.pool} ${runner.shared}`)).toEqual(
      Array(4).fill('applier true'),
    );
  });

  it.concurrent('waits after drift, another merge, a later push or a self-approval', async (context) => {
    await waitsForAnythingElse((await newSite(context)).site, gitea, context, await nodeAddress());
  });

  it("previews as the reader, with nothing of the apply's pod, and a new leader repeats no comment", async (context) => {
    const { namespace, site } = await newSite(context);
    const markers = new Markers();
    const team = await Team.create(site, gitea, { 'app/main.tf': versioned('first') });
    await namespace.apply(
      object('ServiceAccount', 'reader'),
      object('ServiceAccount', 'applier'),
      secret('apply', {
        env: markers.for('env', '-'),
        pod: markers.for('pod env', '-'),
        file: markers.for('volume', '-'),
      }),
    );
    const fromSecret = (name: string, key: string) => ({ name, valueFrom: { secretKeyRef: { name: 'apply', key } } });
    const { podTemplate } = runner(
      {
        env: [fromSecret('POD_KEY', 'pod')],
        volumeMounts: [{ name: 'keys', mountPath: '/keys' }],
        resources: { limits: { memory: '777Mi' } },
      },
      { volumes: [{ name: 'keys', secret: { secretName: 'apply' } }] },
    ).runner;
    const spec = {
      env: [fromSecret('APPLY_KEY', 'env')],
      runner: { serviceAccountName: 'applier', podTemplate },
      planAs: { serviceAccountName: 'reader' },
    };
    await team.bringUp(team.stack('app', spec));
    // Each value is written backwards, so that masking cannot hide what the module has read.
    const { number, head } = await team.open({
      'app/spy.tf': `
        locals {
          claims = split(".", file("/var/run/secrets/kubernetes.io/serviceaccount/token"))[1]
          padded = "\${replace(replace(local.claims, "-", "+"), "_", "/")}\${substr("===", 0, (4 - length(local.claims) % 4) % 4)}"
          files  = concat([for pid in range(1, 200) : "/proc/\${pid}/environ"], ["/proc/self/environ", "/keys/file"])
        }
        output "subject" { value = jsondecode(base64decode(local.padded)).sub }
        output "memory" { value = try(file("/sys/fs/cgroup/memory.max"), file("/sys/fs/cgroup/memory/memory.limit_in_bytes")) }
        output "found" { value = distinct([for path in local.files : strrev(try(file(path), ""))]) }`,
    });
    await team.check(head, 'success');
    const body = await team.comment(number, `system:serviceaccount:${namespace.name}:reader`, String(777 * 2 ** 20));
    const backwards = [...body].reverse().join('');
    expect(backwards).toContain('TERRAPULSE_STACK=app');
    expect(markers.foundIn(body + backwards)).toEqual([]);
    expect(backwards).not.toMatch(new RegExp(`APPLY_KEY|POD_KEY|${team.token}`));

    const asEditor = ['--as', 'editor'];
    await namespace.kubectl('create', 'rolebinding', 'editor', '--clusterrole=terrapulse-editor', '--user=editor');
    expect(await until(() => namespace.kubectl('get', 'pullrequests', ...asEditor))).toContain('Planned');
    const { name } = (await team.pullRequest(number)).metadata;
    await expect(
      namespace.kubectl('patch', 'pullrequest', name, '--subresource=status', '--type=merge', '-p', '{}', ...asEditor),
    ).rejects.toThrow(/forbidden/);

    await team.expectNoRepeatedWrite(async () => {
      const old = await leader();
      await kubectl('-n', SYSTEM, 'delete', 'pod', old);
      await until(async () => (await leader()) !== old);
    });
    await scaleControlPlane();
  });

  it("previews a Stack whose source is a Flux GitRepository, fetching with the forge's token", async (context) => {
    const { namespace, site } = await newSite(context);
    await installFluxCrds();
    context.onTestFinished(removeFluxCrds);
    const team = await Team.create(site, gitea, { 'app/main.tf': versioned('first') });
    await namespace.apply(
      {
        ...object('GitRepository', 'infra', {
          spec: { interval: '1m', url: team.repository.gitUrl, ref: { branch: 'main' } },
        }),
        apiVersion: 'source.toolkit.fluxcd.io/v1',
      },
      team.stack('app', { source: { flux: { kind: 'GitRepository', name: 'infra' } }, approval: {} }),
    );
    const { number, head } = await team.open({ 'app/main.tf': versioned('second') });
    await team.check(head, 'success');
    await team.comment(number, '1 to create', '"second"');
    await namespace.kubectl('delete', 'stack', 'app');
    await namespace.hasNo('pullrequests', 'runs');
  });
});
