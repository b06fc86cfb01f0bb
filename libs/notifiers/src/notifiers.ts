import { once } from 'node:events';
import {
  hasBegunApply,
  isPreview,
  keyOf,
  refOf,
  selects,
  stackOf,
  type Notifier,
  type Ref,
  type Run,
  type Stack,
} from '@terrapulse/api';
import { affectsSelectors, WorkQueue, type Change, type Reconcile } from '@terrapulse/controller';
import { trustedCas, type HttpSettings } from '@terrapulse/credentials';
import type { Failure } from '@terrapulse/failures';
import { ReferenceTracker } from '@terrapulse/inputs';
import { CONFIG_MAPS, isStoreError, proxyEnvironment } from '@terrapulse/platform';
import { entryOfRun, type HistoryEntry } from '@terrapulse/state';
import { TIMEOUT_MS } from './delivery/post';
import type { FailedRun } from './events/stack-events';
import type { NotifiersOptions } from './options';
import { deleteRecord, NOTIFIER_RECORD_LABEL, RecordTakenError } from './record';
import { Sender } from './sender';
import { statusOf } from './status';

/** Events come in bursts, and none is sent sooner than this anyway. */
const WAKE_WITHIN_MS = 500;
/** How long a stopping leader waits for answers. The wait is short, because it delays the next leader. */
const STOP_GRACE_MS = 2000;

/** The Notifier controller. It passes changes of Stacks and Runs to a Sender for each Notifier, and writes the status. */
export class Notifiers {
  private readonly options: NotifiersOptions;
  private readonly queue: WorkQueue;
  private readonly secrets: ReferenceTracker;
  private readonly senders = new Map<string, Sender>();
  /** By the key of the Stack. An ended Run may have left the cache before its Stack's status shows the failure. */
  private readonly failedRuns = new Map<string, FailedRun>();
  private readonly aborting = new AbortController();
  private http: Promise<HttpSettings> | undefined;
  private sweeping: Promise<void> | undefined;

  constructor(options: NotifiersOptions) {
    const { store, logger, telemetry, onWatchError } = options;
    this.options = options;
    this.queue = new WorkQueue({ name: 'notifier', concurrency: 4, logger, telemetry, reconcile: this.reconcile });
    this.secrets = new ReferenceTracker({ store, onWatchError, onChange: (ref) => this.onSecret(ref) });
    options.notifiers.onChange((change) => this.onNotifier(change));
    options.stacks.onChange((change) => this.onStack(change));
    options.runs.onChange(({ object }) => this.onRun(object));
  }

  /** Call this once the caches are filled. */
  start(): void {
    this.queue.start();
    this.sweeping = this.findRecords().catch(this.options.onWatchError);
  }

  /** Takes note of entries on their way into a Stack's history. An entry may be passed any number of times. */
  onApplies(stack: Ref, entries: HistoryEntry[]): void {
    const cached = this.options.stacks.get(stack);
    for (const entry of entries) this.tell(stack, (sender) => sender.onApply(stack.name, cached, entry));
  }

  /** Stores every record for the next leader. Call this after the other controllers have stopped. */
  async stop(): Promise<void> {
    const { flushesOnStop, logger } = this.options;
    await Promise.all([this.queue.stop(), this.secrets.stop(), this.sweeping]);
    const aborted = once(this.aborting.signal, 'abort');
    const deadline = setTimeout(() => this.aborting.abort(), flushesOnStop ? TIMEOUT_MS : STOP_GRACE_MS);
    const finish = async (key: string, sender: Sender): Promise<void> => {
      await Promise.race([sender.attempt, aborted]);
      if (flushesOnStop) await sender.flush(this.aborting.signal);
      await Promise.race([sender.attempt, aborted]);
      await sender.save().catch((err: unknown) => logger.warn({ err, notifier: key }, 'could not store the record'));
      if (flushesOnStop) await this.showStatus(sender, undefined);
    };
    await Promise.allSettled([...this.senders].map(([key, sender]) => finish(key, sender)));
    clearTimeout(deadline);
    this.aborting.abort();
    // Attempts that ended meanwhile have set timers in the queue.
    await this.queue.stop();
  }

  private readonly reconcile: Reconcile = async (key, obstacle) => {
    const sender = this.senders.get(key);
    if (!sender) {
      await deleteRecord(this.options.store, refOf(key));
      return {};
    }
    try {
      const revisitAt = await sender.step();
      await this.showStatus(sender, undefined);
      return { revisitAt };
    } catch (error) {
      if (error instanceof RecordTakenError) return { revisitAt: Date.now() + WAKE_WITHIN_MS };
      if (isStoreError(error, 'NamespaceGone')) return {};
      if (obstacle) await this.showStatus(sender, obstacle);
      throw error;
    }
  };

  private async showStatus({ notifier, journal, problem }: Sender, obstacle: Failure | undefined): Promise<void> {
    const { stackSelector } = notifier.spec;
    const stacks = this.options.stacks.group(notifier.metadata.namespace);
    const selectsNothing = !!stackSelector && !stacks.some(({ metadata }) => selects(stackSelector, metadata.labels));
    const facts = { outbox: journal?.outbox.state, problem: obstacle ?? problem, selectsNothing, now: Date.now() };
    await this.options.writeStatus(notifier, statusOf(notifier, facts));
  }

  private onNotifier({ object, previous, deleted }: Change<Notifier>): void {
    const { metadata, spec } = object;
    const key = keyOf(metadata);
    if (deleted) {
      this.senders.delete(key);
      this.secrets.forget(metadata);
      this.queue.add(key);
      return;
    }
    const sender = this.senders.get(key) ?? this.newSender(object);
    this.senders.set(key, sender);
    sender.notifier = object;
    if (metadata.generation === previous?.metadata.generation) return;
    this.secrets.follow(metadata, 'Secret', spec.secretRef.name);
    this.onSecret(metadata);
  }

  private newSender(notifier: Notifier): Sender {
    const { guard, network } = this.options;
    const env = { ...process.env, ...proxyEnvironment(network) };
    const cas = (): Promise<string> => trustedCas({ credentials: [], caBundle: network.caBundle, env });
    return new Sender(notifier, {
      ...this.options,
      http: () => (this.http ??= cas().then((ca) => ({ ...guard, env, tls: { ca } }))),
      signal: this.aborting.signal,
      wake: () => this.queue.add(keyOf(notifier.metadata)),
    });
  }

  private onSecret(notifier: Ref): void {
    this.senders.get(keyOf(notifier))?.forgetEndpoint();
    this.queue.add(keyOf(notifier));
  }

  private onStack(change: Change<Stack>): void {
    const { object, deleted } = change;
    const key = keyOf(object.metadata);
    // The status says whether the selector matches any Stack.
    if (affectsSelectors(change))
      for (const { metadata, spec } of this.options.notifiers.group(object.metadata.namespace))
        if (spec.stackSelector) this.queue.addWithin(keyOf(metadata), WAKE_WITHIN_MS);
    const failedRun = this.failedRuns.get(key);
    if (deleted || failedRun?.name !== object.status?.lastRun?.name) this.failedRuns.delete(key);
    this.tell(object.metadata, (sender) => sender.onStack(object, deleted, failedRun));
  }

  private onRun(run: Run): void {
    const { metadata, status } = run;
    if (!status || isPreview(run)) return;
    const { phase, failure, plan, approver } = status;
    if (phase === 'Succeeded' && hasBegunApply(status)) this.onApplies(stackOf(run), [entryOfRun(run)]);
    const isLast = this.options.stacks.get(stackOf(run))?.status?.lastRun?.name === metadata.name;
    if (isLast && failure && plan)
      this.failedRuns.set(keyOf(stackOf(run)), { name: metadata.name, changes: plan.changes, approver });
  }

  /** Passes a change to the Senders of the Stack's namespace, and wakes those that have something to store. */
  private tell({ namespace }: Ref, change: (sender: Sender) => void): void {
    for (const { metadata } of this.options.notifiers.group(namespace)) {
      const sender = this.senders.get(keyOf(metadata));
      if (sender) change(sender);
      if (sender?.journal?.saveAt !== undefined) this.queue.addWithin(keyOf(metadata), WAKE_WITHIN_MS);
    }
  }

  /** Queues the owner of every record, so that the record of a Notifier that was deleted meanwhile is deleted too. */
  private async findRecords(): Promise<void> {
    const scope = { withLabel: NOTIFIER_RECORD_LABEL, metadataOnly: true, cached: true };
    for (const { metadata } of await this.options.store.list(CONFIG_MAPS, scope))
      for (const { name } of metadata.ownerReferences ?? []) this.queue.add(keyOf({ ...metadata, name }));
  }
}
