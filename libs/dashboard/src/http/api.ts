import { NAME_PATTERN, type Ref } from '@terrapulse/api';
import { Hono, type Context, type Handler } from 'hono';
import type { Caller } from '../caller';
import { notices, STORAGE_TOPIC } from '../changes/notices';
import { historyView, stackHistoryView } from '../history/queries';
import { NameQuota } from '../objects/name-quota';
import { Permissions } from '../objects/permissions';
import { Reader } from '../objects/reader';
import type { SharedCache } from '../objects/shared-cache';
import { notifiersView, policiesView } from '../policies/queries';
import { ProblemError } from '../problem';
import { pullRequestsView, pullRequestView } from '../pull-requests/queries';
import { runnersView } from '../runners/queries';
import { approve, cancel, runAgain } from '../runs/actions';
import { logPart, planView, resourcesView } from '../runs/files';
import { runView } from '../runs/queries';
import { approveShownGroup, reviewView } from '../runs/review';
import { stackSetsView } from '../stack-sets/queries';
import { planNow, recover } from '../stacks/actions';
import { outputsView, stackView } from '../stacks/queries';
import type { Session, StorageView } from '../views';
import type { CallerEnv } from './authentication';
import { eventStream } from './event-stream';
import { RecentActions, requestKeyOf } from './recent-actions';

/** Facts about the Terrapulse installation that the dashboard shows. They are the same for every user. */
export interface Installation {
  /** The name of the cluster's context, or the local data directory. */
  description: string;
  /** Returns a warning if status updates cannot be stored at the moment, for example because the disk is full. */
  storageWarning(): string | undefined;
}

/**
 * The limit on a request's body. It is large enough for a request to `/recover`, which can give an import id for each
 * of many resources.
 */
const MAX_BODY_BYTES = 1024 * 1024;

const STACK = '/stacks/:namespace/:name';
const RUN = '/runs/:namespace/:name';

/** The limits that Kubernetes sets. */
const MAX_NAMESPACE_LENGTH = 63;
const MAX_NAME_LENGTH = 253;

/** How many streams one user may have open, in all sessions. A browser needs only one, however many tabs it has. */
const MAX_STREAMS = 100;

/** What the dashboard remembers between one session's requests. A user's sessions can differ in their groups. */
interface SessionState {
  permissions: Permissions;
  recentActions: RecentActions;
}

interface ApiEnv {
  Variables: CallerEnv['Variables'] & { reader: Reader; session: SessionState };
}

/** Returns the routes under `/api`. They must be mounted behind an `Authentication`, which sets the Caller. */
export function apiRoutes(installation: Installation, cache: SharedCache): Hono<ApiEnv> {
  const api = new Hono<ApiEnv>();
  const sessions = new WeakMap<Caller, SessionState>();
  const nameQuota = new NameQuota();
  const streams = new Map<string, number>();
  api.use(async (c, next) => {
    const { caller, user = '' } = c.var;
    const session = sessions.get(caller) ?? {
      permissions: new Permissions(caller, user, nameQuota),
      recentActions: new RecentActions(),
    };
    sessions.set(caller, session);
    const reader = new Reader(cache, caller, session.permissions);
    c.set('reader', reader);
    c.set('session', session);
    await next();
    if (reader.topics.size > 0) c.header('topics', [...reader.topics].join());
  });
  api.get('/changes', (c) => streamChanges(c, installation, cache, streams));
  api.get('/session', async (c) =>
    c.json({ target: installation.description, user: await c.var.caller.whoAmI() } satisfies Session),
  );
  api.get('/storage', (c) => {
    c.var.reader.topics.add(STORAGE_TOPIC);
    return c.json({ warning: installation.storageWarning() } satisfies StorageView);
  });
  api.get('/stacks', async (c) => c.json(await c.var.reader.stackChanges(c.req.query('cursor') ?? '')));
  api.get('/runners', async (c) => c.json(await runnersView(c.var.reader)));
  api.get('/history', async (c) => c.json(await historyView(c.var.reader)));
  api.get('/policies', async (c) => c.json(await policiesView(c.var.reader)));
  api.get('/notifiers', async (c) => c.json(await notifiersView(c.var.reader)));
  api.get('/stack-sets', async (c) => c.json(await stackSetsView(c.var.reader)));

  api.get('/review', async (c) => c.json(await reviewView(c.var.reader)));
  api.post('/review/approve', (c) => actOnce(c, (body) => approveShownGroup(c.var.caller, body)));

  api.get('/pull-requests', async (c) => c.json(await pullRequestsView(c.var.reader)));
  api.get('/pull-requests/:namespace/:name', query(pullRequestView));

  api.get(STACK, query(stackView));
  api.get(`${STACK}/outputs`, query(outputsView));
  api.get(`${STACK}/history`, async (c) =>
    c.json(await stackHistoryView(c.var.reader, refInPath(c), Number(c.req.query('limit')))),
  );
  api.post(`${STACK}/runs`, action(planNow));
  api.post(`${STACK}/recover`, action(recover));

  api.get(RUN, query(runView));
  api.get(`${RUN}/plan`, query(planView));
  api.get(`${RUN}/resources`, query(resourcesView));
  api.get(`${RUN}/log`, async (c) => {
    const offset = Math.max(0, Math.trunc(Number(c.req.query('offset'))) || 0);
    const { bytes, next } = await logPart(c.var.reader, refInPath(c), offset);
    return c.body(bytes, 200, { 'content-type': 'application/octet-stream', 'next-offset': String(next) });
  });
  api.post(`${RUN}/approve`, action(approve));
  api.post(`${RUN}/cancel`, action(cancel));
  api.post(`${RUN}/again`, action(runAgain));

  api.all('*', () => {
    throw new ProblemError('missing', 'There is no such call.');
  });
  return api;
}

/**
 * Streams notices of changes until the client leaves, the person's session ends, or the dashboard stops. `streams`
 * counts the open streams of each user.
 */
function streamChanges(
  c: Context<ApiEnv>,
  installation: Installation,
  cache: SharedCache,
  streams: Map<string, number>,
): Response {
  const { caller, user = '', session, reader } = c.var;
  const open = streams.get(user) ?? 0;
  if (open >= MAX_STREAMS)
    throw new ProblemError('refused', `You have the dashboard open in ${MAX_STREAMS} browsers. Close one.`);
  const sources = {
    feed: cache.feed,
    permissions: session.permissions,
    watchProblem: () => reader.watchProblem(),
    storageWarning: () => installation.storageWarning(),
  };
  return eventStream(c, [caller.signal, cache.signal], (signal) => {
    streams.set(user, open + 1);
    signal.addEventListener('abort', () => {
      const left = (streams.get(user) ?? 1) - 1;
      if (left > 0) streams.set(user, left);
      else streams.delete(user);
    });
    return notices(sources, signal);
  });
}

/** Returns a handler that calls `read` for the object named in the path, and responds with the result as JSON. */
function query(read: (reader: Reader, ref: Ref) => Promise<object>): Handler<ApiEnv> {
  return async (c) => c.json(await read(c.var.reader, refInPath(c)));
}

/** Returns a handler that calls `act` for the object named in the path. */
function action(
  act: (caller: Caller, ref: Ref, body: unknown, requestKey?: string) => Promise<object>,
): Handler<ApiEnv> {
  return (c) => {
    const ref = refInPath(c);
    return actOnce(c, (body, requestKey) => act(c.var.caller, ref, body, requestKey));
  };
}

/**
 * Calls `act` with the request's JSON body. If this session has sent the body's `requestId` before, this responds with
 * the earlier result, and `act` is not called again.
 */
async function actOnce(
  c: Context<ApiEnv>,
  act: (body: unknown, requestKey?: string) => Promise<object>,
): Promise<Response> {
  if (Number(c.req.header('content-length') ?? Infinity) > MAX_BODY_BYTES)
    throw new ProblemError('refused', `The request must say its length, of at most ${MAX_BODY_BYTES} bytes.`);
  const body = await c.req.json<unknown>().catch((): never => {
    throw new ProblemError('refused', 'The request is not valid JSON.');
  });
  const requestKey = requestKeyOf(c.var.user ?? '', c.req.path, body);
  return c.json(await c.var.session.recentActions.once(requestKey, () => act(body, requestKey)));
}

function refInPath(c: Context): Ref {
  const { namespace = '', name = '' } = c.req.param();
  const fits = namespace.length <= MAX_NAMESPACE_LENGTH && name.length <= MAX_NAME_LENGTH;
  if (fits && NAME_PATTERN.test(namespace) && NAME_PATTERN.test(name)) return { namespace, name };
  throw new ProblemError('missing', 'No object can have that name.');
}
