/** A lock's holder, as an engine prints it when it cannot get that lock. */
export interface LockInfo {
  id: string;
  operation: string;
  /** user@host. */
  who: string;
  created: string;
  createdMs: number;
}

/** A `cloud` workspace's lock goes by "organization/workspace", whoever holds it. */
const WORKSPACE_LOCK = /\(lock\s+ID:\s+"([^"]+)"\)/;

/** The id that releases a lock whose holder the engine does not describe. */
export function lockIdIn(text: string): string | undefined {
  return (/ID=(\S+)/.exec(text) ?? WORKSPACE_LOCK.exec(text))?.[1];
}

export function lockInfoIn(text: string): LockInfo | undefined {
  const block = text.slice(text.indexOf('Lock Info:'));
  const field = (name: string): string =>
    new RegExp(`^[ \\t]*${name}:[ \\t]*(.*)$`, 'm').exec(block)?.[1]?.trim() ?? '';
  const [id, created] = [field('ID'), field('Created')];
  // Older engines describe their own attempt on the http backend, and give the holder's id only in the message.
  // All do so on a `cloud` workspace. Without `-json`, that message is wrapped at any space.
  const holderId = /already\s+locked:\s+ID=(\S+)/.exec(text)?.[1] ?? WORKSPACE_LOCK.exec(text)?.[1] ?? id;
  if (id === '' || holderId !== id) return undefined;
  // Go's form: 2026-01-01 00:00:00.123456789 +0000 UTC.
  const [, day = '', time = '', zone = ''] = /^(\S+) (\S+) ([-+]\d{4})/.exec(created) ?? [];
  const createdMs = Date.parse(`${day}T${time}${zone.slice(0, 3)}:${zone.slice(3)}`);
  return { id, operation: field('Operation'), who: field('Who'), created, createdMs };
}
