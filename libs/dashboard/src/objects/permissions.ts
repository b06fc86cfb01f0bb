import type { ResourceType } from '@terrapulse/api';
import { KeyedSemaphore } from '@terrapulse/controller';
import type { Access, Caller } from '../caller';

const CONCURRENT_QUESTIONS = 16;

/** Answers what one person may do. It asks the widest question first, because one "yes" settles all narrower ones. */
export class Permissions {
  private readonly caller: Pick<Caller, 'may'>;
  private readonly asking = new KeyedSemaphore(CONCURRENT_QUESTIONS);

  constructor(caller: Pick<Caller, 'may'>) {
    this.caller = caller;
  }

  async may({ verb, type, namespace, name }: Access): Promise<boolean> {
    if (await this.ask({ verb, type })) return true;
    if (namespace === undefined) return false;
    if (await this.ask({ verb, type, namespace })) return true;
    return name !== undefined && this.ask({ verb, type, namespace, name });
  }

  /** Returns those of the namespaces in which the person may list the kind. */
  async listable(type: ResourceType, namespaces: Iterable<string>): Promise<Set<string>> {
    const distinct = new Set(namespaces);
    if (await this.ask({ verb: 'list', type })) return distinct;
    const answers = await Promise.all([...distinct].map((namespace) => this.ask({ verb: 'list', type, namespace })));
    return new Set([...distinct].filter((_, at) => answers[at]));
  }

  private ask(access: Access): Promise<boolean> {
    return this.asking.run('', undefined, () => this.caller.may(access));
  }
}
