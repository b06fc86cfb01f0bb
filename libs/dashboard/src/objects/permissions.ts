import { randomUUID } from 'node:crypto';
import type { Ref, ResourceType } from '@terrapulse/api';
import { KeyedSemaphore } from '@terrapulse/controller';
import type { Access, Caller } from '../caller';

const CONCURRENT_QUESTIONS = 16;
const RECHECK_MS = 2000;
const MAX_REMEMBERED = 50_000;

/**
 * Answers what one person may do. It asks the widest question first, because one "yes" settles all narrower ones. It
 * remembers the answers only to notice when one changes, and never uses them to show an object.
 */
export class Permissions {
  readonly id = randomUUID();
  /** Rises whenever an answer changes. What the person's pages show may then be more or less than is allowed. */
  version = 0;
  private readonly caller: Pick<Caller, 'may'>;
  private readonly asking = new KeyedSemaphore(CONCURRENT_QUESTIONS);
  private readonly answers = new Map<string, { access: Access; allowed: boolean }>();
  private lastCheck: { at: number; done: Promise<unknown> } | undefined;

  constructor(caller: Pick<Caller, 'may'>) {
    this.caller = caller;
  }

  async may(access: Access): Promise<boolean> {
    for (const question of widestFirst(access)) if (await this.ask(question)) return true;
    return false;
  }

  /** Returns those of the namespaces in which the person may use the verb on every object of the kind. */
  async namespacesFor(access: Pick<Access, 'verb' | 'type'>, namespaces: Iterable<string>): Promise<Set<string>> {
    const distinct = new Set(namespaces);
    if (await this.ask(access)) return distinct;
    const answers = await Promise.all([...distinct].map((namespace) => this.ask({ ...access, namespace })));
    return new Set([...distinct].filter((_, at) => answers[at]));
  }

  /**
   * Whether to tell the person that this object has changed. Permission to get the object counts only if a page has
   * already needed it. Otherwise every change in the cluster would cost an access review for that object's name.
   */
  async follows({ type, namespace, name }: Ref & { type: ResourceType }): Promise<boolean> {
    if (await this.may({ verb: 'list', type, namespace })) return true;
    return widestFirst({ verb: 'get', type, namespace, name }).some((one) => this.answers.get(keyFor(one))?.allowed);
  }

  /** Asks every earlier question again, to bring `version` up to date. All of a person's streams share one check. */
  async recheck(): Promise<void> {
    if (!this.lastCheck || Date.now() - this.lastCheck.at >= RECHECK_MS) {
      const done = Promise.all([...this.answers.values()].map(({ access }) => this.ask(access)));
      this.lastCheck = { at: Date.now(), done };
    }
    await this.lastCheck.done;
  }

  private async ask(access: Access): Promise<boolean> {
    const allowed = await this.asking.run('', undefined, () => this.caller.may(access));
    const key = keyFor(access);
    if (this.answers.get(key)?.allowed === !allowed) this.version++;
    if (this.answers.set(key, { access, allowed }).size > MAX_REMEMBERED) {
      // The new version makes the open pages ask again, which brings back the questions that still matter.
      this.answers.clear();
      this.version++;
    }
    return allowed;
  }
}

function widestFirst({ verb, type, namespace, name }: Access): Access[] {
  if (namespace === undefined) return [{ verb, type }];
  const named = name === undefined ? [] : [{ verb, type, namespace, name }];
  return [{ verb, type }, { verb, type, namespace }, ...named];
}

const keyFor = ({ verb, type, namespace = '', name = '' }: Access): string =>
  `${verb} ${type.plural} ${namespace} ${name}`;
