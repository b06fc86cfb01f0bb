import type { StackSetSpecInput } from '@terrapulse/api';
import { nameSome } from '@terrapulse/text';
import type { Config } from './config';
import { EXISTING_STATE, MIGRATED_LABELS, previewsOf, type PolicyFlags } from './policy';
import { nameOfRepository, normalDir } from './projects';
import type { Converted } from './remarks';
import { withoutBraces, type Repository } from './repository';

/** In the default mode, Atlantis discovers projects only if the file lists none. */
export function discovers({ autodiscover, projects }: Config): boolean {
  const mode = autodiscover?.mode ?? 'auto';
  return mode === 'enabled' || (mode === 'auto' && !projects?.length);
}

/** Returns a StackSet for the folders that Atlantis discovers, which are those that no project names. */
export function stackSetOf(config: Config, repository: Repository, flags: PolicyFlags): Omit<Converted, 'place'> {
  const listed = (config.projects ?? []).map(({ dir }) => normalDir(dir));
  const ignored = (config.autodiscover?.ignore_paths ?? []).map(normalDir);
  // An exclusion covers every folder below it too, so the root is left out by `include` instead.
  const patterns = [...new Set([...ignored, ...listed].flatMap(withoutBraces))];
  const exclude = patterns.filter((path) => path !== '.').map((path) => path.replace(/(?<=.)\/\*\*$/, ''));
  const blockers = exclude
    .filter((pattern) => pattern.includes('['))
    .map((pattern) => `Rewrite ${pattern} in exclude, which takes only *, ? and **`);
  const notes = ['A new folder has no state yet, so its Stack stops until an override turns requireExistingState off'];
  const nested = [...(repository.clone?.folders ?? [])].filter(
    (folder) => !patterns.includes(folder) && patterns.some((path) => folder.startsWith(`${path}/`)),
  );
  if (nested.length > 0)
    notes.push(`These folders get no Stack, since they are below an excluded one: ${nameSome(nested)}`);

  const spec: StackSetSpecInput = {
    source: { git: { url: repository.url, branch: repository.branch } },
    include: patterns.includes('.') ? ['*/**'] : undefined,
    exclude: exclude.length > 0 ? exclude : undefined,
    template: {
      metadata: { labels: MIGRATED_LABELS },
      spec: {
        engine: { name: 'terraform' },
        varsFrom: [{ file: '${{ .folder.path }}/env/default.tfvars', optional: true }],
        backend: EXISTING_STATE,
        previews: previewsOf(flags),
        approval: { mode: 'Manual', holdAdopted: true },
      },
    },
    dryRun: blockers.length > 0 || undefined,
  };
  return { kind: 'StackSet', name: nameOfRepository(repository), spec, notes, blockers };
}
