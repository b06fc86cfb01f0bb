import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '@terrapulse/tools';
import { afterAll, beforeAll, describe, it, type TestContext } from 'vitest';
import { parse } from 'yaml';
import { awsMirror } from '../support/aws-mirror';
import { controlPlanes, KUBECONFIG, kubectl, Namespace, nodeAddress, SYSTEM } from '../support/cluster';
import { privateHost } from '../support/hosts';
import { Machine } from '../support/machine';
import { Markers } from '../support/markers';
import { CREDENTIALS, Moto, REGION, s3Backend } from '../support/moto';
import { IS_KIND, signalAll } from '../support/node';
import { withEngine } from '../support/pods';
import { Reader } from '../support/reader';
import { autoStack, gatedModule, secret } from '../support/stacks';
import { until } from '../support/wait';

const EXAMPLE = join(ROOT, 'docs/examples/aws');
const EXAMPLE_URL = 'https://git.example.com/infra.git';
const files = Object.fromEntries(
  readdirSync(EXAMPLE, { recursive: true, encoding: 'utf8' })
    .filter((path) => statSync(join(EXAMPLE, path)).isFile())
    .map((path) => [path, readFileSync(join(EXAMPLE, path), 'utf8')]),
);

/**
 * Returns a simulated user's machine, on which the test runs the manual's commands. The given namespace is the default
 * in the machine's kubeconfig.
 */
function machineIn({ name }: Namespace): Machine {
  const machine = new Machine();
  const kubeconfig = parse(readFileSync(KUBECONFIG, 'utf8'));
  kubeconfig.contexts[0].context.namespace = name;
  machine.write('.kube/config', kubeconfig);
  return machine;
}

// These tests are skipped with kind. moto (a fake of AWS) must listen on the node's address so that pods can reach it,
// and with kind that address belongs to a container.
describe.skipIf(IS_KIND)('with moto standing in for AWS', () => {
  let moto: Moto;
  beforeAll(async () => void (moto = await Moto.start(await nodeAddress())));
  afterAll(() => moto.stop());

  const toMoto = () => Object.entries(moto.endpoint).map(([name, value]) => ({ name, value }));

  /**
   * Returns the example's RunnerPool, changed to work offline: it uses moto for AWS, and a filesystem mirror for the
   * provider.
   */
  async function offlinePool(namespace: Namespace, context: TestContext) {
    const { volumes, env, volumeMounts } = await awsMirror(namespace, context);
    const pool = parse(files['deploy/runners.yaml']!);
    const pod = Object.assign(pool.spec.podTemplate.spec, { volumes });
    Object.assign(pod.containers[0], { env: [...toMoto(), ...env], volumeMounts });
    return pool;
  }

  it(
    "applies the manual's AWS example: first the network Stack, then the app Stack that uses it",
    { timeout: 600_000 },
    async (context) => {
      const { expect } = context;
      const namespace = await Namespace.create(context);
      const host = await privateHost(await nodeAddress());
      const { url, commit } = host.repository('infra');
      commit(files);
      const markers = new Markers();
      const credentials = {
        AWS_ACCESS_KEY_ID: markers.for('access key id', ''),
        AWS_SECRET_ACCESS_KEY: markers.for('secret access key', '/+'),
        AWS_REGION: REGION,
      };
      await namespace.apply(secret('git', host.login), secret('aws', credentials));
      const machine = machineIn(namespace);
      machine.write('deploy/runners.yaml', await offlinePool(namespace, context));
      machine.write('deploy/stacks.yaml', files['deploy/stacks.yaml']!.replaceAll(EXAMPLE_URL, url));
      await new Reader(machine).follow('docs/aws.md#apply-it');

      const [{ Vpcs }, { Subnets }, { RouteTables }, { InternetGateways }, { SecurityGroups }, { NetworkInterfaces }] =
        await moto.boto3(
          'ec2',
          ...['vpcs', 'subnets', 'route_tables', 'internet_gateways', 'security_groups', 'network_interfaces'].map(
            (kind) => `describe_${kind}`,
          ),
        );
      const vpcs = Vpcs.filter(({ IsDefault }: any) => !IsDefault);
      expect(vpcs).toMatchObject([{ CidrBlock: '10.20.0.0/16', Tags: [{ Key: 'Name', Value: 'prod' }] }]);
      const { VpcId } = vpcs[0];
      /** Returns the items that are in the VPC and have a name tag, keyed by that name. */
      const named = (items: any[]) =>
        Object.fromEntries(
          items
            .filter((item) => item.VpcId === VpcId)
            .flatMap((item) => (item.Tags ?? item.TagSet ?? []).map(({ Value }: any) => [Value, item])),
        );
      const subnets = named(Subnets);
      expect(subnets).toEqual({
        'prod-public-eu-west-1a': expect.objectContaining({ CidrBlock: '10.20.0.0/24' }),
        'prod-public-eu-west-1b': expect.objectContaining({ CidrBlock: '10.20.1.0/24' }),
        'prod-private-eu-west-1a': expect.objectContaining({ CidrBlock: '10.20.100.0/24' }),
        'prod-private-eu-west-1b': expect.objectContaining({ CidrBlock: '10.20.101.0/24' }),
      });
      const zones = ['eu-west-1a', 'eu-west-1b'];
      const { Routes, Associations } = named(RouteTables)['prod-public'];
      expect(InternetGateways).toMatchObject([{ Attachments: [{ VpcId }] }]);
      expect(Routes).toContainEqual(
        expect.objectContaining({
          DestinationCidrBlock: '0.0.0.0/0',
          GatewayId: InternetGateways[0].InternetGatewayId,
        }),
      );
      expect(Associations.map(({ SubnetId }: any) => SubnetId).sort()).toEqual(
        zones.map((zone) => subnets[`prod-public-${zone}`].SubnetId).sort(),
      );

      const groups = SecurityGroups.filter(({ GroupName }: any) => GroupName === 'prod-app');
      expect(groups).toMatchObject([{ VpcId }]);
      expect(NetworkInterfaces).toHaveLength(zones.length);
      const { addresses } = (await moto.state('prod/app.tfstate')).outputs;
      for (const zone of zones) {
        expect(named(NetworkInterfaces)[`prod-app-${zone}`]).toMatchObject({
          SubnetId: subnets[`prod-private-${zone}`].SubnetId,
          Groups: [{ GroupId: groups[0].GroupId }],
          PrivateIpAddress: addresses.value[zone],
        });
      }
      expect((await moto.state('prod/network.tfstate')).outputs.vpc_id.value).toBe(VpcId);
      for (const name of ['network', 'app']) {
        expect(await namespace.state(name)).toBeUndefined();
        expect(await moto.lock(`prod/${name}.tfstate`, 'use_lockfile')).toBeUndefined();
      }

      const printed = async (...args: string[]) => {
        const { code, stdout, stderr } = await namespace.cli(args);
        expect(code, stdout + stderr).toBe(0);
        return stdout + stderr;
      };
      // A new plan has no changes. This shows that another runner can read the state, and that the provider finds the
      // resources unchanged.
      expect(await printed('run', 'network', '--plan-only', '--wait')).toContain('No changes');

      const logs = (await controlPlanes()).map(({ metadata }) => kubectl('-n', SYSTEM, 'logs', metadata.name));
      const places: Record<string, string> = { controlPlanes: (await Promise.all(logs)).join() };
      for (const run of ['network-1', 'app-1']) {
        places[run] = (await printed('plan', run)) + (await printed('logs', run));
        expect(places[run]).toContain('Apply complete');
        expect(places[run]).toMatch(/ region += "eu-west-1"/);
      }
      for (const plural of ['stacks', 'runs', 'configmaps', 'events'])
        places[plural] = JSON.stringify(await namespace.get(plural));
      for (const key of await moto.keys()) places[key] = (await moto.object(key))!;
      expect(markers.leaksIn(places)).toEqual([]);
    },
  );

  it.concurrent.for([
    ['tofu', 'use_lockfile'],
    ['terraform', 'dynamodb_table'],
  ] as const)(
    'with %s and %s, releases the lock of a killed apply, and holds the next plan for approval',
    async ([engine, kind], context) => {
      const { expect } = context;
      const namespace = await Namespace.create(context);
      const key = `killed/${engine}.tfstate`;
      await namespace.apply(
        secret('aws', CREDENTIALS),
        autoStack('app', s3Backend(key, kind) + gatedModule('/tmp/gate'), {
          ...withEngine(engine, { env: toMoto() }),
          envFrom: [{ secretRef: { name: 'aws' } }],
        }),
      );
      const pod = (await namespace.pausedRunner('app')).metadata.name;
      const { ID, Who } = await moto.lock(key, kind);
      expect(Who).toContain(`@${pod}`);
      await signalAll(pod, 'KILL', namespace.name);
      const { status } = await until(async () => {
        const stack = await namespace.get('stacks', 'app');
        return stack.status.pendingPlan && stack;
      });
      expect(status).toMatchObject({
        failure: { reason: 'ApplyOutcomeUnknown' },
        pendingPlan: { hold: expect.stringContaining('left the state in doubt') },
      });
      expect(await moto.lock(key, kind)).toBeUndefined();
      expect((await namespace.cli(['logs', 'app'])).stdout).toContain(`Released lock ${ID}, which runner ${pod} left`);
    },
  );
});
