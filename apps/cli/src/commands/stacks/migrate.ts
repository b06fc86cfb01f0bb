import { API_VERSION, describeProblem, namespaceName, objectName, stringMap } from '@terrapulse/api';
import {
  hasApplied,
  isBranchPlannerCopy,
  MIGRATED_ANNOTATION,
  TERRAFORM_GROUP,
  terraformStatus,
  translateTerraform,
  translateWorkspace,
  withoutBookkeeping,
  WORKSPACE_API_VERSION,
  type Translation,
} from '@terrapulse/tofu-controller';
import { count } from '@terrapulse/text';
import { z } from 'zod';
import { hasAtlantisName } from '../../atlantis/config';
import type { AtlantisFlags } from '../../atlantis/convert';
import { isAtlantisFile, migrateAtlantisFile } from '../../atlantis/migrate-file';
import { fileLabel, isFolder } from '../../io/files';
import { sanitize, print } from '../../io/terminal';
import { check } from '../../manifests/check';
import { commentedYaml } from '../../manifests/commented-yaml';
import { candidatesIn, readFiles, type ManifestFile } from '../../manifests/read-files';
import { readItems, type Item } from '../../manifests/yaml/documents';

interface MigrateFlags extends AtlantisFlags {
  filename: string[];
  namespace?: string;
}

const header = z.object({ apiVersion: z.string().catch(''), kind: z.string().catch('') });
const manifest = header.extend({
  metadata: z.object({
    name: objectName,
    namespace: namespaceName.optional(),
    labels: stringMap.optional(),
    annotations: stringMap.optional(),
  }),
  spec: z.unknown().optional(),
  status: z.unknown().optional(),
});
type Manifest = z.output<typeof manifest>;

const TRANSLATIONS: Record<string, ((object: Manifest) => Translation) | undefined> = {
  [`${TERRAFORM_GROUP}/v1alpha1 Terraform`]: fromTerraform,
  [`${TERRAFORM_GROUP}/v1alpha2 Terraform`]: fromTerraform,
  [`${WORKSPACE_API_VERSION} Workspace`]: translateWorkspace,
};
const GROUPS = /infra\.contrib\.fluxcd\.io|app\.terraform\.io/;

/**
 * Translates the manifests and Atlantis configs in the given files into Stacks on standard output, without contacting a
 * cluster. Settings that cannot be translated are reported both in YAML comments and on standard error.
 */
export async function migrate(flags: MigrateFlags): Promise<number> {
  const { filename, namespace } = flags;
  const problems: string[] = [];
  const fromAtlantis = new Map<string, string>();
  let printed = 0;
  const emit = (document: string | undefined): void => {
    if (document !== undefined) print(`${printed++ > 0 ? '---\n' : ''}${document.trimEnd()}`);
  };
  for (const path of filename) {
    for (const file of await filesAt(path, problems)) {
      if (isAtlantisFile(file)) {
        (await migrateAtlantisFile(file, { flags, problems, printed: fromAtlantis })).forEach(emit);
        continue;
      }
      for (const item of readItems(file.bytes, file.label, { problems, ambiguous: 'as-kubectl' }))
        emit(migrateItem(item, namespace, problems));
    }
  }
  if (problems.length > 0)
    throw new Error(`Printed ${count(printed, 'Stack')}. This could not be migrated:\n${problems.join('\n')}`);
  if (printed === 0)
    throw new Error(
      `There is no Terraform or Workspace object in ${filename.map(fileLabel).join(', ')}, and no atlantis.yaml.`,
    );
  return 0;
}

async function filesAt(path: string, problems: string[]): Promise<ManifestFile[]> {
  if (!(await isFolder(path))) return readFiles([path], { problems });
  const candidates = await candidatesIn(path, { recursive: true });
  const others = candidates.filter((candidate) => !hasAtlantisName(candidate));
  return [
    ...(await readFiles(others, { problems, wanted: (text) => GROUPS.test(text) })),
    ...(await readFiles(candidates.filter(hasAtlantisName), { problems })),
  ];
}

/**
 * Returns the YAML of the Stack that `item` translates to. Returns undefined if `item` is of an unrelated kind. If the
 * translation fails, adds the reason to `problems` and returns undefined.
 */
function migrateItem({ value, placeOf }: Item, namespace: string | undefined, problems: string[]): string | undefined {
  const { apiVersion = '', kind = '' } = header.safeParse(value).data ?? {};
  const translate = TRANSLATIONS[`${apiVersion} ${kind}`];
  if (!translate) {
    const choices = `the choices are ${Object.keys(TRANSLATIONS).join(', ')}`;
    if (GROUPS.test(apiVersion) || (apiVersion === '' && kind === 'Terraform'))
      problems.push(
        `${placeOf([])}: ${kind || 'no kind'} of ${apiVersion || 'no apiVersion'} has no translation; ${choices}`,
      );
    return undefined;
  }
  const parsed = check(manifest, value);
  if (!parsed.valid) {
    problems.push(...parsed.problems.map((problem) => `${placeOf(problem.path)}: ${describeProblem(problem)}`));
    return undefined;
  }
  const metadata = { ...parsed.value.metadata, namespace: parsed.value.metadata.namespace ?? namespace };
  const prefix = `${placeOf([])}: ${kind} ${metadata.name}`;
  if (isBranchPlannerCopy(metadata)) {
    console.error(sanitize(`${prefix}: is left out, because the branch planner made it for one pull request.`));
    return undefined;
  }
  const { spec, notes, blockers } = translate({ ...parsed.value, metadata });
  const remarks =
    spec && blockers.length > 0 ? [...blockers, 'The Stack is suspended until you have seen to that', ...notes] : notes;
  for (const remark of remarks) console.error(sanitize(`${prefix}: ${remark}.`));
  if (!spec) {
    problems.push(...blockers.map((blocker) => `${prefix}: ${blocker}`));
    return undefined;
  }
  const annotations = { ...withoutBookkeeping(metadata.annotations), [MIGRATED_ANNOTATION]: kind };
  const stackMetadata = {
    name: metadata.name,
    namespace: metadata.namespace,
    labels: withoutBookkeeping(metadata.labels),
    annotations,
  };
  return commentedYaml(remarks, { apiVersion: API_VERSION, kind: 'Stack', metadata: stackMetadata, spec });
}

function fromTerraform(object: Manifest): Translation {
  const status = terraformStatus.safeParse(object.status).data;
  return translateTerraform(object, {
    hasApplied: hasApplied(status),
    hasDefaultAccount: undefined,
    standsAlone: true,
  });
}
