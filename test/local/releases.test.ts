import { gunzipSync, gzipSync } from 'node:zlib';
import { RUNS } from '@terrapulse/api';
import { openStates } from '@terrapulse/state';
import { bytesOf, contentOf, RunFiles } from '@terrapulse/storage';
import { recordedReleases } from '@terrapulse/tools';
import { describe, expect, it } from 'vitest';
import { objectsIn, openAll } from '../releases/contents';
import { dumpDatabase, prepareDatabase } from '../releases/database';
import { fixtureOf, RECORDING, saveFixture } from '../releases/fixtures';
import { fillStore, NAMESPACE } from '../releases/scenario';
import { reaches } from '../support/holds';
import { Machine, stateIdOf } from '../support/machine';
import { autoStack, list, names, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

if (RECORDING)
  it('records what this release stores', async () => {
    const machine = new Machine();
    await prepareDatabase(machine.dataDir);
    const { store } = machine;
    const server = await machine.serve();
    await fillStore({ store, apply: (...manifests) => machine.apply(list(...manifests), '-n', NAMESPACE) });
    server.child.kill('SIGTERM');
    await server.finished;
    // A saved plan's tar contains the path of the folder in which the plan was made. That path is replaced, so that the
    // fixture contains no path of this machine. No other stored content is changed.
    const [files, waiting] = [new RunFiles(store), { namespace: NAMESPACE, name: 'waiting-1' }];
    const tar = gunzipSync(await bytesOf((await files.snapshots.openPlan(waiting))!)).toString('latin1');
    const moved = tar.replaceAll(machine.dir, '/elsewhere'.padEnd(machine.dir.length, '-'));
    await files.snapshots.putPlan(waiting, await contentOf(gzipSync(Buffer.from(moved, 'latin1'))));
    await saveFixture('local', await dumpDatabase(machine.dataDir), store, [machine.dir]);
  });

describe.each(recordedReleases())('the data directory of release %s', (version) => {
  function restored() {
    const [machine, { bytes, contents }] = [new Machine(), fixtureOf(version, 'local')];
    machine.write('.terrapulse/terrapulse.db', bytes);
    return { machine, contents };
  }

  it('is read in full, with the same contents as that release read', async () => {
    const { machine, contents } = restored();
    const objects = await objectsIn(machine.store);
    expect(await openAll(machine.store, objects)).toMatchObject({ contents, unread: [] });
    const head = objects.find(({ metadata }) => metadata.name === 'tfstate-default-large');
    expect(atob(head.data.tfstate)).toMatch(/^terrapulse-chunks\//);
  });

  it('can be served: nothing is planned again, the waiting plan applies, and a destroy uses the stored source', async () => {
    const { machine } = restored();
    const cli = (...args: string[]) => machine.cli(...args, '-n', NAMESPACE);
    const stateOf = async (name: string) =>
      JSON.parse(String(await openStates(machine.store).stored.read(stateIdOf(name, NAMESPACE))));
    // The plan in the fixture would have expired by now, so the expiry time in its Run is moved into the future.
    const run: any = await machine.store.get(RUNS, { namespace: NAMESPACE, name: 'waiting-1' });
    run.status.timeline.at(-1).startedAt = run.status.plan.expiresAt = new Date(Date.now() + 3_600_000).toISOString();
    await machine.store.updateStatus(RUNS, run);
    const before = await machine.runNames();

    await machine.serve();
    expect(await cli('approve', 'waiting', '--yes')).toMatchObject({ code: 0 });
    expect(await cli('wait', 'waiting')).toMatchObject({ code: 0 });
    expect([names(await stateOf('waiting')), await machine.runNames()]).toEqual([['b'], before]);
    const applied: any = await machine.store.get(RUNS, { namespace: NAMESPACE, name: 'waiting-1' });
    expect(applied.status.resources.counts).toEqual({ Applied: applied.status.resources.total });
    expect((await cli('delete', 'stack', 'app')).stdout).toContain('terraform_data.a: deleted');
    expect(names(await stateOf('app'))).toEqual([]);
  });

  it('keeps each Stack as the owner of its state, so removing a resource from its module needs no approval', async () => {
    const { machine } = restored();
    const { store } = machine;
    await machine.serve();
    await until(async () => (await openStates(store).ledgers.read({ namespace: NAMESPACE, name: 'large' })).basis);
    await machine.apply(autoStack('rival', TRIVIAL, { backend: { stateName: 'app' } }), '-n', NAMESPACE);
    await reaches(machine, `${NAMESPACE}/rival`, 'StateOwned');
    const { code, stdout } = await machine.apply(autoStack('large', 'locals {}'), '-n', NAMESPACE, '--wait');
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining('terraform_data.a: deleted') });
  });
});
