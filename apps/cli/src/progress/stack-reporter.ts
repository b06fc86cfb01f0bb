import { setTimeout as delay } from 'node:timers/promises';
import {
  accountOf,
  findCondition,
  isFinal,
  isPreview,
  keyOf,
  maskedJsonOf,
  RUNS,
  stackOf,
  STACKS,
  type Output,
  type Ref,
  type Run,
  type Stack,
} from '@terrapulse/api';
import { Cache, type Change } from '@terrapulse/controller';
import { outputsForDisplay } from '@terrapulse/storage';
import { messageOf } from '@terrapulse/text';
import { withConnectionFlags } from '../connection/suggested-commands';
import { outputLines } from '../format/outputs';
import { describeFailure, paint, sanitize } from '../io/terminal';
import { unlessForbidden } from '../objects/forbidden';
import type { Connection } from '../connection/connection';
import { Display } from './display';
import { runLines } from './run-lines';
import { exitCodeOf, waitStateOf, type StackView, type WaitState } from './wait-state';

export interface StackReporterOptions {
  connection: Connection;
  /** The Stacks to report on. Unset means every Stack. */
  only?: Ref[];
  /**
   * Called once for each plan that awaits approval. Returns true if the callback approved the plan. `settled()` does
   * not resolve while a call is in progress.
   */
  onWaiting?: (stack: Stack, run: Run, display: Display) => Promise<boolean>;
}

/** Sets how long `review` waits before it goes through the Stacks: 1 ms for every two Stacks, so 50 ms for 100. */
const STACKS_PER_MS = 2;

/**
 * Prints the progress of Stacks and their Runs. Progress is read from the objects' status, so the output is the same on
 * a cluster and under `terrapulse serve`.
 */
export class StackReporter {
  readonly display = new Display(() => this.activity());
  private readonly options: StackReporterOptions;
  private readonly stacks: Cache<Stack>;
  private readonly runs: Cache<Run>;
  /** For each Stack, the `reportKeyOf` value that was last printed, so that no outcome is printed twice. */
  private readonly reported = new Map<string, string>();
  /**
   * The uids of Runs that this process has approved. They are remembered because the cache may still show those Runs as
   * awaiting approval.
   */
  private readonly approved = new Set<string>();
  private readonly view: StackView;
  private synced = false;
  private reviewDue = false;
  private reviewQueue: Promise<void> = Promise.resolve();
  private onSettled: ((exitCode: number) => void) | undefined;

  constructor(options: StackReporterOptions) {
    this.options = options;
    const namespaces = new Set(options.only?.map(({ namespace }) => namespace));
    const scope = {
      store: options.connection.store,
      namespace: namespaces.size === 1 ? [...namespaces][0] : undefined,
      onError: (error: unknown) => this.display.log([paint('yellow', sanitize(messageOf(error)))]),
    };
    this.stacks = new Cache({ ...scope, type: STACKS });
    this.runs = new Cache({ ...scope, type: RUNS });
    this.view = {
      stack: (ref) => this.stacks.get(ref),
      lastRunOf: (stack) => this.lastRunOf(stack),
      hasApproved: ({ metadata }) => this.approved.has(metadata.uid),
    };
  }

  async start(signal: AbortSignal): Promise<void> {
    this.runs.onChange((change) => this.runChanged(change));
    this.stacks.onChange(() => this.review());
    await Promise.all([this.runs.start(signal), this.stacks.start(signal)]);
    this.synced = true;
    this.display.start();
    signal.addEventListener('abort', () => this.display.stop());
    this.review();
  }

  /** Resolves to the command's exit code once every Stack is ready, has failed or waits for a person. */
  settled(): Promise<number> {
    return new Promise((resolve) => {
      this.onSettled = resolve;
      this.review();
    });
  }

  /** Whether any followed Stack has a change that no control plane has handled yet. */
  hasUnhandledChange(): boolean {
    return this.followed().some((stack) => accountOf(stack).waitsFor === 'ControlPlane');
  }

  activeRuns(): Run[] {
    return this.runs.all().filter(({ status }) => status?.runner && !isFinal(status.phase));
  }

  private runChanged({ object, previous, deleted }: Change<Run>): void {
    // A preview's plan would read as the Stack's own, and changes nothing that the command waits for.
    if (isPreview(object)) return;
    const isHistory = !this.synced && isFinal(object.status?.phase);
    const isQuietCheck = object.status?.trigger === 'Drift' && !object.status.approver;
    if (isQuietCheck && !deleted) this.review();
    if (deleted || !object.status || isHistory || isQuietCheck || !this.follows(stackOf(object))) return;
    this.log(stackOf(object), runLines(object.metadata.name, previous?.status, object.status));
    // PlanStale means that the state or the engine changed after the plan was made. Print that failure here, because
    // the Stack plans again at once, and so `reportOutcome` would never see it.
    const { failure } = object.status;
    if (failure?.reason === 'PlanStale' && !previous?.status?.finishedAt && object.status.finishedAt)
      this.log(stackOf(object), [`${paint('yellow', failure.reason)}: ${sanitize(failure.message)}`]);
    this.review();
  }

  /**
   * Schedules a pass over all Stacks, which prints each new outcome and checks whether any Stack is still working.
   * Passes run one at a time, because a pass may read outputs or prompt the user.
   */
  private review(): void {
    if (!this.synced || this.reviewDue) return;
    this.reviewDue = true;
    this.reviewQueue = this.reviewQueue.then(async () => {
      // A pass visits every Stack, so wait longer when there are many Stacks. One pass then covers a whole burst of
      // changes. Under `serve`, the wait also lets the control plane, which runs in this process, do its work first.
      await delay(this.stacks.all().length / STACKS_PER_MS);
      this.reviewDue = false;
      for (const stack of this.followed()) {
        await this.reportOutcome(stack).catch((error: unknown) =>
          this.log(stack.metadata, [paint('red', sanitize(messageOf(error)))]),
        );
      }
      const all = this.followed();
      const allReported = all.every((stack) => this.reported.get(keyOf(stack.metadata)) === this.reportKeyOf(stack));
      const waitStates = all.map((stack) => this.waitState(stack));
      if (allReported && !waitStates.includes('working')) this.onSettled?.(exitCodeOf(waitStates));
    });
  }

  /** Prints the Stack's outcome (ready, failed, suspended or waiting), unless that outcome has been printed already. */
  private async reportOutcome(stack: Stack): Promise<void> {
    const { onWaiting } = this.options;
    const { metadata, status } = stack;
    const reportKey = this.reportKeyOf(stack);
    if (reportKey === undefined || reportKey === this.reported.get(keyOf(metadata))) return;
    this.reported.set(keyOf(metadata), reportKey);
    const run = this.lastRunOf(stack);
    const account = accountOf(stack);
    if (status?.waitingFor && this.waitState(stack) === 'working') {
      this.log(metadata, [paint('dim', sanitize(account.summary))]);
      return;
    }
    if (status?.failure)
      this.log(metadata, describeFailure({ ...status.failure, hint: account.fix ?? status.failure.hint }));
    if (status?.failure && (status.waitingFor ?? this.waitState(stack) !== 'waiting')) return;
    if (this.waitState(stack) === 'ready') {
      const stored = await this.outputsOf(metadata);
      const outputs = outputLines(stored.map((output) => ({ ...output, json: maskedJsonOf(output) ?? '' })));
      const applied = account.state === 'Ready' ? account.summary : (findCondition(status, 'Ready')?.message ?? '');
      this.log(metadata, [`${paint('green', 'Ready')}: ${sanitize(applied)}`, ...outputs.map((line) => `  ${line}`)]);
      if (account.state !== 'Ready') this.log(metadata, [accountLine(account.reason, account.summary, account.fix)]);
    } else if (account.waitsFor === 'Resume' || findCondition(status, 'Ready')?.status === 'True') {
      this.log(metadata, [accountLine('Suspended', account.suspended)]);
    } else if (account.waitsFor === 'Window') {
      this.log(metadata, [accountLine(account.reason, account.summary)]);
    } else if (run && (await onWaiting?.(stack, run, this.display))) {
      this.approved.add(run.metadata.uid);
    } else {
      const waiting = status?.failure ? [account.next] : [account.summary, account.fix];
      this.log(metadata, [accountLine('AwaitingApproval', ...waiting)]);
    }
  }

  /**
   * Returns the Stack's outputs. Returns an empty list if the user may not read the Secret that contains them. The Helm
   * chart's viewer, editor and approver roles do not grant that permission.
   */
  private async outputsOf(stack: Ref): Promise<Output[]> {
    return (await unlessForbidden(outputsForDisplay(this.options.connection.store, stack))) ?? [];
  }

  /**
   * Returns a key that changes whenever the Stack has a new outcome to print, such as Ready or a failure. Returns
   * undefined if there is no outcome yet. A failure counts as an outcome even if the Run that reports it has not ended.
   */
  private reportKeyOf(stack: Stack): string | undefined {
    const { failure, lastRun, retry, settled, waitingFor } = stack.status ?? {};
    const waitState = this.waitState(stack);
    // Leave the reason NoDrift out of the key, so that a drift check that finds nothing does not print "Ready" again.
    if (waitState === 'ready')
      return JSON.stringify([
        settled?.run,
        findCondition(stack.status, 'Drifted')?.reason.replace('NoDrift', '') || undefined,
        stack.status?.sourceOutage?.since,
      ]);
    if (waitState === 'working' && waitingFor && failure) return 'blocked';
    if (
      waitState === 'working' &&
      !(failure && !retry && this.lastRunOf(stack)?.status?.failure && !isFinal(lastRun?.phase))
    )
      return undefined;
    return JSON.stringify([
      lastRun?.name,
      failure ? [failure.reason, failure.message] : waitState,
      waitState === 'waiting',
    ]);
  }

  private waitState(stack: Stack): WaitState {
    return waitStateOf(stack, this.view);
  }

  private activity(): string[] {
    return this.followed()
      .filter((stack) => this.waitState(stack) === 'working')
      .map((stack) => {
        const { state, summary, next = summary } = accountOf(stack);
        return `${labelOf(stack.metadata)}: ${sanitize(state === 'Failed' ? next : summary)}`;
      });
  }

  private lastRunOf({ metadata, status }: Stack): Run | undefined {
    return status?.lastRun && this.runs.get({ namespace: metadata.namespace, name: status.lastRun.name });
  }

  private followed(): Stack[] {
    return this.stacks.all().filter(({ metadata }) => this.follows(metadata));
  }

  private follows(stack: Ref): boolean {
    return this.options.only?.some((ref) => keyOf(ref) === keyOf(stack)) ?? true;
  }

  private log(stack: Ref, lines: string[]): void {
    this.display.log(
      lines.map((line) => `${paint('bold', labelOf(stack))}  ${withConnectionFlags(line, this.options.connection)}`),
    );
  }
}

function accountLine(reason: string, ...sentences: (string | undefined)[]): string {
  return `${paint('yellow', sanitize(reason))}: ${sanitize(sentences.filter(Boolean).join(' '))}`;
}

function labelOf(stack: Ref): string {
  return stack.namespace === 'default' ? stack.name : keyOf(stack);
}
