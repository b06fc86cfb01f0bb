import { createsFirst, type ResourceState, type ResourceStep } from '@terrapulse/text';

// The state machine that tracks one planned change during an apply. A change is a list of steps, such as [import,
// delete, create]. The engine's events advance it through those steps. Once the engine has ended, the state file that
// it saved determines the outcome, even if the events said otherwise.

/** How far a change has got. `done` lists the steps that have succeeded. */
export type Phase =
  | { type: 'waiting'; done: ResourceStep[] }
  /** `provisioning` is true once the provider has created the object and its provisioners are running. */
  | { type: 'running'; done: ResourceStep[]; step: ResourceStep; provisioning?: boolean }
  | { type: 'failed'; done: ResourceStep[]; step: ResourceStep }
  /** The create failed, but left a tainted object in the state. */
  | { type: 'tainted'; done: ResourceStep[]; step: 'create' }
  /** `create_before_destroy` deposed the old object, and the engine stopped before it had created the new one. */
  | { type: 'deposed'; done: ResourceStep[]; step?: 'create' }
  | { type: 'unknown'; done: ResourceStep[]; step?: ResourceStep }
  | { type: 'applied'; done: ResourceStep[] };

/** What a state file says about the objects that one change affects. */
export interface Recorded {
  current: 'ready' | 'tainted' | undefined;
  /**
   * True if the state has a deposed object that belongs to this change. A deposed object is an old object that
   * `create_before_destroy` has set aside, to delete once its replacement exists. It belongs to this change if the
   * change set it aside, or if the change's purpose is to delete it.
   */
  hasDeposed: boolean;
  /** The state has a current or deposed object at the change's address. */
  atAddress: boolean;
  /** The state has an object at the address from which the change moves the resource. */
  atOldAddress: boolean;
}

export type Input =
  | { type: 'started'; step: ResourceStep }
  | { type: 'provisioning' | 'succeeded' | 'errored' }
  /** Several deletes were running at this address. The engine has reported that one ended, but not which one. */
  | { type: 'unattributed' }
  /** The whole apply has succeeded. */
  | { type: 'complete' }
  /**
   * The engine has ended, and its saved state includes everything that it did. `deleting` is true if the engine began
   * to delete any object at this change's address.
   */
  | { type: 'saved'; recorded: Recorded; deleting: boolean }
  /**
   * The engine has ended, and the state is out of date or cannot be read. `heardAll` is false if the engine's last
   * events may have been lost.
   */
  | { type: 'unsaved'; recorded: Recorded | undefined; heardAll: boolean };

export interface Change {
  steps: ResourceStep[];
  deposed?: string;
}

export const NOT_STARTED: Phase = { type: 'waiting', done: [] };

/** Whether a step only edits the state. The engine emits no event for such a step. */
const isStateOnly = (step: ResourceStep): boolean => step === 'import' || step === 'move' || step === 'forget';

export function advance(change: Change, phase: Phase, input: Input): Phase {
  const { steps } = change;
  switch (input.type) {
    case 'started':
      return { type: 'running', done: steps.slice(0, steps.indexOf(input.step)), step: input.step };
    case 'provisioning':
      return phase.type === 'running' && phase.step === 'create' ? { ...phase, provisioning: true } : phase;
    case 'succeeded':
      return phase.type === 'running' ? after(steps, [...phase.done, phase.step]) : phase;
    case 'errored':
      if (phase.type !== 'running') return phase;
      return phase.provisioning
        ? { type: 'tainted', done: phase.done, step: 'create' }
        : { type: 'failed', done: phase.done, step: phase.step };
    case 'unattributed':
      return phase.type === 'running' ? { type: 'unknown', done: phase.done, step: phase.step } : phase;
    case 'complete':
      return { type: 'applied', done: steps };
    case 'saved':
      return steps.length === 0 ? endUnsaved(change, phase, undefined, false) : endSaved(change, phase, input);
    case 'unsaved':
      return endUnsaved(change, phase, input.recorded, input.heardAll && steps.length > 0);
  }
}

/** Converts a phase to the value that the Run's status shows for the resource, such as `Pending` or `Applied`. */
export function stateOf(phase: Phase): ResourceState {
  switch (phase.type) {
    case 'waiting':
      return (
        halfReplaced(phase.done) ??
        (phase.done.includes('import') ? 'Imported' : phase.done.includes('move') ? 'Moved' : 'Pending')
      );
    case 'running':
      return 'Running';
    case 'failed':
      return halfReplaced(phase.done) ?? 'Failed';
    case 'tainted':
      return 'Tainted';
    case 'deposed':
      return 'Deposed';
    case 'unknown':
      return 'Unknown';
    case 'applied':
      return 'Applied';
  }
}

/** Returns the step that is running, has failed, or has an unknown outcome. */
export function stepOf(phase: Phase): ResourceStep | undefined {
  return 'step' in phase ? phase.step : undefined;
}

export function hasFailed(phase: Phase): boolean {
  return phase.type !== 'running' && phase.type !== 'unknown' && stepOf(phase) !== undefined;
}

function halfReplaced(done: ResourceStep[]): ResourceState | undefined {
  if (done.includes('create')) return 'Deposed';
  return done.includes('delete') ? 'Destroyed' : done.includes('forget') ? 'Forgotten' : undefined;
}

function after(steps: ResourceStep[], done: ResourceStep[]): Phase {
  return { type: done.length === steps.length ? 'applied' : 'waiting', done };
}

/**
 * Returns the final phase when the engine saved its state. A step that was begun has failed if the state does not show
 * its result.
 */
function endSaved(change: Change, phase: Phase, { recorded, deleting }: Input & { type: 'saved' }): Phase {
  const { steps } = change;
  const begun = steps.filter((step) => !isStateOnly(step) && (phase.done.includes(step) || stepOf(phase) === step));
  // When `create_before_destroy` fails without creating anything, the engine makes the old object current again.
  const oldIsCurrent = createsFirst(steps) && !recorded.hasDeposed && !phase.done.includes('create');
  const created = begun.includes('create') && !oldIsCurrent ? recorded.current : undefined;
  const isGone = createsFirst(steps)
    ? created === 'ready' && !recorded.hasDeposed
    : begun.includes('create') || isAbsent(change, recorded);
  const isDone = (step: ResourceStep): boolean => {
    switch (step) {
      case 'import':
      case 'move':
        return recorded.atAddress || begun.length > 0;
      case 'create':
        return created === 'ready';
      case 'delete':
        return isGone && deleting;
      case 'forget':
        return isGone && (begun.length > 0 || !recorded.atOldAddress);
      case 'update':
      case 'read':
        return phase.done.includes(step);
    }
  };
  const done = steps.filter(isDone);
  const failed = begun.find((step) => !done.includes(step));
  if (created === 'tainted') return { type: 'tainted', done, step: 'create' };
  if (createsFirst(steps) && recorded.hasDeposed && !recorded.current)
    return { type: 'deposed', done, step: failed && 'create' };
  return failed ? { type: 'failed', done, step: failed } : after(steps, done);
}

/**
 * Returns the final phase when the engine did not save its state. The engine's events then decide which steps were
 * done. Import, move and forget emit no events, so each of those counts as done if the last stored state shows its
 * result.
 */
function endUnsaved(change: Change, phase: Phase, recorded: Recorded | undefined, heardAll: boolean): Phase {
  const { steps } = change;
  const isRecorded = (step: ResourceStep): boolean => {
    if (!recorded) return false;
    if (step !== 'forget') return recorded.atAddress;
    return !createsFirst(steps) && isAbsent(change, recorded) && !recorded.atOldAddress;
  };
  const done = steps.filter((step) => (isStateOnly(step) ? isRecorded(step) : phase.done.includes(step)));
  // With `create_before_destroy`, the engine deposes the old object before it reports that the create has started. If
  // the create fails, the engine reports that before it makes the old object current again. A kill at either moment
  // leaves the old object deposed, and no event says so.
  const isLeftDeposed =
    createsFirst(steps) && !done.includes('create') && recorded?.hasDeposed === true && !recorded.current;
  switch (phase.type) {
    case 'applied':
      return phase;
    case 'running':
      return { type: 'unknown', done, step: phase.step };
    case 'waiting': {
      const next = steps[phase.done.length];
      const cannotTell = !heardAll || (!recorded && next !== undefined && isStateOnly(next));
      if (cannotTell) return { type: 'unknown', done };
      return isLeftDeposed ? { type: 'deposed', done } : after(steps, done);
    }
    case 'failed':
      return isLeftDeposed ? { type: 'deposed', done, step: 'create' } : { ...phase, done };
    case 'tainted':
    case 'deposed':
    case 'unknown':
      return { ...phase, done };
  }
}

function isAbsent({ deposed }: Change, { current, hasDeposed }: Recorded): boolean {
  return deposed === undefined ? current === undefined : !hasDeposed;
}
