import { compareVersions, FULL_VERSION, isPrerelease, type Tool } from '@terrapulse/downloads';
import { FailureError } from '@terrapulse/failures';
import type { Assign, VersionSetting } from '@terrapulse/protocol';
import { messageOf, satisfiesVersion, VERSION_CONSTRAINT_PATTERN } from '@terrapulse/text';

/** The version of a program that a job asks for. */
export interface WantedVersion {
  /** Who asks for what, such as `spec.engine.version asks for ~> 1.9`. Undefined if any version will do. */
  request: string | undefined;
  accepts(version: string): boolean;
  /** Set if exactly one version is accepted, so that the list of published versions is not needed. */
  exact?: string;
  /** Set if only the newest or the oldest accepted release will do, even if the runner has another accepted version. */
  only?: 'newest' | 'oldest';
  /** True if the program checks this request itself, as it does `required_version`, and stops if it is not met. */
  enforcedByProgram?: boolean;
}

export const ANY_VERSION: WantedVersion = { request: undefined, accepts: () => true };

/** Returns the version that the Stack's spec asks for, or else its version file, or else its module's constraints. */
export function wantedVersion(assign: Assign, tool: Tool): WantedVersion {
  const [field, constraint] =
    tool === 'terragrunt'
      ? ['spec.engine.terragrunt.version', assign.terragruntConstraint]
      : ['spec.engine.version', assign.engineConstraint];
  // In a constraint, unlike in a version file, "1.9" means exactly 1.9.0. The request says so, because that is surprising.
  const meaning = /^\d+\.\d+$/.test(constraint) ? `, which means ${constraint}.0` : '';
  if (constraint) return meeting([constraint], `${field} asks for ${constraint}${meaning}`);
  const { versionFile, required = [] } = assign.sourceVersions[tool] ?? {};
  const constraints = required.map(({ value }) => value);
  // asdf's `system` means the version that is already installed.
  if (versionFile) return versionFile.value === 'system' ? ANY_VERSION : fromVersionFile(versionFile, constraints);
  if (required.length === 0) return ANY_VERSION;
  const request = required.map(({ path, value }) => `${path} requires ${value}`).join(' and ');
  return { ...meeting(constraints, request), enforcedByProgram: true };
}

export function exactly(version: string, request: string): WantedVersion {
  return { request, exact: version, accepts: (other) => other === version };
}

/** Returns the best of `versions`: the newest accepted one, or the oldest if that is wanted. */
export function bestOf(versions: string[], wanted: WantedVersion): string | undefined {
  // A pre-release is chosen only if it is asked for by its full name.
  const accepted = versions.filter((version) => wanted.accepts(version) && (!isPrerelease(version) || wanted.exact));
  return accepted.sort(compareVersions).at(wanted.only === 'oldest' ? 0 : -1);
}

function meeting(constraints: string[], request: string): WantedVersion {
  const bare = constraints
    .join()
    .replace(/^[ =v]+/, '')
    .trim();
  if (FULL_VERSION.test(bare)) return exactly(bare, request);
  const accepts = (version: string): boolean => constraints.every((each) => satisfiesVersion(version, each));
  return { request, accepts };
}

/** Interprets a version file as tenv does: https://github.com/tofuutils/tenv#usage. */
function fromVersionFile({ path, value }: VersionSetting, required: string[]): WantedVersion {
  // Passing over the file could run a newer engine than was meant, and an older one may not read its state.
  if (value === '')
    throw new FailureError('InputInvalid', {
      stage: 'init',
      message: `${path} gives no version.`,
      hint: 'Write a version such as 1.9.1 in the file, or delete the file.',
    });
  const request = `${path} asks for ${value}`;
  // In these files, "1.9" means any 1.9.x.
  if (/^v?\d+(\.\d+)?$/.test(value)) return meeting([`~> ${value}.0`], request);
  if (VERSION_CONSTRAINT_PATTERN.test(value)) return meeting([value], request);
  if (value === 'latest' || value === 'latest-stable') return { ...meeting([], request), only: 'newest' };
  if (value === 'latest-allowed') return { ...meeting(required, request), only: 'newest' };
  if (value === 'min-required')
    return { ...meeting(required, request), only: required.length > 0 ? 'oldest' : 'newest' };
  const [, keyword, source] = /^(latest|min):(.+)$/.exec(value) ?? [];
  try {
    if (source === undefined) throw new Error('it is not a version, a constraint or a keyword');
    const pattern = new RegExp(source);
    return { request, accepts: (version) => pattern.test(version), only: keyword === 'min' ? 'oldest' : 'newest' };
  } catch (cause) {
    throw new FailureError('InputInvalid', {
      stage: 'init',
      message: `${path} says "${value}", which Terrapulse cannot use: ${messageOf(cause)}.`,
      hint: 'Write a version such as 1.9.1, a constraint such as "~> 1.9", or one of latest, latest-allowed and min-required.',
    });
  }
}
