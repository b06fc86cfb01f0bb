import {
  accountOf,
  findCondition,
  isPreview,
  NOTIFIERS,
  POLICIES,
  PULL_REQUESTS,
  RUNNER_POOLS,
  RUNS,
  STACK_SET_LABEL,
  STACK_SETS,
  STACKS,
  suggest,
  type Condition,
  type Notifier,
  type Policy,
  type PullRequest,
  type ResourceType,
  type Run,
  type RunnerPool,
  type Stack,
  type StackSet,
} from '@terrapulse/api';
import { clipMiddle } from '@terrapulse/text';
import { oneLine } from '../io/terminal';

export type Listed = Stack | StackSet | Run | RunnerPool | PullRequest | Policy | Notifier;

/** What `get`, `delete`, `why` and completion need to know about a kind. */
export interface Kind<T extends Listed = Listed> {
  type: ResourceType<T>;
  /** The words that the command line accepts for the kind. Help and completion offer the first. */
  words: [string, ...string[]];
  /** The headers of the columns that `get` prints between NAME and AGE. */
  columns: string[];
  cells(object: T): string[];
  message(object: T): string;
  /** Set if `delete` has only to ask and to delete. `aside` ends the question, and `result` says what follows. */
  deletion?: { aside?: string; result(name: string): string };
}

const MAX_TITLE = 40;

function readyOf({ status }: { status?: { conditions?: Condition[] } }): Pick<Condition, 'reason' | 'message'> & {
  status: string;
} {
  return findCondition(status, 'Ready') ?? { status: '', reason: '', message: '' };
}
const readyCells = (object: Exclude<Listed, PullRequest>): string[] => [readyOf(object).status, readyOf(object).reason];
const readyMessage = (object: Exclude<Listed, PullRequest>): string => readyOf(object).message;
const statusMessage = ({ status }: Run | PullRequest): string => status?.message ?? '';
const countCell = (count: number | undefined): string => String(count ?? '');

const TABLE: { [T in Listed as T['kind']]: Kind<T> } = {
  Stack: {
    type: STACKS,
    words: ['stacks', 'stack'],
    columns: ['READY', 'REASON', 'RUN'],
    cells: (stack) => [...readyCells(stack), stack.status?.lastRun?.name ?? ''],
    message: (stack) => accountOf(stack).summary,
  },
  StackSet: {
    type: STACK_SETS,
    words: ['stacksets', 'stackset'],
    columns: ['READY', 'REASON', 'STACKS'],
    cells: (set) => [...readyCells(set), countCell(set.status?.stacks)],
    message: readyMessage,
    deletion: {
      aside: ', and leave its Stacks',
      result: (name) => `Any Stacks that it made remain and go on running, with the label ${STACK_SET_LABEL}=${name}.`,
    },
  },
  Run: {
    type: RUNS,
    words: ['runs', 'run'],
    columns: ['STACK', 'PHASE', 'TRIGGER', 'APPROVER'],
    cells: (run) => {
      const { phase = '', trigger = '', approver = '' } = run.status ?? {};
      return [run.spec.stack, phase, isPreview(run) ? 'Preview' : trigger, approver];
    },
    message: statusMessage,
  },
  RunnerPool: {
    type: RUNNER_POOLS,
    words: ['pools', 'pool', 'runnerpools', 'runnerpool'],
    columns: ['READY', 'IDLE', 'BUSY', 'STARTING', 'QUEUED', 'MAX'],
    cells: (pool) => {
      const { idle, busy, starting, queued } = pool.status ?? {};
      return [readyOf(pool).status, ...[idle, busy, starting, queued, pool.spec.maxRunners].map(countCell)];
    },
    message: readyMessage,
    deletion: { result: () => 'Its busy runners finish their jobs.' },
  },
  PullRequest: {
    type: PULL_REQUESTS,
    words: ['pullrequests', 'pullrequest', 'prs', 'pr'],
    columns: ['REPOSITORY', 'NUMBER', 'PHASE', 'TITLE'],
    cells: ({ spec, status }) => [
      spec.repository,
      String(spec.number),
      status?.phase ?? '',
      clipMiddle(oneLine(status?.title ?? ''), MAX_TITLE),
    ],
    message: statusMessage,
  },
  Policy: {
    type: POLICIES,
    words: ['policies', 'policy'],
    columns: ['READY', 'REASON', 'STACKS'],
    cells: (policy) => [...readyCells(policy), countCell(policy.status?.stacks)],
    message: readyMessage,
    deletion: {
      aside: ', so that plans no longer have to pass it',
      result: () => 'Its rules and windows no longer apply.',
    },
  },
  Notifier: {
    type: NOTIFIERS,
    words: ['notifiers', 'notifier'],
    columns: ['READY', 'REASON', 'FORMAT'],
    cells: (notifier) => [...readyCells(notifier), notifier.spec.format],
    message: readyMessage,
    deletion: { result: () => 'Messages that it had not sent yet are dropped. Its Secret remains.' },
  },
};

export const KINDS: Kind[] = Object.values(TABLE);
/** One word for each kind. */
export const KIND_WORDS = KINDS.map(({ words }) => words[0]);
/** Every word that `delete` accepts for a kind. */
export const DELETABLE_WORDS = KINDS.flatMap(({ type, words, deletion }) => (deletion || type === STACKS ? words : []));

export function findKind(word: string): Kind | undefined {
  return KINDS.find(({ words }) => words.includes(word.toLowerCase()));
}

/** Like `findKind`, but throws an error that suggests a kind if `word` names none. */
export function requireKind(word: string): Kind {
  const kind = findKind(word);
  if (kind) return kind;
  const meant = suggest(word, KIND_WORDS);
  throw new Error(
    `"${word}" is not a kind. ${meant ? `Did you mean "${meant}"?` : `The kinds are ${KIND_WORDS.join(', ')}.`}`,
  );
}
