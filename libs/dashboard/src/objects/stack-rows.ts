import { randomUUID } from 'node:crypto';
import { keyOf, sha256, type Stack } from '@terrapulse/api';
import type { StackChanges, StackRow } from '../views';
import { stackRow } from './rows';

const MAX_DELETED_ENTRIES = 10_000;

/** Keeps each Stack's row in the dashboard's list, and tells a page which rows have changed since it last asked. */
export class StackRows {
  /** By namespace and key: each Stack's row, and the version at which it last changed. A deleted Stack has no row. */
  private readonly entries = new Map<string, Map<string, { version: number; row?: StackRow }>>();
  /**
   * Replaced whenever the entries of deleted Stacks are purged. A page with an older cursor could miss those deletions,
   * and the new id makes that page load the full list.
   */
  private historyId = randomUUID();
  /** A time and not a count, so that a cursor does not tell how much has changed in other people's namespaces. */
  private version = 0;
  private deletions = 0;

  namespaces(): string[] {
    return [...this.entries.keys()];
  }

  record(stack: Stack, deleted: boolean): void {
    const { namespace } = stack.metadata;
    this.version = Math.max(this.version + 1, Date.now() * 1000);
    const entry = { version: this.version, row: deleted ? undefined : stackRow(stack) };
    const entries = this.entries.get(namespace) ?? new Map<string, typeof entry>();
    this.entries.set(namespace, entries.set(keyOf(stack.metadata), entry));
    if (deleted && ++this.deletions >= MAX_DELETED_ENTRIES) this.purge();
  }

  /**
   * Returns the changes in `namespaces` since the response that gave out `cursor`. Returns all their Stacks if the
   * cursor is not valid, or was given out for other namespaces, as it is after the person's permissions have changed.
   */
  changesSince(cursor: string, namespaces: string[]): Pick<StackChanges, 'cursor' | 'isFullList' | 'put' | 'gone'> {
    const listId = sha256([this.historyId, ...namespaces].join()).slice(0, 16);
    const [givenId, givenVersion] = cursor.split(':');
    const isFullList = givenId !== listId;
    const since = isFullList ? 0 : Number(givenVersion) || 0;
    const [put, gone]: [StackRow[], string[]] = [[], []];
    let newest = since;
    for (const namespace of namespaces)
      for (const [key, { version, row }] of this.entries.get(namespace) ?? []) {
        if (version <= since) continue;
        newest = Math.max(newest, version);
        if (row) put.push(row);
        else if (!isFullList) gone.push(key);
      }
    return { cursor: `${listId}:${newest}`, isFullList, put, gone };
  }

  private purge(): void {
    for (const [namespace, entries] of this.entries) {
      for (const [key, { row }] of entries) if (!row) entries.delete(key);
      if (entries.size === 0) this.entries.delete(namespace);
    }
    [this.historyId, this.deletions] = [randomUUID(), 0];
  }
}
