import { describeResourceState } from '@terrapulse/text';
import { describe, expect, it } from 'vitest';
import { plannedChangeOf } from '../plan/change';
import { objectsIn } from '../state/objects';
import { ResourceTracker } from './resource-tracker';

const ADDRESS = 't.a';

/** Builds a planned change from its steps. For example, "import delete create" imports and then replaces. */
function planned(steps: string, rest: object = {}, id?: string) {
  const words = steps.split(' ');
  const actions = words.filter((word) => word !== 'import' && word !== 'move');
  return plannedChangeOf({
    address: ADDRESS,
    type: 't',
    name: 'a',
    previous_address: words.includes('move') ? 't.before' : undefined,
    change: {
      actions: actions.length > 0 ? actions : ['no-op'],
      importing: words.includes('import') ? {} : undefined,
      before: { id },
    },
    ...rest,
  })!;
}

/**
 * Returns a tracker that has received `events`, a list of words separated by spaces. "create?" means that a create
 * started, "create" that it succeeded, and "create!" that it failed. "provision" means that a provisioner started.
 */
function after(changes: ReturnType<typeof planned>[], events: string) {
  const tracker = new ResourceTracker(() => 0);
  tracker.expect(changes);
  for (const word of events.split(' ').filter(Boolean)) {
    const [, action = '', mark, id] = /^(\w+)([?!]?)(.*)$/.exec(word)!;
    if (action === 'provision') tracker.record({ type: 'provisioning', address: ADDRESS });
    else if (mark === '?') tracker.record({ type: 'started', address: ADDRESS, action, id });
    else tracker.record({ type: 'finished', address: ADDRESS, action, succeeded: mark === '' });
  }
  return tracker;
}

const stateWith = (instances: object[], name = 'a') =>
  objectsIn(Buffer.from(JSON.stringify({ resources: [{ type: 't', name, instances }] })));
const [READY, TAINTED, DEPOSED] = [{}, { status: 'tainted' }, { deposed: 'new' }];
const words = (tracker: ResourceTracker) => tracker.list().map(describeResourceState);

it.each([
  ['delete create', 'delete?', 'In progress'],
  ['delete create', 'delete? delete', 'Destroyed, not yet created again'],
  ['delete create', 'delete? delete create?', 'Destroyed, being created again'],
  ['delete create', 'delete? delete create? provision create!', 'Tainted, and the old object is destroyed'],
  ['delete create', 'delete? delete create? create', 'Replaced'],
  ['create delete', 'create? create', 'Created, old object not yet destroyed'],
  ['create delete', 'create? create delete?', 'Created, old object being destroyed'],
  ['forget create', 'create?', 'Forgotten, being created again'],
  ['import update', 'update? update', 'Imported and updated'],
  ['move create delete', 'create?', 'Moved, being created'],
])('during an apply, [%s] after "%s" is "%s"', (steps, events, expected) => {
  expect(words(after([planned(steps)], events))).toEqual([expected]);
});

it.each([
  ['create', 'create? create!', [], 'Failed', true],
  ['create', 'create? create!', [TAINTED], 'Tainted, to be replaced', true],
  ['update', 'update?', [READY], 'Failed', true],
  ['delete create', '', [TAINTED], 'Not started', false],
  ['delete create', 'delete? delete!', [TAINTED], 'Failed', true],
  ['delete create', 'delete? delete', [], 'Destroyed, not yet created again', false],
  ['delete create', 'delete? delete create? create!', [], 'Destroyed, not yet created again', true],
  ['create delete', 'create? create!', [READY], 'Failed', true],
  ['create delete', 'create? create!', [TAINTED], 'Failed', true],
  ['create delete', 'create? create!', [TAINTED, DEPOSED], 'Tainted, and the old object still exists', true],
  ['create delete', 'create?', [DEPOSED], 'Old object deposed, new one not yet created', true],
  ['create delete', 'create? create delete? delete!', [READY, DEPOSED], 'Created, old object not yet destroyed', true],
  ['forget', '', [READY], 'Not yet forgotten', false],
  ['forget', '', [], 'Forgotten', false],
  ['forget create', '', [READY], 'Not started', false],
  ['forget create', '', [], 'Forgotten, not yet created again', false],
  ['forget create', 'create? create!', [], 'Forgotten, not yet created again', true],
  ['forget create', 'create? create', [READY], 'Replaced', false],
  ['create forget', 'create? create', [READY, DEPOSED], 'Created, old object not yet forgotten', false],
  ['create forget', 'create? create', [READY], 'Replaced', false],
  ['import', '', [], 'Not yet imported', false],
  ['import', '', [READY], 'Imported', false],
  ['import update', '', [READY], 'Imported, not yet updated', false],
  ['import update', 'update? update!', [READY], 'Imported, then the update failed', true],
  ['import delete create', 'delete? delete', [], 'Destroyed, not yet created again', false],
  ['move delete create', '', [READY], 'Moved, not yet replaced', false],
  ['move delete', '', [], 'Not started', false],
  ['unheard-of', '', [READY], 'Outcome unknown', false],
])('once its state is saved, [%s] after "%s" with %j is "%s"', (steps, events, instances, expected, failed) => {
  const tracker = after([planned(steps)], events);
  tracker.end({ type: 'saved', objects: stateWith(instances) });
  expect({ words: words(tracker), failed: tracker.list()[0]?.failed }).toEqual({ words: [expected], failed });
});

it.each([
  ['create', '', [], 'Not started'],
  ['create', 'create?', [], 'Outcome unknown'],
  ['create', 'create? create', [], 'Created'],
  ['delete create', 'delete? delete', [READY], 'Destroyed, not yet created again'],
  ['delete create', 'delete? delete create?', [READY], 'Destroyed, unknown whether created again'],
  ['create delete', 'create? create delete?', [READY], 'Created, unknown whether old object destroyed'],
  ['create delete', '', [READY], 'Not started'],
  ['create delete', '', [DEPOSED], 'Old object deposed, new one not yet created'],
  ['create delete', 'create? create!', [DEPOSED], 'Old object deposed, new one not yet created'],
  ['create delete', 'create? create', [DEPOSED], 'Created, old object not yet destroyed'],
  ['import update', 'update?', [], 'Outcome unknown'],
  ['import update', 'update?', [READY], 'Imported, unknown whether updated'],
  ['import', '', [], 'Not yet imported'],
  ['import', '', undefined, 'Outcome unknown'],
  ['forget', '', [], 'Forgotten'],
])('after a kill, [%s] after "%s" with %j stored is "%s"', (steps, events, instances, expected) => {
  const tracker = after([planned(steps)], events);
  tracker.end({ type: 'unsaved', objects: instances && stateWith(instances), heardAll: true });
  expect(words(tracker)).toEqual([expected]);
});

it('reports an unknown outcome instead of "Not started" if events may have been lost', () => {
  const tracker = after([planned('create')], '');
  tracker.end({ type: 'unsaved', objects: stateWith([]), heardAll: false });
  expect(words(tracker)).toEqual(['Outcome unknown']);
});

it('finds an instance in the state, though the engine escapes its key in another way', () => {
  const tracker = after([planned('import', { address: 't.a["$${x}"]', index: '${x}' })], '');
  tracker.end({ type: 'saved', objects: stateWith([{ index_key: '${x}' }]) });
  expect(words(tracker)).toEqual(['Imported']);
});

describe('a replacement beside a deposed object of an earlier apply', () => {
  const changes = [planned('create delete', {}, 'old'), planned('delete', { deposed: 'earlier' }, 'older')];

  it('tells the two deletes apart by id', () => {
    const tracker = after(changes, 'create? create delete?older delete');
    expect(words(tracker)).toEqual(['Created, old object not yet destroyed', 'Deleted']);
  });

  it('uses the saved state to tell which of two simultaneous deletes succeeded', () => {
    const tracker = after(changes, 'create? create delete?older delete?old delete');
    expect(tracker.list().map(({ state }) => state)).toEqual(['Unknown', 'Unknown']);
    tracker.end({ type: 'saved', objects: stateWith([READY, { deposed: 'earlier' }]) });
    expect(words(tracker)).toEqual(['Replaced', 'Failed']);
  });
});
