import type { Problem } from '@terrapulse/dashboard/views';
import { goToLogin, HAS_LOGIN } from './login';

const TOKEN_KEY = 'terrapulse-token';
const TIMEOUT_MS = 45_000;
const NO_ANSWER = HAS_LOGIN
  ? 'The server of this page is not answering.'
  : 'The command that serves this page is not answering. If you start it again, open its new link.';

export class ApiError extends Error {
  /** The kind of error that the server reported, or `disconnected` if the server did not answer. */
  readonly kind: Problem['kind'] | 'disconnected';

  constructor({ kind, message }: Pick<ApiError, 'kind' | 'message'>) {
    super(message);
    this.kind = kind;
  }
}

/** Moves the access token from the URL to localStorage, so that other tabs can use it and the URL is safe to share. */
export function takeTokenFromLink(): void {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (token === undefined) return;
  localStorage.setItem(TOKEN_KEY, token);
  history.replaceState(null, '', location.pathname + location.search);
}

export async function request(
  path: string,
  body?: object,
  signal = AbortSignal.timeout(TIMEOUT_MS),
): Promise<Response> {
  const response = await fetch(`/api/${path}`, {
    headers: HAS_LOGIN ? {} : { authorization: `Bearer ${localStorage.getItem(TOKEN_KEY) ?? ''}` },
    signal,
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
  }).catch(() => {
    throw new ApiError({ kind: 'disconnected', message: NO_ANSWER });
  });
  topics.set(withoutQuery(path), response.headers.get('topics')?.split(',') ?? []);
  if (response.ok) return response;
  if (response.status === 401 && HAS_LOGIN) goToLogin();
  // While the dashboard is down, a proxy in front of it answers with an error page of its own.
  const problem = (await response.json().catch(() => undefined)) as Problem | undefined;
  throw new ApiError(problem?.kind ? problem : { kind: 'disconnected', message: NO_ANSWER });
}

export async function call<T>(path: string, body?: object): Promise<T> {
  return (await request(path, body)).json() as Promise<T>;
}

const topics = new Map<string, string[]>();
const withoutQuery = (path: string): string => path.replace(/\?.*/, '');

/** Returns the topics of the latest response from `path`. That response is out of date once one of them changes. */
export function topicsOf(path: string): string[] {
  return topics.get(withoutQuery(path)) ?? [];
}
