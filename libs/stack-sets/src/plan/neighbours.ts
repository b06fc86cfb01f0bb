import { canonicalJson, STACK_SET_LABEL, type Stack, type StackSpecInput } from '@terrapulse/api';
import { normalPath, repositoryOf } from '@terrapulse/inputs';
import { pathOf } from './generated';

/** The Stacks in a set's namespace that the set does not own. It never changes them, and must not duplicate them. */
export class Neighbours {
  private readonly byPath = new Map<string, Stack[]>();
  private readonly ref: string;

  constructor(source: StackSpecInput['source'], others: Stack[]) {
    const repository = repositoryIn(source);
    this.ref = refIn(source);
    for (const stack of others.filter(({ spec }) => !spec.engine?.terragrunt?.listUnits))
      if (repositoryIn(stack.spec.source) === repository)
        this.byPath.set(pathOf(stack), [...this.at(pathOf(stack)), stack]);
  }

  /** Returns the Stacks that run this folder of the same repository. */
  at(path: string): Stack[] {
    return this.byPath.get(path) ?? [];
  }

  /** Returns the Stacks that follow the same branch and have run, but whose folder is not among `folders`. */
  without(folders: Set<string>): Stack[] {
    const lost = [...this.byPath].flatMap(([path, stacks]) => (folders.has(path) ? [] : stacks));
    return lost.filter(({ spec, status }) => refIn(spec.source) === this.ref && status?.lastRun !== undefined);
  }

  /** Returns a Stack that may manage the same resources as a new Stack with this spec. `isSure` if nothing differs. */
  twinOf(path: string, spec: StackSpecInput): { stack: Stack; isSure: boolean } | undefined {
    const twins = this.at(path).filter(
      (other) => (other.spec.workspace ?? 'default') === (spec.workspace ?? 'default'),
    );
    const same = twins.find((other) => inputsIn(other.spec) === inputsIn(spec));
    const stack = same ?? twins[0];
    return stack && { stack, isSure: same !== undefined };
  }
}

export function describeHandover({ metadata }: Stack, set: string): string {
  return `To hand Stack ${metadata.name} to this set, give it the label ${STACK_SET_LABEL}=${set}.`;
}

function repositoryIn({ git, ...others }: StackSpecInput['source']): string {
  return git
    ? (repositoryOf(git.url) ?? normalPath(git.url.replace(/^file:\/\//, '')).replace(/\/?\.git$/, ''))
    : canonicalJson(others);
}

function refIn({ git }: StackSpecInput['source']): string {
  return JSON.stringify([git?.branch, git?.tag, git?.commit]);
}

function inputsIn({ source, vars, varsFrom, env, envFrom, backend, runner }: StackSpecInput): string {
  const { config, configFiles, configFrom } = backend ?? {};
  return canonicalJson({ ref: refIn(source), vars, varsFrom, env, envFrom, config, configFiles, configFrom, runner });
}
