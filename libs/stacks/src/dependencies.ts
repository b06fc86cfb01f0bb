import {
  ALLOW_NAMESPACES_ANNOTATION,
  canonicalJson,
  commandFor,
  dependenciesOf,
  failure,
  findCondition,
  grants,
  hasUnreadNews,
  isFinal,
  isObserved,
  keyOf,
  nameSome,
  refOf,
  type Failure,
  type Ref,
  type Stack,
} from '@terrapulse/api';
import { unservedReference, type Cache } from '@terrapulse/platform';
import type { Wait } from './decision';

export interface Upstream {
  /** The dependencies that exist, and that it may refer to. */
  direct: Stack[];
  /** Those, and theirs in turn, nearest first. */
  all: Stack[];
  /** One is missing, is not granted, or leads back here. */
  problem?: Failure;
}

/** Who depends on whom, worked out from the live Stacks. Nothing of it is stored, so no edit can strand a link. */
export class Dependencies {
  private readonly stacks: Cache<Stack>;
  private readonly namespaces: string[] | undefined;
  private readonly dependants = new Map<string, Set<string>>();

  /** `wake` is called for each Stack whose dependencies, or whose dependants, have news. */
  constructor(stacks: Cache<Stack>, wake: (stack: Ref) => void, namespaces?: string[]) {
    this.stacks = stacks;
    this.namespaces = namespaces;
    stacks.onChange(({ object, previous, deleted }) => {
      const key = keyOf(object.metadata);
      if (deleted || shapeOf(object) !== shapeOf(previous)) {
        const [before, after] = [previous ? dependenciesOf(previous) : [], deleted ? [] : dependenciesOf(object)];
        for (const ref of before) this.unlink(keyOf(ref), key);
        for (const ref of after)
          this.dependants.set(keyOf(ref), (this.dependants.get(keyOf(ref)) ?? new Set<string>()).add(key));
        for (const ref of before) if (stacks.get(ref)?.metadata.deletionTimestamp) wake(ref);
      } else if (!this.dependants.has(key) || standingOf(object) === standingOf(previous)) return;
      const below = new Set(this.dependants.get(key));
      for (const dependant of below) for (const next of this.dependants.get(dependant) ?? []) below.add(next);
      for (const dependant of below) wake(refOf(dependant));
    });
  }

  upstreamOf(stack: Stack): Upstream {
    const self = keyOf(stack.metadata);
    const direct = this.linksOf(stack);
    const paths = new Map(direct.map((found) => [found, [self, keyOf(found.metadata)]]));
    for (const [found, path] of paths) {
      if (keyOf(found.metadata) === self) {
        const message = `These Stacks depend on each other: ${path.join(' → ')}.`;
        return { direct, all: [...paths.keys()], problem: failure('DependencyCycle', { message }) };
      }
      for (const next of this.linksOf(found)) if (!paths.has(next)) paths.set(next, [...path, keyOf(next.metadata)]);
    }
    return { direct, all: [...paths.keys()], problem: this.brokenLinkOf(stack) };
  }

  /** Why a deleted Stack may not be destroyed yet. A cycle that is deleted whole has no order, and waits for nothing. */
  dependantsToOutlive(stack: Stack): Wait | undefined {
    const self = keyOf(stack.metadata);
    const left = [...(this.dependants.get(self) ?? [])]
      .flatMap((key) => this.stacks.get(refOf(key)) ?? [])
      .filter((other) => this.linksOf(other).some(({ metadata }) => keyOf(metadata) === self))
      .filter((other) => !(other.metadata.deletionTimestamp && this.leadsTo(stack, other)));
    if (left.length === 0) return undefined;
    const stacks = left.map(({ metadata }) => keyOf(metadata)).sort();
    const message = `It is destroyed only after the Stacks that depend on it are gone: ${nameSome(stacks)}.`;
    const hint = left.every(({ metadata }) => metadata.deletionTimestamp)
      ? 'None is needed while they are being destroyed.'
      : 'Delete those, or take this Stack out of their dependsOn and varsFrom.';
    return { stacks, failure: failure('DeletionBlocked', { message, hint }) };
  }

  private leadsTo(from: Stack, to: Stack): boolean {
    const reached = new Set(this.linksOf(from));
    for (const found of reached) for (const next of this.linksOf(found)) reached.add(next);
    return reached.has(to);
  }

  private linksOf(stack: Stack): Stack[] {
    return dependenciesOf(stack)
      .flatMap((ref) => this.stacks.get(ref) ?? [])
      .filter((found) => grants(found, stack.metadata.namespace));
  }

  private brokenLinkOf(stack: Stack): Failure | undefined {
    const { namespace } = stack.metadata;
    // Even an optional one, which may well exist.
    const [unserved] = dependenciesOf(stack).flatMap((ref) => unservedReference('Stack', ref, this.namespaces) ?? []);
    if (unserved) return unserved;
    const broken = dependenciesOf(stack).find((ref) => {
      const found = this.stacks.get(ref);
      return found ? !grants(found, namespace) : !ref.optional;
    });
    if (!broken) return undefined;
    return broken.namespace === namespace
      ? failure('DependencyNotReady', {
          message: `Stack ${keyOf(broken)}, which this one depends on, does not exist.`,
          hint: 'Create it, or take it out of spec.dependsOn and spec.varsFrom.',
        })
      : failure('ReferenceNotGranted', {
          message: `Stack ${keyOf(broken)} does not exist, or does not let namespace ${namespace} refer to it.`,
        });
  }

  private unlink(dependency: string, dependant: string): void {
    this.dependants.get(dependency)?.delete(dependant);
    if (this.dependants.get(dependency)?.size === 0) this.dependants.delete(dependency);
  }
}

/** Why a Stack at `revision` may not run yet. All of `upstream` count, because a change may still be on its way down. */
export function dependencyToAwait(stack: Stack, upstream: Stack[], revision: string | undefined): Wait | undefined {
  const byKey = new Map(upstream.map((other) => [keyOf(other.metadata), other]));
  const behind = upstream.flatMap((other) => {
    const unplanned = !isObserved(other) || hasUnreadNews(other, (key) => byKey.get(key));
    const why = unplanned ? 'has a change that is not planned yet' : whyBehind(other, stack, revision);
    return why === undefined ? [] : [{ other, why }];
  });
  if (behind.length === 0) return undefined;
  // A dependency's own dependency may not have granted this namespace anything.
  const known = behind.filter(({ other }) => grants(other, stack.metadata.namespace));
  // The furthest is the one that the others wait for.
  const cause = known.at(-1);
  const details = cause && {
    message: `Waiting for Stack ${keyOf(cause.other.metadata)}, which ${cause.why}.`,
    hint: `None is needed while that Stack is working. Otherwise ${commandFor('why', cause.other.metadata)} says what it needs.`,
  };
  return {
    stacks: known.map(({ other }) => keyOf(other.metadata)),
    failure: failure(
      'DependencyNotReady',
      details ?? { message: 'Waiting for a Stack in another namespace, which a dependency depends on.' },
    ),
  };
}

function whyBehind(other: Stack, stack: Stack, revision: string | undefined): string | undefined {
  const ready = findCondition(other.status, 'Ready');
  if (ready?.status !== 'True') return `is not Ready: ${ready?.reason ?? 'Queued'}`;
  const at = other.status?.settled?.revision;
  if (revision === undefined || at === revision || sourceOf(other) === undefined || sourceOf(other) !== sourceOf(stack))
    return undefined;
  return `is at ${at ?? 'another revision'}, and not ${revision}${other.spec.suspend ? ', and is suspended' : ''}`;
}

/** Equal only for Stacks that surely see the same revisions: a wrong match would wait for one that never comes. */
function sourceOf({ metadata, spec }: Stack): string | undefined {
  const { git, flux, directory } = spec.source;
  if (git) return canonicalJson([git.url.replace(/(\.git)?\/?$/, ''), git.branch, git.tag, git.commit]);
  return flux ? `${flux.kind} ${keyOf({ namespace: metadata.namespace, ...flux })}` : directory;
}

function shapeOf(stack: Stack | undefined): string {
  const { generation, deletionTimestamp, annotations } = stack?.metadata ?? {};
  return JSON.stringify([generation, deletionTimestamp, annotations?.[ALLOW_NAMESPACES_ANNOTATION]]);
}

/** All that a dependant reads of a Stack's status. Any Run that has ended may have changed its outputs. */
function standingOf(stack: Stack | undefined): string {
  const { settled, lastRun, dependencies } = stack?.status ?? {};
  const ended = isFinal(lastRun?.phase) && lastRun.name;
  return JSON.stringify([
    stack && isObserved(stack),
    findCondition(stack?.status, 'Ready')?.reason,
    settled?.revision,
    settled?.run,
    ended,
    dependencies,
  ]);
}
