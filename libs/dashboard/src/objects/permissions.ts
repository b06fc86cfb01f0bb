import { randomUUID } from 'node:crypto';
import type { Ref, ResourceType } from '@terrapulse/api';
import { KeyedSemaphore } from '@terrapulse/controller';
import { keyOfAccess, type Access, type Caller } from '../caller';
import { KEEP_REFUSED_MS, type NameQuota } from './name-quota';

const CONCURRENT_QUESTIONS = 16;
const RECHECK_MS = 2000;
const MAX_REMEMBERED = 50_000;
export const MAX_EXPIRING = 500;

interface Answer {
  access: Access;
  allowed: boolean;
}

/**
 * Answers what one session may do. It asks the widest question first, because one "yes" settles all narrower ones. It
 * remembers the answers only to notice when one changes, and never uses them to show an object.
 *
 * A request can name any namespace and object, so a "no" that only requests have needed expires. Every other answer is
 * kept, because an open page relies on it without asking again, and the cluster's contents limit their number.
 */
export class Permissions {
  readonly id = randomUUID();
  /** Rises whenever an answer changes. What the person's pages show may then be more or less than is allowed. */
  version = 0;
  private readonly caller: Pick<Caller, 'may'>;
  private readonly user: string;
  private readonly quota: NameQuota;
  private readonly asking = new KeyedSemaphore(CONCURRENT_QUESTIONS);
  private readonly answers = new Map<string, Answer>();
  /** When each answer that expires was last needed, oldest first. */
  private readonly expiring = new Map<string, number>();
  private lastCheck: { at: number; done: Promise<unknown> } | undefined;

  constructor(caller: Pick<Caller, 'may'>, user: string, quota: NameQuota) {
    this.caller = caller;
    this.user = user;
    this.quota = quota;
  }

  /** Throws if the answer depends on the object's name, and the user has been refused too many names. */
  async may(access: Access): Promise<boolean> {
    for (const question of widestFirst(access)) if (await this.askForRequest(question)) return true;
    return false;
  }

  /** Returns those of the namespaces in which the person may use the verb on every object of the kind. */
  async namespacesFor(access: Pick<Access, 'verb' | 'type'>, namespaces: Iterable<string>): Promise<Set<string>> {
    const distinct = new Set(namespaces);
    if (await this.askAndKeep(access)) return distinct;
    const answers = await Promise.all([...distinct].map((namespace) => this.askAndKeep({ ...access, namespace })));
    return new Set([...distinct].filter((_, at) => answers[at]));
  }

  /**
   * Whether to tell the person that this object has changed. Permission to get the object counts only if a page has
   * already needed it. Otherwise every change in the cluster would cost an access review for that object's name.
   */
  async follows({ type, namespace, name }: Ref & { type: ResourceType }): Promise<boolean> {
    for (const question of widestFirst({ verb: 'list', type, namespace }))
      if (await this.askAndKeep(question)) return true;
    return widestFirst({ verb: 'get', type, namespace, name }).some(
      (one) => this.answers.get(keyOfAccess(one))?.allowed,
    );
  }

  /** Asks every earlier question again, to bring `version` up to date. All of a person's streams share one check. */
  async recheck(): Promise<void> {
    if (!this.lastCheck || Date.now() - this.lastCheck.at >= RECHECK_MS) {
      this.dropExpired();
      const done = Promise.all([...this.answers.values()].map(({ access }) => this.askAgain(access)));
      this.lastCheck = { at: Date.now(), done };
    }
    await this.lastCheck.done;
  }

  private async askForRequest(access: Access): Promise<boolean> {
    const key = keyOfAccess(access);
    const isCounted = access.name !== undefined && !this.answers.get(key)?.allowed;
    if (isCounted) this.quota.take(this.user, key);
    const allowed = await this.ask(access);
    if (isCounted && allowed) this.quota.release(this.user, key);
    const isKept = access.name === undefined && this.answers.has(key) && !this.expiring.has(key);
    this.remember({ access, allowed }, !allowed && !isKept && access.namespace !== undefined);
    return allowed;
  }

  private async askAndKeep(access: Access): Promise<boolean> {
    const allowed = await this.ask(access);
    this.remember({ access, allowed }, false);
    return allowed;
  }

  private async askAgain(access: Access): Promise<void> {
    const allowed = await this.ask(access);
    if (this.answers.get(keyOfAccess(access))?.allowed === !allowed)
      this.remember({ access, allowed }, !allowed && access.name !== undefined);
  }

  private ask(access: Access): Promise<boolean> {
    return this.asking.run('', undefined, () => this.caller.may(access));
  }

  private remember(answer: Answer, expires: boolean): void {
    const key = keyOfAccess(answer.access);
    if (this.answers.get(key)?.allowed === !answer.allowed) this.version++;
    this.answers.set(key, answer);
    this.expiring.delete(key);
    if (expires) this.expiring.set(key, Date.now());
    this.dropExpired();
    if (this.answers.size > MAX_REMEMBERED) {
      // The new version makes the open pages ask again, which brings back the questions that still matter.
      this.answers.clear();
      this.expiring.clear();
      this.version++;
    }
  }

  private dropExpired(): void {
    for (const [key, neededAt] of this.expiring) {
      if (this.expiring.size <= MAX_EXPIRING && Date.now() - neededAt < KEEP_REFUSED_MS) break;
      this.expiring.delete(key);
      this.answers.delete(key);
    }
  }
}

function widestFirst({ verb, type, namespace, name }: Access): Access[] {
  if (namespace === undefined) return [{ verb, type }];
  const named = name === undefined ? [] : [{ verb, type, namespace, name }];
  return [{ verb, type }, { verb, type, namespace }, ...named];
}
