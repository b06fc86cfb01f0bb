import { expect, it } from 'vitest';
import { httpBackend } from '../support/http-backend';
import { Machine } from '../support/machine';
import { Markers } from '../support/markers';
import { autoStack, list, poolManifest, running, secret, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

const role = (value: string) => [{ name: 'ROLE', value }];

it("plans on the readers' pool with their environment, and applies on the default pool with its own", async () => {
  const machine = new Machine();
  const markers = new Markers();
  const applyKey = markers.for('apply key', '-');
  const module = running(`echo $ROLE $KEY $(cat ~/.role) > ${machine.dir}/applied`);
  const spec = {
    env: role('applier'),
    envFrom: [{ secretRef: { name: 'apply' } }],
    files: [{ path: '.role', location: 'Home', secretRef: { name: 'apply', key: 'FILE' } }],
    planAs: { pool: 'readers', env: role('reader') },
  };
  await machine.serve(
    list(
      secret('apply', { KEY: applyKey, FILE: 'from-file' }),
      poolManifest({}),
      poolManifest({}, 'readers'),
      autoStack('app', module, spec),
    ),
  );
  await machine.reaches('app', 'Succeeded');
  expect(machine.read('applied')).toBe(`applier ${applyKey} from-file\n`);
  expect((await machine.run('app-1')).status.runner.pool).toBe('default');

  // The plan's runner is not even told to mask the apply's key, so a key that is written into the module stays readable.
  const probe = `
    output "role" { value = [for entry in split("\\u0000", file("/proc/self/environ")) : entry if can(regex("^(ROLE|KEY)=", entry))] }
    output "file" { value = fileexists("~/.role") }
    output "guess" { value = "${applyKey}" }`;
  await machine.apply(autoStack('app', `${module}\n${probe}`, { ...spec, approval: { mode: 'PlanOnly' } }));
  await until(async () => (await machine.run('app-2'))?.status?.phase === 'Succeeded');
  expect((await machine.run('app-2')).status.runner.pool).toBe('readers');
  const { stdout } = await machine.cli('plan', 'app-2');
  expect(stdout).toMatch(/role += \[\s+\+ "ROLE=reader",\s+\]/);
  expect(stdout).toMatch(/file += false/);
  expect(stdout).toContain(applyKey);
});

it('names the field of planAs that is wrong, and refuses a variable that only the apply would get', async () => {
  const machine = new Machine();
  const module = `variable "size" { default = 1 }\n${TRIVIAL}`;
  const size = [{ name: 'TF_VAR_size', value: '5' }];
  await machine.serve(
    list(
      autoStack('variable', module, { env: size, planAs: {} }),
      autoStack('both', module, { env: size, planAs: { env: size } }),
      autoStack('secret', module, { planAs: { envFrom: [{ secretRef: { name: 'absent' } }] } }),
      autoStack('pool', module, { planAs: { pool: 'absent' } }),
    ),
  );
  const messageOf = async (name: string, reason: string) =>
    (await machine.reaches(name, reason)).status.failure.message;
  expect(await messageOf('variable', 'InvalidSpec')).toContain(
    'sets TF_VAR_size, but plans use the environment in spec.planAs',
  );
  expect(await messageOf('secret', 'InputMissing')).toContain('spec.planAs.envFrom[0]');
  expect(await messageOf('pool', 'InputMissing')).toContain('spec.planAs.pool');
  await machine.reaches('both', 'Succeeded');
  expect(await machine.cli('doctor', '--like', 'pool')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('spec.planAs.pool'),
  });
  // The trial has the Stack's runners, but not its environment.
  expect((await machine.cli('doctor', '--like', 'secret')).stdout).toContain('went through every stage');
});

it("releases a lock that an apply left, in a Run that has the apply's identity and makes no plan", async () => {
  const machine = new Machine();
  const backend = await httpBackend();
  const stack = (input: string) =>
    autoStack('app', `terraform {\n backend "http" {}\n}\nresource "terraform_data" "a" { input = "${input}" }`, {
      backend: { config: backend.config() },
      planAs: { pool: 'readers' },
      retry: { limit: 0 },
    });
  backend.unlockable = false;
  await machine.serve(list(poolManifest({ minIdle: 0 }, 'readers'), stack('one')));
  await until(async () => (await machine.run('app-1'))?.status?.finishedAt);
  expect(backend.lock).not.toBe('');

  backend.unlockable = true;
  await machine.apply(stack('two'));
  await until(() => backend.state().resources[0].instances[0].attributes.input.value === 'two');
  await machine.reaches('app', 'Succeeded');
  const repair = (await Promise.all((await machine.runNames()).map((name) => machine.run(name)))).findLast(
    ({ status }) => status.planAs === 'RepairOnly',
  );
  expect({
    phase: repair.status.phase,
    pool: repair.status.runner.pool,
    plan: repair.status.plan,
    lock: backend.lock,
  }).toEqual({ phase: 'Superseded', lock: '' });
});
