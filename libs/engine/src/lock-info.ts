/** A lock's holder, as an engine prints it when it cannot get that lock. */
export interface LockInfo {
  id: string;
  operation: string;
  /** user@host. */
  who: string;
  created: string;
  createdMs: number;
}

export function lockInfoIn(text: string): LockInfo | undefined {
  const block = text.slice(text.indexOf('Lock Info:'));
  const field = (name: string): string =>
    new RegExp(`^[ \\t]*${name}:[ \\t]*(.*)$`, 'm').exec(block)?.[1]?.trim() ?? '';
  const [id, created] = [field('ID'), field('Created')];
  // Older engines describe their own attempt on the http backend, and give the holder's id only in the message.
  const holderId = /already locked: ID=(\S+)/.exec(text)?.[1] ?? id;
  if (id === '' || holderId !== id) return undefined;
  // Go's form: 2026-01-01 00:00:00.123456789 +0000 UTC.
  const [, day = '', time = '', zone = ''] = /^(\S+) (\S+) ([-+]\d{4})/.exec(created) ?? [];
  const createdMs = Date.parse(`${day}T${time}${zone.slice(0, 3)}:${zone.slice(3)}`);
  return { id, operation: field('Operation'), who: field('Who'), created, createdMs };
}
