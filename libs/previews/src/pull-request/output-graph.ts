import { allowsReferencesFrom, dependenciesOf, keyOf, type Ref, type Stack } from '@terrapulse/api';
import type { Cache } from '@terrapulse/controller';

/** Which Stacks read which other Stacks' outputs. Make one for each reconcile, because it remembers its answers. */
export class OutputGraph {
  private readonly stacks: Cache<Stack>;
  private readers: Map<string, Stack[]> | undefined;

  constructor(stacks: Cache<Stack>) {
    this.stacks = stacks;
  }

  /** Returns the Stacks whose outputs this Stack reads, through `varsFrom` or as a Terragrunt unit. */
  upstreamOf(stack: Stack): Stack[] {
    const { engine } = stack.spec;
    return dependenciesOf(engine?.terragrunt ? stack : { ...stack, spec: { ...stack.spec, dependsOn: [] } })
      .flatMap((ref) => this.stacks.get(ref) ?? [])
      .filter((other) => allowsReferencesFrom(other, stack.metadata.namespace));
  }

  /** Returns the keys of the Stacks whose outputs reach this Stack, directly or through other Stacks. */
  allUpstreamOf(ref: Ref): Set<string> {
    const stack = this.stacks.get(ref);
    const found = new Set(stack ? this.upstreamOf(stack) : []);
    for (const other of found) for (const next of this.upstreamOf(other)) found.add(next);
    return new Set([...found].map(({ metadata }) => keyOf(metadata)));
  }

  readersOf(ref: Ref): Stack[] {
    if (!this.readers) {
      this.readers = new Map();
      for (const stack of this.stacks.all())
        for (const key of this.upstreamOf(stack).map(({ metadata }) => keyOf(metadata)))
          this.readers.set(key, [...(this.readers.get(key) ?? []), stack]);
    }
    return this.readers.get(keyOf(ref)) ?? [];
  }
}
