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
import { stringify } from 'yaml';
import { z } from 'zod';
import { fileLabel, isFolder } from '../../io/files';
import { sanitize, print } from '../../io/terminal';
import { check } from '../../manifests/check';
import { candidatesIn, readFiles } from '../../manifests/read-files';
import { readItems, type Item } from '../../manifests/yaml/documents';

interface MigrateFlags {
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
 * Translates the manifests in the given files into Stacks on standard output, without contacting a cluster. Settings
 * that cannot be translated are reported both in YAML comments and on standard error.
 */
export async function migrate({ filename, namespace }: MigrateFlags): Promise<number> {
  const problems: string[] = [];
  let printed = 0;
  for (const path of filename) {
    for await (const item of itemsAt(path, problems)) {
      const document = migrateItem(item, namespace, problems);
      if (document !== undefined) print(`${printed++ > 0 ? '---\n' : ''}${document.trimEnd()}`);
    }
  }
  if (problems.length > 0)
    throw new Error(
      `Printed ${printed} ${printed === 1 ? 'Stack' : 'Stacks'}. This could not be migrated:\n${problems.join('\n')}`,
    );
  if (printed === 0)
    throw new Error(`There is no Terraform or Workspace object in ${filename.map(fileLabel).join(', ')}.`);
  return 0;
}

async function* itemsAt(path: string, problems: string[]): AsyncGenerator<Item> {
  const files = (await isFolder(path))
    ? await readFiles(await candidatesIn(path, { recursive: true }), { problems, wanted: (text) => GROUPS.test(text) })
    : await readFiles([path], { problems });
  for (const { bytes, label } of files) yield* readItems(bytes, label, { problems, ambiguous: 'as-kubectl' });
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
  const comments = remarks.map((remark) => `# ${sanitize(remark).replace(/[\s\u0085]+/g, ' ')}.\n`).join('');
  // Quote the strings that kubectl, which reads YAML 1.1, would otherwise take for booleans or numbers.
  const format = { lineWidth: 0, compat: 'yaml-1.1', aliasDuplicateObjects: false } as const;
  return comments + stringify({ apiVersion: API_VERSION, kind: 'Stack', metadata: stackMetadata, spec }, format);
}

function fromTerraform(object: Manifest): Translation {
  const status = terraformStatus.safeParse(object.status).data;
  return translateTerraform(object, {
    hasApplied: hasApplied(status),
    hasDefaultAccount: undefined,
    standsAlone: true,
  });
}
