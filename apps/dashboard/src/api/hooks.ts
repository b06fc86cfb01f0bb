import {
  useMutation,
  useQuery,
  useQueryClient,
  type UseMutationResult,
  type UseQueryResult,
} from '@tanstack/react-query';
import type { ResourceItem } from '@terrapulse/api';
import type { StackChanges, StackRow } from '@terrapulse/dashboard/views';
import { keyOf, toRows } from '../text';
import { call, request, type ApiError } from './client';

const RETRY_MS = 5000;

/** True for an error that may pass without any change that the server would announce. */
export function isOutage(error: Pick<ApiError, 'kind'> | Error): boolean {
  return !('kind' in error) || ['disconnected', 'unavailable', 'failed'].includes(error.kind);
}

const retryAfterOutage = ({ state: { error } }: { state: { error: Error | null } }): number | false =>
  error !== null && isOutage(error) && RETRY_MS;

/** Fetches `path`, and again whenever the server says that the answer has changed. */
export function useLive<T>(path: string): UseQueryResult<T> {
  return useQuery({
    queryKey: [path],
    queryFn: () => call<T>(path),
    meta: { livePath: path },
    refetchInterval: retryAfterOutage,
  });
}

/** Fetches `path` once, and again whenever `stamp` changes. */
export function useFetch<T>(path: string, stamp = ''): UseQueryResult<T> {
  return useQuery({
    queryKey: [path, stamp],
    queryFn: () => call<T>(path),
    staleTime: Infinity,
    structuralSharing: false,
    refetchInterval: retryAfterOutage,
  });
}

/**
 * Returns a React Query mutation that sends a POST to `<path>/<verb>`. On success, the object at `path` is fetched
 * again.
 */
export function useAction<T>(
  path: string,
  verb: string,
  onDone?: (result: T) => void,
): UseMutationResult<T, Error, object> {
  const client = useQueryClient();
  return useMutation({
    mutationFn: (body: object) => call<T>(`${path}/${verb}`, body),
    onSuccess: async (result) => {
      await client.invalidateQueries({ queryKey: [path] });
      onDone?.(result);
    },
  });
}

export interface Stacks extends Pick<StackChanges, 'cursor' | 'namespace'> {
  /**
   * The Stacks by `namespace/name`. This stays the same Map object until a Stack changes, so that components can use it
   * as a dependency of `useMemo`.
   */
  rows: ReadonlyMap<string, StackRow>;
}

export function useStacks(): UseQueryResult<Stacks> {
  return useIncrementalQuery<Stacks>({ path: 'stacks' }, async (before) => {
    const { isFullList, put, gone, ...rest } = await call<StackChanges>(`stacks?cursor=${before?.cursor ?? ''}`);
    if (before && !isFullList && put.length + gone.length === 0) return { ...rest, rows: before.rows };
    const rows = new Map(isFullList ? [] : before?.rows);
    for (const row of put) rows.set(keyOf(row), row);
    for (const key of gone) rows.delete(key);
    return { ...rest, rows };
  });
}

export interface Log {
  offset: number;
  /** The log's complete lines. A very long line is split into several rows. */
  rows: string[];
  /**
   * The bytes after the last line break. They are not decoded yet, because they may end in the middle of a character.
   */
  tail: Uint8Array;
  /** True if the latest request returned no new bytes. */
  isCurrent: boolean;
  /**
   * True if the latest request began after the Run had ended. The server then has the whole log, because a Run ends
   * only after its log is stored.
   */
  isAfterEnd: boolean;
}

/**
 * Follows a Run's log. The Run's `uid` is part of the cache key, so that the log of an earlier Run with the same name is
 * not reused.
 */
export function useLog(path: string, uid: string, hasEnded: boolean): UseQueryResult<Log> {
  const hasMore = (log: Log): boolean => !log.isCurrent || hasEnded !== log.isAfterEnd;
  return useIncrementalQuery<Log>(
    { path: `${path}/log`, uid, hasMore },
    async (before = { offset: 0, rows: [], tail: new Uint8Array(), isCurrent: false, isAfterEnd: false }) => {
      const response = await request(`${path}/log?offset=${before.offset}`);
      const bytes = new Uint8Array(await new Blob([before.tail.slice(), await response.blob()]).arrayBuffer());
      const offset = Number(response.headers.get('next-offset'));
      if (offset === before.offset) return { ...before, isCurrent: true, isAfterEnd: hasEnded };
      const end = bytes.lastIndexOf(0x0a) + 1;
      const lines = new TextDecoder().decode(bytes.subarray(0, end)).split('\n').slice(0, -1);
      const rows = before.rows.concat(lines.flatMap(toRows));
      return { offset, rows, tail: bytes.slice(end), isCurrent: false, isAfterEnd: hasEnded };
    },
  );
}

/** Follows the progress of every resource in an apply. */
export function useResources(
  path: string,
  uid: string,
  { enabled }: { enabled: boolean },
): UseQueryResult<ResourceItem[]> {
  return useQuery({
    queryKey: [path, 'resources', uid],
    queryFn: () => call<ResourceItem[]>(`${path}/resources`),
    enabled,
    meta: { livePath: `${path}/resources` },
    refetchInterval: retryAfterOutage,
  });
}

/**
 * Like `useLive`, with a function that receives the previous result, so that each request need only fetch what is new.
 * While `hasMore` is true, the next request follows at once.
 */
function useIncrementalQuery<T>(
  { path, uid, hasMore }: { path: string; uid?: string; hasMore?: (data: T) => boolean },
  fetchMore: (before: T | undefined) => Promise<T>,
): UseQueryResult<T> {
  const client = useQueryClient();
  const queryKey = [path, uid];
  return useQuery<T>({
    queryKey,
    queryFn: () => fetchMore(client.getQueryData<T>(queryKey)),
    structuralSharing: false,
    meta: { livePath: path },
    refetchInterval: ({ state }) =>
      !state.error && state.data && hasMore?.(state.data) ? 1 : retryAfterOutage({ state }),
  });
}
