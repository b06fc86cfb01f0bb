import { existsSync } from 'node:fs';
import { realpath, writeFile } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import {
  backendConfigText,
  describeDiagnostic,
  explainFailure,
  initialisedBackend,
  OVERRIDE_FILE,
  overrideBackend,
  type Backend,
  type CommandResult,
} from '@terrapulse/engine';
import { FailureError } from '@terrapulse/failures';
import { BackendMode, JobKind } from '@terrapulse/protocol';
import { hclValue } from '@terrapulse/text';
import { withMirrorError } from '../downloads/mirror';
import type { JobContext } from '../job-context';
import { refuseIgnoredCliConfig } from '../prepare/cli-config';
import { withProviderCache } from './provider-cache';
import { keepOverrideFromUpload } from './remote-upload';

/**
 * Runs init with the backend that the Stack asks for, and returns the backend. Throws if init ended up with a different
 * backend.
 */
export async function initBackend(context: JobContext): Promise<Backend> {
  const { assign, engine } = context;
  const { mode, type = '', hcl = '' } = assign.backend ?? {};
  const forced = mode === BackendMode.MANAGED ? 'local' : type;
  if (forced || hcl) await overrideBackend(engine.rootDir, forced ? `backend ${hclValue(forced)} {}` : hcl);
  await init(context, await configFlags(context));
  const backend = await initialisedBackend(engine.moduleDir, engine.env);
  if (forced && backend.type !== forced) {
    throw invalid(
      `spec.backend asks for ${type || 'Managed state'}, but an override file of the module sets the ${backend.type} backend.`,
      `Take the backend out of that file, or give it a name that sorts before ${OVERRIDE_FILE}.`,
    );
  }
  if (mode === BackendMode.MODULE && backend.type === 'local') {
    throw invalid(
      "spec.backend is for the module's own backend, but the module has no remote backend or cloud block.",
      'Add one to the module, or set spec.backend.type. For Managed state, take spec.backend out.',
    );
  }
  await keepOverrideFromUpload(context, backend.type);
  return backend;
}

export async function init(context: JobContext, flags: string[]): Promise<void> {
  // Only a plan job runs `init -upgrade`, because an apply needs exactly the provider versions that made its plan.
  const upgrades = context.assign.upgrade && context.assign.kind === JobKind.PLAN;
  const { result, cached } = await withProviderCache(context, {
    init: () => initWorkspace(context, upgrades ? [...flags, '-upgrade'] : flags),
    upgrades,
  });
  context.progress.downloads.stop({ cached });
  refuseIgnoredCliConfig(result);
  if (result.code !== 0) throw await withMirrorError(context, explainFailure('init', result, context.progress));
}

async function initWorkspace({ assign, engine }: JobContext, flags: string[]): Promise<CommandResult> {
  let result = await engine.init(flags);
  if (result.errors.some((error) => /workspace "[^"]+" does not exist/.test(describeDiagnostic(error)))) {
    if (assign.preview) {
      throw new FailureError('InitFailed', {
        message: `The backend has no workspace "${assign.workspace}", and a preview creates none, because that would write a state.`,
        hint: 'Let the Stack run once from its own branch, and then ask for a new preview.',
      });
    }
    result = await engine.createWorkspace(flags);
    if (result.code === 0) result = await engine.init(flags);
  }
  return result;
}

/**
 * Returns the `-backend-config` flags for init. Settings are passed in a file, because other processes can read a
 * command line.
 */
async function configFlags({ assign, engine, workspace }: JobContext): Promise<string[]> {
  const { configFiles = [], configJson = '' } = assign.backend ?? {};
  const missing = configFiles.find((file) => !existsSync(join(workspace.sourceDir, file)));
  if (missing !== undefined) {
    throw invalid(
      `The source has no ${missing}, which spec.backend.configFiles names.`,
      "Give the path from the source's root.",
    );
  }
  const settings = JSON.parse(configJson || '{}') as Record<string, unknown>;
  const odd = Object.keys(settings).find((name) => !/^[A-Za-z_][\w-]*$/.test(name));
  if (odd !== undefined) {
    throw invalid(
      `"${odd}" cannot be a setting of a backend.`,
      'Correct spec.backend.config, or pick `keys` in configFrom.',
    );
  }
  const files = configFiles.map((file) => join(workspace.sourceDir, file));
  if (Object.keys(settings).length > 0) {
    await writeFile(workspace.backendFile, backendConfigText(settings), { mode: 0o600 });
    files.push(workspace.backendFile);
  }
  // A Terragrunt unit does not need `pathForInit`, which matters only if $PWD contains a symlink. Terragrunt starts the
  // engine in a copy of the module's folder, and sets $PWD to that copy's real path.
  const paths = assign.terragrunt ? files : await Promise.all(files.map((file) => pathForInit(engine.rootDir, file)));
  return paths.map((path) => `-backend-config=${path}`);
}

/**
 * Returns the path to give to init so that it finds `file`. Init converts the path to one that is relative to $PWD, but
 * then opens the result from the real working folder, in which symlinks are resolved. If `spec.path` is a symlink,
 * those two folders differ, and the unadjusted path would lead to the wrong place.
 */
async function pathForInit(rootDir: string, file: string): Promise<string> {
  // If the folder is missing, ignore that here. The error is reported when the engine is started.
  const realRoot = await realpath(rootDir).catch(() => undefined);
  return realRoot === undefined ? file : resolve(rootDir, relative(realRoot, await realpath(file)));
}

function invalid(message: string, hint: string): FailureError {
  return new FailureError('InvalidSpec', { stage: 'init', message, hint });
}
