import { keyOf, type Notifier, type Stack } from '@terrapulse/api';
import { earliest, pause } from '@terrapulse/controller';
import type { HttpSettings } from '@terrapulse/credentials';
import { failure, type Failure } from '@terrapulse/failures';
import { SECRETS } from '@terrapulse/platform';
import type { HistoryEntry } from '@terrapulse/state';
import { messageOf } from '@terrapulse/text';
import { endpointIn, type Endpoint } from './delivery/endpoint';
import type { Message } from './delivery/outbox';
import { post, type Outcome } from './delivery/post';
import type { FailedRun } from './events/stack-events';
import { MAX_APPLIES } from './events/tracker';
import { bodyOf } from './formats/body';
import { Journal } from './journal';
import type { NotifiersOptions } from './options';
import { RecordTakenError } from './record';

export interface SenderOptions extends NotifiersOptions {
  http: () => Promise<HttpSettings>;
  /** Aborts the requests that are under way. */
  signal: AbortSignal;
  /** Asks for a call of `step`. */
  wake: () => void;
}

const FLUSH_WAIT_MS = 2000;

/** Does the work of one Notifier, for as long as it exists and this control plane leads. */
export class Sender {
  /** The latest version of the Notifier. */
  notifier: Notifier;
  journal: Journal | undefined;
  /** Settles when the attempt that is under way has ended. It never rejects. */
  attempt: Promise<void> | undefined;
  /** What is wrong with the Secret, as of the last `step`. */
  problem: Failure | undefined;
  private readonly options: SenderOptions;
  private readonly firstSeenAt = Date.now();
  private endpoint: Promise<Endpoint | Failure> | undefined;
  /** The applies that ended while the journal was being opened. */
  private readonly early = new Map<string, { name: string; stack: Stack | undefined; entry: HistoryEntry }>();

  constructor(notifier: Notifier, options: SenderOptions) {
    this.notifier = notifier;
    this.options = options;
  }

  onStack(stack: Stack, deleted: boolean, failedRun: FailedRun | undefined): void {
    if (deleted) this.journal?.onStackGone(stack);
    else this.journal?.onStack(this.notifier, stack, failedRun);
  }

  onApply(name: string, stack: Stack | undefined, entry: HistoryEntry): void {
    if (this.journal) this.journal.onApply(this.notifier, name, stack, entry);
    else if (this.early.size < MAX_APPLIES) this.early.set(entry.id, { name, stack, entry });
  }

  /** Makes the next `step` read the Secret again. */
  forgetEndpoint(): void {
    this.endpoint = undefined;
  }

  /**
   * Stores the record and starts an attempt, if either is due, and returns when to be called next. The attempt goes on
   * in the background, so a slow receiver holds up nothing. `hurry` waits for no further events.
   */
  async step({ hurry = false } = {}): Promise<number | undefined> {
    const journal = this.journal ?? (await this.openJournal());
    const { outbox } = journal;
    const endpoint = await this.readEndpoint();
    const isUsable = 'url' in endpoint;
    this.problem = isUsable ? undefined : endpoint;
    if (isUsable) outbox.useEndpoint(endpoint.version);
    const sendAt = (): number | undefined => (isUsable ? outbox.dueAt(hurry) : undefined);
    const isDue = (time: number | undefined): boolean => time !== undefined && time <= Date.now();
    if (isUsable && isDue(sendAt())) {
      const http = await this.options.http();
      const message = outbox.begin(Date.now());
      await this.save().catch((error: unknown) => {
        outbox.undo(message);
        throw error;
      });
      this.attempt = this.deliver(journal, message, endpoint, http);
    } else if (isDue(journal.saveAt)) await this.save();
    return earliest(sendAt(), journal.saveAt);
  }

  /** Starts one last attempt, unless the receiver must be left alone for long. */
  async flush(signal: AbortSignal): Promise<void> {
    const dueAt = this.journal?.outbox.dueAt(true);
    if (dueAt === undefined || this.problem || dueAt > Date.now() + FLUSH_WAIT_MS) return;
    while (Date.now() < dueAt && !signal.aborted) await pause(dueAt - Date.now(), signal);
    if (!signal.aborted) await this.step({ hurry: true });
  }

  /** Stores the record if it has changed. */
  async save(): Promise<void> {
    try {
      if (this.journal?.saveAt !== undefined) await this.journal.save();
    } catch (error) {
      if (error instanceof RecordTakenError) this.journal = undefined;
      throw error;
    }
  }

  private async openJournal(): Promise<Journal> {
    const { stacks } = this.options;
    const { namespace } = this.notifier.metadata;
    const journal = (this.journal = await Journal.open(this.notifier, this.firstSeenAt, this.options));
    journal.catchUp(this.notifier, stacks.group(namespace));
    for (const { name, stack, entry } of this.early.values())
      this.onApply(name, stack ?? stacks.get({ namespace, name }), entry);
    this.early.clear();
    const { current } = journal.outbox.state;
    if (current?.inFlight) this.finish(journal, current, { type: 'unknown' });
    return journal;
  }

  private readEndpoint(): Promise<Endpoint | Failure> {
    const { notifier } = this;
    const { store, guard } = this.options;
    return (this.endpoint ??= store
      .get(SECRETS, { namespace: notifier.metadata.namespace, ...notifier.spec.secretRef })
      .then(
        (secret) => endpointIn(secret, notifier, guard),
        (error: unknown) => {
          this.forgetEndpoint();
          throw error;
        },
      ));
  }

  private async deliver(journal: Journal, message: Message, endpoint: Endpoint, http: HttpSettings): Promise<void> {
    const { dashboardUrl, signal, telemetry, wake } = this.options;
    const { namespace, name } = this.notifier.metadata;
    const send = async (): Promise<Outcome> => {
      const body = bodyOf(endpoint.format, message, { namespace, notifier: name, dashboardUrl });
      return post(endpoint, { id: message.id, body }, { http, signal });
    };
    const startedAt = performance.now();
    // The events may come from a ConfigMap that someone has edited, which must cost no more than this message.
    const outcome = await send().catch((error: unknown): Outcome => ({
      type: 'refused',
      failure: failure('InputInvalid', {
        stage: 'notify',
        message: `A message could not be written: ${messageOf(error)}`,
      }),
    }));
    telemetry({ type: 'stage', stage: 'notify', durationMs: performance.now() - startedAt });
    this.finish(journal, message, outcome);
    wake();
  }

  private finish(journal: Journal, message: Message, outcome: Outcome): void {
    const { logger, telemetry } = this.options;
    const { metadata, spec } = this.notifier;
    const result = journal.outbox.finish(message, outcome, Date.now());
    journal.expedite();
    telemetry({ type: 'notification', format: spec.format, result });
    if (result !== 'dropped') return;
    const why = 'failure' in outcome ? outcome.failure.message : 'A control plane stopped while sending it.';
    logger.warn({ notifier: keyOf(metadata), events: message.events.length, why }, 'dropped a message');
  }
}
