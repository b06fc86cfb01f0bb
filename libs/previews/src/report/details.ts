import { RUNS, type StackPreview } from '@terrapulse/api';
import type { Failure } from '@terrapulse/failures';
import { MAX_COMPARED_BYTES, outlineOf, type Outline } from '@terrapulse/plan-groups';
import { unlessDamaged } from '@terrapulse/storage';
import type { PreviewsOptions } from '../options';
import { isDenied } from '../summary';
import { startOf } from './markdown';

/** What the comment shows of a preview besides what the PullRequest's status has. The agent has masked all of it. */
export interface PreviewDetails {
  /** The resources that the preview deletes, replaces or forgets. */
  destructive: { action: string; address: string }[];
  plan?: string;
  /** Made from the whole plan, even if `plan` is only its start. Unset if the plan is too long to compare. */
  outline?: Outline;
  /** The failure with its evidence. */
  failure?: Failure;
}

const DESTRUCTIVE = ['delete', 'replace', 'forget'];
/** The legend at the top of every plan, which would take up much of a small diff. */
const LEGEND = /^(OpenTofu|Terraform) used the selected providers[^]{0,1000}?will perform the following actions:\n+/m;

/** Reads a preview's details from its Run. Of the plan's text, only the first `shownBytes` are kept. */
export async function readDetails(
  preview: StackPreview,
  { shownBytes, comparedBytes }: { shownBytes: number; comparedBytes: number },
  { store, files }: Pick<PreviewsOptions, 'store' | 'files'>,
): Promise<PreviewDetails | undefined> {
  const { namespace, run: name, state } = preview;
  const hasDetails = name !== undefined && (state === 'Failed' || preview.changes !== undefined);
  const run = hasDetails ? await store.get(RUNS, { namespace, name }) : undefined;
  if (!run) return undefined;
  const { failure, plan } = run.status ?? {};
  // The author of a denied change needs its diff too, and may have no access to the cluster.
  const changes = isDenied(preview) ? plan?.changes : preview.changes;
  if (!changes) return { destructive: [], failure };
  const [text, digest = []] = await Promise.all([
    files.readable.getPlan(run).catch(unlessDamaged),
    files.readable.getPlanDigest(run).catch(unlessDamaged),
  ]);
  const destructive = digest.flatMap(({ subject, action = '' }) =>
    DESTRUCTIVE.includes(action) && !subject.startsWith('output.') ? { action, address: subject } : [],
  );
  const outline =
    text && text.length <= Math.min(comparedBytes, MAX_COMPARED_BYTES) ? outlineOf(text, changes) : undefined;
  return {
    destructive,
    failure,
    outline,
    plan: text && startOf(text.replace(LEGEND, '').replace(/^\n+/, '').trimEnd(), shownBytes),
  };
}
