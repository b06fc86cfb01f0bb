import { keyOf, refOf, type Ref } from '@terrapulse/api';
import type { Telemetry } from '@terrapulse/platform';

/**
 * Within a namespace, waiting Runs go in this order: approved applies, Runs that a person asked for, Runs for changed
 * inputs, previews, and drift checks.
 */
const URGENCIES = ['apply', 'person', 'change', 'preview', 'drift'] as const;
export type Urgency = (typeof URGENCIES)[number];

export interface Ticket {
  run: Ref;
  /** A RunnerPool in the Run's namespace. */
  pool: string | undefined;
  urgency: Urgency;
  priority: number;
  /**
   * When the Run was created. The creation time is stored with the Run, so the queue has the same order after a
   * restart.
   */
  since: number;
}

export interface SchedulerOptions {
  maxRunners: number;
  /** How many Runs may have a runner of this pool now. Call `reconsider` when that number rises. */
  limitOf: (pool: Ref) => number;
  /** Called when a waiting Run has been given its turn, and when a preview has to make way. */
  onTurn: (run: Ref) => void;
  telemetry: Telemetry;
}

interface Waiter extends Ticket {
  queuedAt: number;
}

/** The Runs of one pool, or the Runs of one namespace that use no pool. */
interface Queue {
  namespace: string;
  pool: string | undefined;
  running: number;
  /** The waiting Runs in order. The first one gets the next turn. */
  waiting: Waiter[];
}

/** How long a drift check lets other namespaces' Runs go first. Without a limit, a busy namespace could starve it. */
const DRIFT_PATIENCE_MS = 5 * 60_000;

/**
 * Decides which Runs may have a runner. At most `maxRunners` Runs may have one at a time, and each such Run is said to
 * have a place. A free place goes to the namespace with the fewest running Runs. On a tie, it goes to the namespace
 * that has waited longest for a turn. Each new leader rebuilds the counts from the Runs' statuses.
 *
 * Only previews are preempted. A preview makes way for a waiting Run of its own namespace, other than a drift check or
 * another preview, so that pull requests never hold up the namespace's real work.
 *
 * A Run whose runner cannot start is called stalled, and gives up its place. So a namespace whose pod quota is used up
 * does not block other namespaces. A stalled Run still counts against the limits of its pool and its namespace, so that
 * the namespace cannot ask for more and more pods.
 */
export class Scheduler {
  private readonly options: SchedulerOptions;
  private readonly queues = new Map<string, Queue>();
  private readonly running = new Map<string, Queue>();
  private readonly waiters = new Map<string, Waiter>();
  private readonly shares = new Map<string, { running: number; lastTurn: number }>();
  /**
   * The stalled Runs, by key. A Run's value is undefined while its runner still cannot start. Once the runner has
   * connected, the value is the Run's `Ref`, which marks the Run as waiting for a place again.
   */
  private readonly stalled = new Map<string, Ref | undefined>();
  /** The previews that have a place, by key. `makesWayFor` is the key of the waiting Run that needs the place. */
  private readonly previews = new Map<string, { run: Ref; makesWayFor?: string }>();
  private turns = 0;

  constructor(options: SchedulerOptions) {
    this.options = options;
  }

  get limit(): number {
    return this.options.maxRunners;
  }

  get depth(): number {
    return this.waiters.size;
  }

  /** Returns whether the Run may have a runner now. If not, the Run stays queued, and `onTurn` is called later. */
  request(ticket: Ticket): boolean {
    const key = keyOf(ticket.run);
    const [occupied, known] = [this.running.get(key), this.waiters.get(key)];
    if (occupied && occupied.pool === ticket.pool) return true;
    if (known && known.pool === ticket.pool && inOrder(known, ticket) === 0) return false;
    this.remove(ticket.run);
    const waiter = { ...ticket, queuedAt: known?.queuedAt ?? Date.now() };
    const { waiting } = this.queueOf(ticket.run.namespace, ticket.pool);
    waiting.splice(waiting.findLastIndex((other) => inOrder(other, waiter) <= 0) + 1, 0, waiter);
    this.waiters.set(key, waiter);
    for (const { run } of this.grant()) if (keyOf(run) !== key) this.options.onTurn(run);
    this.preempt();
    return this.running.has(key);
  }

  mustMakeWay(preview: Ref): boolean {
    return this.waiters.has(this.previews.get(keyOf(preview))?.makesWayFor ?? '');
  }

  /** Counts a Run that already has a runner, even if that exceeds a limit. */
  adopt(run: Ref, pool: string | undefined): void {
    if (this.running.has(keyOf(run))) return;
    this.remove(run);
    this.occupy(run, this.queueOf(run.namespace, pool));
  }

  stall(run: Ref): void {
    if (!this.running.has(keyOf(run)) || this.stalled.has(keyOf(run))) return;
    this.stalled.set(keyOf(run), undefined);
    this.reconsider();
  }

  /** Returns whether a Run whose runner has connected may work now. If not, the Run gets the next free place. */
  resume(run: Ref): boolean {
    if (!this.stalled.has(keyOf(run))) return true;
    if (this.hasFreePlace) return this.stalled.delete(keyOf(run));
    this.stalled.set(keyOf(run), run);
    return false;
  }

  release(run: Ref): void {
    if (this.remove(run)) this.reconsider();
  }

  reconsider(): void {
    for (const { run } of this.grant()) this.options.onTurn(run);
    this.preempt();
  }

  /** Whether as many Runs use the pool as its limit allows. */
  isFull(pool: Ref): boolean {
    return (this.queues.get(keyOf(pool))?.running ?? 0) >= this.options.limitOf(pool);
  }

  /** Whether the namespace alone has `maxRunners` Runs that are running or stalled. */
  isAtLimit(namespace: string): boolean {
    return (this.shares.get(namespace)?.running ?? 0) >= this.limit;
  }

  /** How many of the namespace's Runs are stalled. */
  stalledIn(namespace: string): number {
    return [...this.stalled.keys()].filter((key) => refOf(key).namespace === namespace).length;
  }

  waitingFor(pool: Ref): readonly Ticket[] {
    return this.queues.get(keyOf(pool))?.waiting ?? [];
  }

  private get hasFreePlace(): boolean {
    return this.running.size - this.stalled.size < this.limit;
  }

  private grant(): { run: Ref }[] {
    const granted: { run: Ref }[] = [];
    for (const [key, run] of this.stalled)
      if (run && this.hasFreePlace && this.stalled.delete(key)) granted.push({ run });
    while (this.hasFreePlace) {
      const next = this.next();
      if (!next) break;
      const queue = this.queueOf(next.run.namespace, next.pool);
      queue.waiting.shift();
      this.waiters.delete(keyOf(next.run));
      this.occupy(next.run, queue);
      if (next.urgency === 'preview') this.previews.set(keyOf(next.run), { run: next.run });
      granted.push(next);
      this.options.telemetry({ type: 'queue-wait', durationMs: Date.now() - next.queuedAt });
    }
    return granted;
  }

  /** Tells one preview to make way for each waiting Run that could have its place. The newest preview goes first. */
  private preempt(): void {
    const previews = [...this.previews.values()].reverse();
    const served = new Set(previews.map(({ makesWayFor }) => makesWayFor));
    for (const preview of previews.filter(({ run }) => !this.mustMakeWay(run))) {
      const { namespace } = preview.run;
      const own = this.running.get(keyOf(preview.run));
      const waiter = [...this.queues.values()]
        .filter((queue) => queue.namespace === namespace)
        .filter((queue) => queue === own || queue.pool === undefined || !this.isFull({ namespace, name: queue.pool }))
        .flatMap(({ waiting }) => waiting.slice(0, previews.length))
        .find(({ run, urgency }) => urgency !== 'preview' && urgency !== 'drift' && !served.has(keyOf(run)));
      if (!waiter) continue;
      preview.makesWayFor = keyOf(waiter.run);
      served.add(preview.makesWayFor);
      this.options.onTurn(preview.run);
    }
  }

  private next(): Waiter | undefined {
    const now = Date.now();
    const rankOf = ({ run, urgency, queuedAt }: Waiter): [number, number, number] => {
      const { running = 0, lastTurn = 0 } = this.shares.get(run.namespace) ?? {};
      return [Number(urgency === 'drift' && now - queuedAt < DRIFT_PATIENCE_MS), running, lastTurn];
    };
    const goesBefore = (one: Waiter, other: Waiter): boolean => {
      const [a, b] = [rankOf(one), rankOf(other)];
      return (a[0] - b[0] || a[1] - b[1] || a[2] - b[2] || inOrder(one, other)) < 0;
    };
    let best: Waiter | undefined;
    for (const { namespace, pool, waiting } of this.queues.values()) {
      const [first] = waiting;
      if (!first || this.isAtLimit(namespace) || (best && !goesBefore(first, best))) continue;
      if (pool === undefined || !this.isFull({ namespace, name: pool })) best = first;
    }
    return best;
  }

  private occupy(run: Ref, queue: Queue): void {
    this.running.set(keyOf(run), queue);
    queue.running++;
    const running = (this.shares.get(run.namespace)?.running ?? 0) + 1;
    this.shares.set(run.namespace, { running, lastTurn: ++this.turns });
  }

  /** Forgets a Run. Returns true if it was running or stalled, and false if it was queued or unknown. */
  private remove(run: Ref): boolean {
    const [occupied, waiter] = [this.running.get(keyOf(run)), this.waiters.get(keyOf(run))];
    const queue = occupied ?? (waiter && this.queueOf(run.namespace, waiter.pool));
    if (!queue) return false;
    const share = this.shares.get(run.namespace);
    if (occupied && share) [queue.running, share.running] = [queue.running - 1, share.running - 1];
    if (waiter) queue.waiting.splice(queue.waiting.indexOf(waiter), 1);
    this.running.delete(keyOf(run));
    this.stalled.delete(keyOf(run));
    this.previews.delete(keyOf(run));
    this.waiters.delete(keyOf(run));
    if (queue.running + queue.waiting.length === 0) this.queues.delete(queueKey(queue.namespace, queue.pool));
    return occupied !== undefined;
  }

  private queueOf(namespace: string, pool: string | undefined): Queue {
    const queue = this.queues.get(queueKey(namespace, pool)) ?? { namespace, pool, running: 0, waiting: [] };
    this.queues.set(queueKey(namespace, pool), queue);
    return queue;
  }
}

const queueKey = (namespace: string, pool = ''): string => keyOf({ namespace, name: pool });

/**
 * Compares two Runs for sorting. Priorities are compared only within a namespace. If they counted across namespaces,
 * every team would choose the highest priority.
 */
function inOrder(a: Ticket, b: Ticket): number {
  const byPriority = a.run.namespace === b.run.namespace ? b.priority - a.priority : 0;
  return URGENCIES.indexOf(a.urgency) - URGENCIES.indexOf(b.urgency) || byPriority || a.since - b.since;
}
