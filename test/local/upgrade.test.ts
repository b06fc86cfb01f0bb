import { join } from 'node:path';
import { buildRelease, canBuildRelease, recordedReleases } from '@terrapulse/tools';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { Machine, scratchDir } from '../support/machine';
import { midApply } from '../support/mid-apply';
import { autoStack, gatedModule, names } from '../support/stacks';
import { until } from '../support/wait';

// The newest release may be this very code, so the one before it is tested too.
const newest = recordedReleases()
  .sort((a, b) => a.localeCompare(b, 'en', { numeric: true }))
  .slice(-2);
const releases = await Promise.all(
  newest.map(async (release) => ({ release, isKnown: await canBuildRelease(release) })),
);

describe.each(releases)('an apply that began under release $release', ({ release, isKnown }) => {
  let releasedCli: string;
  beforeAll(async () => {
    if (!isKnown) return;
    let removeDir;
    const dir = scratchDir((undo) => (removeDir = undo));
    releasedCli = await buildRelease(release, dir);
    return removeDir;
  });

  it.skipIf(!isKnown).for(['after', 'before'])(
    'finishes once, if the engine ends %s the new control plane starts',
    async (when) => {
      const machine = new Machine();
      machine.otherCli = releasedCli;
      const { server, open, agent, engine } = await midApply({}, machine);
      server.child.kill('SIGTERM');
      await server.finished;
      if (when === 'before') {
        open();
        await vi.waitFor(() => expect(() => process.kill(engine, 0)).toThrow('ESRCH'), 90_000);
      }
      expect(machine.agents()).toEqual([agent]);

      machine.otherCli = undefined;
      await machine.serve();
      open();
      await until(async () => (await machine.run('app-1')).status.phase === 'Succeeded');
      await machine.reaches('app', 'Succeeded');
      expect(names(await machine.state('app')).sort()).toEqual(['first', 'held', 'last']);

      // The next change needs the state's lock and a new agent, and must not repeat what the old agent did.
      const module = `${gatedModule(join(machine.dir, 'gate'))}\nresource "terraform_data" "next" {}`;
      const { code, stdout } = await machine.apply(autoStack('app', module), '--wait');
      expect(code, stdout).toBe(0);
      expect({ resources: names(await machine.state('app')).sort(), starts: machine.read('gate.starts') }).toEqual({
        resources: ['first', 'held', 'last', 'next'],
        starts: 'start\n',
      });
    },
  );
});
