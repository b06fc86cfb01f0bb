import { isPreview, keyOf, stackOf, type PolicyVerdict, type Ref, type Run } from '@terrapulse/api';
import { backoffMs, KeyedSemaphore, type Backoff } from '@terrapulse/controller';
import { failure, FailureError, type Failure } from '@terrapulse/failures';
import type { Limits } from '@terrapulse/platform';
import { DamagedError, TooLargeError, type RunFiles } from '@terrapulse/storage';
import { formatBytes, messageOf } from '@terrapulse/text';
import type { LabelledRef } from './coverage';
import { readPolicyInput } from './input';
import { judgePlan, type PlanContext } from './judge';
import type { LoadedPolicy } from './load';
import type { Rego } from './rego/rego';

/** How far the Policies' rules have got with one plan. */
export type Judgement =
  /** `verdict` is unset if no Policy has rules for the plan. */
  | { state: 'judged'; verdict: PolicyVerdict | undefined }
  /** The Run is woken when there is a result. */
  | { state: 'judging' }
  /** Nothing may be applied. Asking again at `retryAt` makes another attempt. */
  | { state: 'failed'; failure: Failure; retryAt: number }
  /** The plan was made when no Policy covered its Stack, so what Policies read was not stored. */
  | { state: 'noInput' };

export interface JudgementsOptions {
  files: RunFiles;
  rego: Rego;
  limits: Limits;
  wakeRun: (run: Ref) => void;
}

interface Attempt {
  /** The Run's uid, and the hash of the rules. */
  id: string;
  judgement: Judgement;
  /** How many attempts have been made with these rules. */
  number: number;
  abort: AbortController;
  done: Promise<void>;
}

/** A failure may be due to load or an outage, so the plan is judged again. */
export const RETRY: Backoff = { initialMs: 30_000, maxMs: 600_000 };
/** How many plans are read at once. More than OPA can take, so that Policies without Rego need not wait for OPA. */
const AT_ONCE = 8;

/** Judges plans in the background, so that no reconcile waits for OPA. A result is kept until its Run is forgotten. */
export class Judgements {
  private readonly options: JudgementsOptions;
  private readonly attempts = new Map<string, Attempt>();
  private readonly turns = {
    again: new KeyedSemaphore(),
    namespace: new KeyedSemaphore(),
    all: new KeyedSemaphore(AT_ONCE),
  };

  constructor(options: JudgementsOptions) {
    this.options = options;
  }

  /** Returns the judgement of the Run's plan by these rules, and starts it if there is none. */
  of(run: Run, stack: LabelledRef, policies: LoadedPolicy[], rulesHash: string): Judgement {
    const id = `${run.metadata.uid} ${rulesHash}`;
    const known = this.attempts.get(keyOf(run.metadata));
    const isDue = known?.judgement.state === 'failed' && Date.now() >= known.judgement.retryAt;
    if (known?.id === id && !isDue) return known.judgement;
    known?.abort.abort();
    const abort = new AbortController();
    // During a retry, the Run goes on showing the failure.
    const judgement: Judgement =
      known?.id === id && known.judgement.state === 'failed'
        ? { ...known.judgement, retryAt: Infinity }
        : { state: 'judging' };
    const number = known?.id === id ? known.number + 1 : 1;
    const done = this.inTurn(run, abort.signal, () => this.judge(run, stack, policies, abort.signal))
      .catch((error: unknown) => this.afterError(error, number))
      .then((result) => {
        attempt.judgement = result;
        if (!abort.signal.aborted) this.options.wakeRun(run.metadata);
      });
    const attempt: Attempt = { id, judgement, number, abort, done };
    this.attempts.set(keyOf(run.metadata), attempt);
    return judgement;
  }

  forget(run: Ref): void {
    this.attempts.get(keyOf(run))?.abort.abort();
    this.attempts.delete(keyOf(run));
  }

  async stop(): Promise<void> {
    const attempts = [...this.attempts.values()];
    for (const { abort } of attempts) abort.abort();
    await Promise.all(attempts.map(({ done }) => done));
  }

  /**
   * A changed Policy has every waiting plan judged again. Those plans queue once more, so that a new plan, whose runner is
   * waiting, has at most one of them ahead of it.
   */
  private inTurn(
    { metadata: { namespace }, status }: Run,
    signal: AbortSignal,
    work: () => Promise<Judgement>,
  ): Promise<Judgement> {
    const { again, namespace: own, all } = this.turns;
    const queue = (): Promise<Judgement> => own.run(namespace, signal, () => all.run('', signal, work));
    return status?.plan ? again.run(namespace, signal, queue) : queue();
  }

  private async judge(run: Run, stack: LabelledRef, policies: LoadedPolicy[], signal: AbortSignal): Promise<Judgement> {
    const { files, rego, limits } = this.options;
    const packed = await files.snapshots.openPolicyInput(run.metadata);
    if (!packed) return { state: 'noInput' };
    const hasPlan = run.status?.options?.stateCommand === undefined;
    const stored = await readPolicyInput(packed, { maxBytes: limits.planBytes, hasPlan });
    // A runner with the identity of `planAs` is not told of these secrets, although the plan may have them.
    const withheld = run.status?.planAs || isPreview(run) ? await files.masks.unchecked(stackOf(run)) : [];
    const input = { ...stored, secrets: [...stored.secrets, ...withheld] };
    const turn = { namespace: run.metadata.namespace, signal };
    const verdict = await judgePlan(policies, { input, context: contextOf(stack, run) }, { rego, turn });
    return { state: 'judged', verdict };
  }

  private afterError(error: unknown, attempts: number): Judgement {
    if (error instanceof DamagedError) return { state: 'noInput' };
    return { state: 'failed', failure: this.causeOf(error), retryAt: Date.now() + backoffMs(RETRY, attempts) };
  }

  private causeOf(error: unknown): Failure {
    if (error instanceof FailureError) return error.failure;
    if (!(error instanceof TooLargeError))
      return failure('PolicyFailed', { message: `The plan could not be judged: ${messageOf(error)}` });
    return failure('PolicyFailed', {
      message: `The plan's JSON is over ${formatBytes(this.options.limits.planBytes)}, so Policies cannot judge it.`,
      hint: 'Keep large values out of resources, split the Stack, or raise the limit planBytes.',
    });
  }
}

export function contextOf({ namespace, name, labels = {} }: LabelledRef, run: Run | undefined): PlanContext {
  const { trigger, revision, destroy, options } = run?.status ?? {};
  return {
    stack: { namespace, name, labels },
    run: { name: run?.metadata.name, trigger, revision, destroy: destroy === true || options?.destroy === true },
  };
}
