import {
  keepPreviousData,
  useMutation,
  useQuery,
  useQueryClient,
  type UseMutationResult,
  type UseQueryResult,
} from '@tanstack/react-query';
import type { ResourceItem } from '@terrapulse/api';
import type { StackChanges, StackRow } from '@terrapulse/dashboard/views';
import { keyOf, toRows } from '../text';
import { call, request } from './client';

/** Polling holds no connection, of which a browser allows six for all its tabs, and pauses in a tab that is hidden. */
const POLL_MS = 1000;

export function useLive<T>(path: string): UseQueryResult<T> {
  return useQuery({ queryKey: [path], queryFn: () => call<T>(path), refetchInterval: POLL_MS });
}

/** Read again when `stamp` changes, or while it cannot be reached. */
export function useOnce<T>(path: string, stamp = ''): UseQueryResult<T> {
  return useQuery({
    queryKey: [path, stamp],
    queryFn: () => call<T>(path),
    staleTime: Infinity,
    structuralSharing: false,
    refetchInterval: ({ state }) => state.error !== null && 5 * POLL_MS,
  });
}

/** Does `verb` to the object at `path`, and reads that again. */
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

export interface Stacks extends Pick<StackChanges, 'cursor' | 'namespace' | 'trouble'> {
  /** The same map for as long as nothing has changed. */
  rows: ReadonlyMap<string, StackRow>;
}

export function useStacks(): UseQueryResult<Stacks> {
  return useGrowing<Stacks>(
    ['stacks'],
    () => POLL_MS,
    async (before) => {
      const { whole, put, gone, ...rest } = await call<StackChanges>(`stacks?cursor=${before?.cursor ?? ''}`);
      if (before && !whole && put.length + gone.length === 0) return { ...rest, rows: before.rows };
      const rows = new Map(whole ? [] : before?.rows);
      for (const row of put) rows.set(keyOf(row), row);
      for (const key of gone) rows.delete(key);
      return { ...rest, rows };
    },
  );
}

export interface Log {
  offset: number;
  /** A long line is several. */
  rows: string[];
  /** The bytes after the last line break, which may end within a character. */
  tail: Uint8Array;
  /** The last read found nothing more. */
  isCurrent: boolean;
  /** The last read began after the Run had ended. A Run ends only once its log is stored, so that read saw it all. */
  isAfterEnd: boolean;
}

/** `uid` keeps the log of an earlier Run of the same name apart. */
export function useLog(path: string, uid: string, hasEnded: boolean): UseQueryResult<Log> {
  const interval = (log: Log | undefined): number => {
    if (log && (!log.isCurrent || hasEnded !== log.isAfterEnd)) return 1;
    return hasEnded ? 10 * POLL_MS : POLL_MS;
  };
  return useGrowing<Log>(
    [path, 'log', uid],
    interval,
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

/** All the resources of an apply. They are read while it runs, and once more when it has ended. */
export function useResources(
  path: string,
  uid: string,
  { enabled, hasEnded }: { enabled: boolean; hasEnded: boolean },
): UseQueryResult<ResourceItem[]> {
  return useQuery({
    queryKey: [path, 'resources', uid, hasEnded],
    queryFn: () => call<ResourceItem[]>(`${path}/resources`),
    enabled,
    placeholderData: keepPreviousData,
    refetchInterval: ({ state }) => (!hasEnded || state.error !== null) && 2 * POLL_MS,
  });
}

/** A query that builds on its last result. */
function useGrowing<T>(
  queryKey: string[],
  intervalMs: (data: T | undefined) => number,
  grow: (before: T | undefined) => Promise<T>,
): UseQueryResult<T> {
  const client = useQueryClient();
  return useQuery<T>({
    queryKey,
    queryFn: () => grow(client.getQueryData<T>(queryKey)),
    structuralSharing: false,
    refetchInterval: ({ state }) => (state.error ? POLL_MS : intervalMs(state.data)),
  });
}
