import { posix } from 'node:path';
import type { StackSpec } from '@terrapulse/api';
import type { JobSettings, SourceVersions, VersionSetting } from '@terrapulse/protocol';
import { VERSION_CONSTRAINT_PATTERN } from '@terrapulse/text';
import type { Query } from '../hcl/parser';
import { normalPath } from '../source/paths';
import { isReadBy } from './declarations';
import { isModuleFile, type ModuleFiles } from './files';
import type { RootModule } from './root-module';
import { foldersUpFrom, versionFilePaths, versionIn, type ProgramName } from './version-files';

const UNIT_FILES = ['terragrunt.hcl', 'terragrunt.hcl.json', 'root.hcl', 'root.hcl.json'];
const OVERRIDE_FILE = /(^|[/_])override\.(tf|tofu)(\.json)?$/;
const MAX_CONSTRAINTS = 20;

/**
 * Returns the versions that a Stack's source asks for, by program. Both engines are covered, because it may be the
 * runner that chooses between them. Resolves to undefined if the source asks for nothing.
 */
export async function sourceVersionsOf(
  spec: StackSpec,
  rootModule: RootModule,
  files: ModuleFiles,
): Promise<JobSettings['sourceVersions']> {
  // The source may pin a Terragrunt that is too old to list units.
  if (spec.engine?.terragrunt?.listUnits) return undefined;
  const folder = normalPath(spec.path ?? '.');
  const isUnit = spec.engine?.terragrunt !== undefined;
  const programs: ProgramName[] = isUnit ? ['tofu', 'terraform', 'terragrunt'] : ['tofu', 'terraform'];
  const found: Record<string, SourceVersions> = {};
  for (const program of programs) {
    const versionFile = await nearestVersionFile(files, folder, program);
    const required = [
      ...(isUnit ? await unitConstraint(files, folder, program) : []),
      ...(program === 'terragrunt' ? [] : await moduleConstraints(files, rootModule, program)),
    ].slice(0, MAX_CONSTRAINTS);
    if (versionFile ?? required.length > 0) found[program] = { versionFile, required };
  }
  return Object.keys(found).length > 0 ? found : undefined;
}

async function nearestVersionFile(
  files: ModuleFiles,
  folder: string,
  program: ProgramName,
): Promise<VersionSetting | undefined> {
  for (const path of versionFilePaths(folder, program)) {
    const content = await files.read(path);
    const value = content && versionIn(path, content, program);
    if (value !== undefined) return { path, value };
  }
  return undefined;
}

/** Returns the constraint in the nearest Terragrunt file that has one for the program. */
async function unitConstraint(files: ModuleFiles, folder: string, program: ProgramName): Promise<VersionSetting[]> {
  const paths = foldersUpFrom(folder).flatMap((each) => UNIT_FILES.map((name) => posix.join(each, name)));
  const query = program === 'terragrunt' ? 'terragrunt_version_constraint' : 'terraform_version_constraint';
  return (await constraintsIn(files, query, paths)).slice(0, 1);
}

/** Returns the root module's constraints on the engine's version. */
async function moduleConstraints(files: ModuleFiles, root: RootModule, engine: ProgramName): Promise<VersionSetting[]> {
  const all = new Set([...root.files, ...files.namedIn(root.folder)].filter(isModuleFile));
  const paths = [...all].filter((path) => isReadBy(engine, path, all)).sort();
  const required = await constraintsIn(files, 'required_version', paths);
  // A `required_version` in an override file replaces all earlier ones.
  const overriding = required.findLast(({ path }) => OVERRIDE_FILE.test(path));
  return [
    ...(overriding ? [overriding] : required),
    ...(engine === 'tofu' ? await constraintsIn(files, 'compatible_with', paths) : []),
  ];
}

/**
 * Returns the constraints that `query` finds. A file that cannot be parsed is skipped, and so is a value that is not a
 * literal constraint. That is safe, because the program checks its constraints again and reports any mistake in them.
 */
async function constraintsIn(files: ModuleFiles, query: Query, paths: string[]): Promise<VersionSetting[]> {
  const parsed = await files.find(query, paths);
  return paths.flatMap((path, index) => {
    const result = parsed[index];
    const values = result && 'found' in result ? result.found : [];
    return values
      .filter((value) => value.length <= 256 && VERSION_CONSTRAINT_PATTERN.test(value))
      .map((value) => ({ path, value }));
  });
}
