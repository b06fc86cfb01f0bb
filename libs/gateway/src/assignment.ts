import { BackendMode, Inputs, JobKind, type Assign, type VarFile } from '@terrapulse/protocol';
import type { Job } from './job';

const BACKEND_MODES = { Auto: BackendMode.UNSPECIFIED, Managed: BackendMode.MANAGED, Module: BackendMode.MODULE };

export function toAssign(job: Job, deliveryToken: string): Assign {
  const { mode, type = '', configFiles = [], config, lockTimeoutMs, secrets = [] } = job.backend;
  const { destroy = false, refreshOnly = false, replace = [], targets = [] } = job.options ?? {};
  const { id = '', runner = '', claim } = job.leftLock ?? {};
  return {
    jobId: job.id,
    kind: job.kind === 'Plan' ? JobKind.PLAN : JobKind.APPLY,
    workDir: job.workDir,
    path: job.path,
    engine: { name: job.engine.name ?? '', version: job.engine.version ?? '' },
    logOffset: job.logOffset,
    planJobId: job.planJobId ?? '',
    workspace: job.workspace,
    backend: {
      mode: BACKEND_MODES[mode],
      type,
      configFiles,
      configJson: JSON.stringify(config ?? {}),
      lockTimeoutMs,
      secrets,
    },
    destroy,
    deliveryToken,
    leftLock: job.leftLock && {
      id,
      runner,
      claim: claim && {
        host: claim.host,
        notBeforeMs: Date.parse(claim.notBefore),
        notAfterMs: Date.parse(claim.notAfter),
      },
    },
    masks: job.masks,
    hasInputs: job.inputs !== undefined,
    module: job.module && { source: job.module.source, version: job.module.version ?? '' },
    terragrunt: job.terragrunt ?? false,
    engineConstraint: job.engineConstraint ?? '',
    parallelism: job.parallelism ?? 0,
    refreshOnly,
    replace,
    targets,
  };
}

/** The lowest protocol version whose agents would not ignore a part of the job. */
export function protocolFor({ inputs, module, terragrunt, engineConstraint, parallelism, options = {} }: Job): number {
  const { refreshOnly, replace, targets } = options;
  return [
    inputs,
    module,
    terragrunt,
    engineConstraint,
    parallelism,
    refreshOnly,
    replace?.length,
    targets?.length,
  ].some(Boolean)
    ? 2
    : 1;
}

export function encodeInputs({
  varFiles,
  files,
  caBundle = '',
  cliConfig,
  ...rest
}: NonNullable<Job['inputs']>): Buffer {
  const message: Inputs = {
    ...rest,
    caBundle,
    cliConfig,
    varFiles: varFiles.map(({ entry, optional = false, path, json, hcl = '' }): VarFile => {
      if (path !== undefined) return { entry, optional, content: { $case: 'path', value: path } };
      return {
        entry,
        optional,
        content: json === undefined ? { $case: 'hcl', value: hcl } : { $case: 'json', value: json },
      };
    }),
    files: files.map(({ path, inHome, base64 }) => ({ path, inHome, content: Buffer.from(base64, 'base64') })),
  };
  return Buffer.from(Inputs.encode(message).finish());
}
