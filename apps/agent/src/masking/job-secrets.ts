import { setImmediate as nextTurn } from 'node:timers/promises';
import type { EngineSetup, Values } from '@terrapulse/engine';
import { isCredentialName, Masker } from '@terrapulse/masking';
import { isRegion, MIN_MASKED_LENGTH } from '@terrapulse/text';
import { keysOf, maskPlanPart, maskShownResource, partsOfPlan } from './plan-text';
import { isCloudId } from './readable-settings';

/** How long masking may run before it yields to the event loop, so that the agent can keep sending heartbeats. */
const SLICE_MS = 20;
const NOT_A_RESOURCE = /^(?:var|output)\./;
const MAX_REMEMBERED_BYTES = 1024 * 1024;

export type FutureSecrets = Pick<EngineSetup, 'secretMakers' | 'secretInId'>;

/** All the secrets that a job knows, including the values that the engine marks as sensitive in plans and states. */
export class JobSecrets {
  readonly masker = new Masker();
  /** True once the job's state has been read, so that `toRemember` is complete. */
  knowsState = false;
  /** True once the sensitive values of the job's plan have been read. */
  knowsPlan = false;
  /** The secrets that occur in the state or plan inside a value which the engine does not mark as sensitive. */
  private readonly unmarked = new Set<string>();
  /**
   * Maps a resource's address to those of its sensitive values that are too short to mask everywhere. In a plan's text,
   * these values are masked only in the section about that resource.
   */
  private readonly short = new Map<string, Set<string>>();
  /**
   * The addresses of the resources that the apply has begun to change, and that generate a secret (such as a new
   * password) which the agent has not yet seen in a state.
   */
  private readonly awaited = new Set<string>();
  private readonly learnt = new Set<string>();
  private readonly beforeApply = new Set<string>();
  private sliceStartedAt = 0;

  /** True while the engine may know a secret from this apply that the masker does not. */
  get hasUnknownSecrets(): boolean {
    return this.awaited.size > 0;
  }

  async add(secrets: string[]): Promise<void> {
    for (const secret of secrets) {
      const steps = this.masker.addInSteps(secret);
      while (!steps.next().done) await this.yieldToEventLoop();
    }
  }

  /**
   * Adds values that the engine marks as sensitive. Such a value is masked even if it equals a setting that is normally
   * left readable, such as a region.
   */
  async addMarked(secrets: string[]): Promise<void> {
    for (const secret of secrets) this.masker.keepHidden(secret);
    await this.add(secrets);
  }

  /**
   * Adds the sensitive values in `source` to the masker. Resolves to the new secrets, and to the resources that will
   * generate a secret during the apply.
   */
  async learn(source: AsyncIterable<Values>): Promise<{ secrets: string[] } & FutureSecrets> {
    const [secrets, secretMakers, secretInId]: [string[], string[], string[]] = [[], [], []];
    for await (const { address, leaves, makesSecret, secretAttributes } of source) {
      if (makesSecret) secretMakers.push(address);
      if (secretAttributes?.some((name) => !isCredentialName(name))) secretInId.push(address);
      for (const { text, name, mark } of leaves) {
        if (!mark || text === '' || isRegion(text, mark === 'own' ? '' : name)) continue;
        if (isCloudId(text) && !NOT_A_RESOURCE.test(address)) continue;
        if (!this.beforeApply.has(text)) this.awaited.delete(address);
        if (text.length < MIN_MASKED_LENGTH) {
          this.short.set(address, (this.short.get(address) ?? new Set()).add(text));
          // If an object is sensitive as a whole, its members inherit the mark, although the short members are mostly
          // ports and sizes. So a short member is masked everywhere only if its name suggests a credential.
          if (mark === 'inherited' && !isCredentialName(name)) continue;
        }
        if (!this.learnt.has(text)) secrets.push(text);
        this.learnt.add(text);
      }
      await this.yieldToEventLoop();
    }
    await this.addMarked(secrets);
    return { secrets, secretMakers, secretInId };
  }

  /**
   * Records which known secrets occur in values that are not marked sensitive. Later jobs need this list. For example,
   * a password may be copied into an unmarked attribute. Once the sensitive original is gone, only this list shows that
   * the copy is secret.
   */
  async findUnmarked(source: () => AsyncIterable<Values>): Promise<void> {
    if (this.masker.isEmpty) return;
    for await (const { address, leaves } of source()) {
      const texts = new Set([keysOf(address), ...leaves.filter(({ mark }) => !mark).map(({ text }) => text)]);
      for (const text of texts) for (const found of this.masker.findOriginals(text)) this.unmarked.add(found);
      await this.yieldToEventLoop();
    }
  }

  /**
   * Returns the secrets from `findUnmarked`, to be stored for later jobs. If together they exceed MAX_REMEMBERED_BYTES,
   * the longest secrets are dropped, so that passwords are kept in preference to whole files.
   */
  toRemember(): string[] {
    let room = MAX_REMEMBERED_BYTES;
    return [...this.unmarked]
      .sort((a, b) => a.length - b.length)
      .filter((secret) => (room -= Buffer.byteLength(JSON.stringify(secret)) + 1) >= 0)
      .sort();
  }

  /** Records the secrets that the plan already knew, so that they are not mistaken for new ones from the apply. */
  noteApplyBegins(known: string[]): void {
    for (const secret of known) this.beforeApply.add(secret);
  }

  awaitSecretOf(address: string): void {
    this.awaited.add(address);
  }

  /**
   * Call this once the apply's final state has been read. All of the apply's secrets are then known, so
   * `hasUnknownSecrets` becomes false.
   */
  stopAwaiting(): void {
    this.awaited.clear();
  }

  async maskPlan(plan: string, mask: (text: string) => string): Promise<string> {
    const parts: string[] = [];
    for (const part of partsOfPlan(plan)) {
      parts.push(maskPlanPart(part, mask, this.short));
      await this.yieldToEventLoop();
    }
    return parts.join('');
  }

  maskResource(text: string, mask: (text: string) => string): string {
    return maskShownResource(text, mask, this.short);
  }

  private async yieldToEventLoop(): Promise<void> {
    if (performance.now() - this.sliceStartedAt < SLICE_MS) return;
    await nextTurn();
    this.sliceStartedAt = performance.now();
  }
}
