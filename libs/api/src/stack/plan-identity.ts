import type { PodTemplate, RunnerSpec } from '../pool/runner-spec';
import type { StackSpec } from './spec/spec';

/**
 * The fields of a pod template that a plan's pod inherits from the apply's. They decide what runs and where. Every
 * other field, such as `env`, `volumes` or an annotation, may carry the apply's credentials.
 */
const POD_FIELDS = [
  'affinity',
  'dnsConfig',
  'dnsPolicy',
  'hostAliases',
  'imagePullSecrets',
  'nodeSelector',
  'priorityClassName',
  'runtimeClassName',
  'securityContext',
  'tolerations',
  'topologySpreadConstraints',
];
const CONTAINER_FIELDS = ['name', 'image', 'imagePullPolicy', 'resources', 'securityContext'];

/** The runner that a job asks for. */
export interface RunnerChoice extends RunnerSpec {
  /** If true, a runner that names no pool does not fall back to the pool named `default`. */
  avoidsDefaultPool?: boolean;
  /** If true, the job runs code that nobody has reviewed, and must be unable to leave anything behind for later Runs. */
  isUntrusted?: boolean;
}

/**
 * Returns the spec as a plan sees it. With `planAs`, the result has no trace of the apply's environment, files in
 * `$HOME` or runner.
 */
export function specForPlan(spec: StackSpec): StackSpec {
  if (!spec.planAs) return spec;
  const { env, envFrom, files: inHome = [] } = spec.planAs;
  const inWorkspace = spec.files?.filter(({ location }) => location === 'Workspace') ?? [];
  const files = [...inWorkspace, ...inHome.map((file) => ({ ...file, location: 'Home' as const }))];
  return { ...spec, env, envFrom, files, runner: undefined };
}

/**
 * Whether a Stack may be planned with a pull request's code or values. `useApplyIdentity` trusts only the Stack's own
 * repository (`followsBase`), and not the repositories of the Stacks whose outputs it reads.
 */
export function mayBePreviewed({ planAs, previews }: StackSpec, { followsBase }: { followsBase?: boolean }): boolean {
  return planAs !== undefined || (followsBase === true && previews?.useApplyIdentity === true);
}

/** Returns the runner for a Stack's plans. */
export function runnerForPlan({ planAs, runner = {} }: StackSpec): RunnerChoice {
  if (!planAs) return runner;
  const { pool, serviceAccountName, podTemplate } = planAs;
  return {
    pool,
    serviceAccountName,
    podTemplate: podTemplate ?? (pool === undefined ? withoutCredentials(runner.podTemplate) : undefined),
    priority: runner.priority,
    avoidsDefaultPool: true,
  };
}

function withoutCredentials(template: PodTemplate | undefined): PodTemplate | undefined {
  const pick = (object: object, fields: string[]): Record<string, unknown> =>
    Object.fromEntries(Object.entries(object).filter(([field]) => fields.includes(field)));
  if (!template?.spec) return undefined;
  const containers: unknown = template.spec['containers'];
  const runner = Array.isArray(containers)
    ? (containers as ({ name?: unknown } | null)[]).find((container) => container?.name === 'runner')
    : undefined;
  return {
    spec: { ...pick(template.spec, POD_FIELDS), ...(runner && { containers: [pick(runner, CONTAINER_FIELDS)] }) },
  };
}
