import { keyOf } from '@terrapulse/api';
import { SECRETS } from '@terrapulse/platform';
import { prepareUninstall } from '@terrapulse/server';
import { VERSION_LABEL, versionIn } from '@terrapulse/state';
import { durationMs } from '@terrapulse/text';
import { connect } from '../../connection/connect';
import { sanitize, print, requireConsent } from '../../io/terminal';
import type { ConnectionFlags } from '../../connection/connection';

interface UninstallFlags extends ConnectionFlags {
  yes?: boolean;
  crds?: boolean;
  timeout: string;
}

export async function uninstall(flags: UninstallFlags): Promise<number> {
  const connection = await connect(flags);
  const { release, others = [] } = (await connection.release?.()) ?? {};
  if (!release)
    throw new Error(`The local platform has nothing to uninstall. Its state is in ${connection.description}.`);
  const namespace = release.systemNamespace;
  const crds = flags.crds === true;
  if (crds && others.length > 0) {
    throw new Error(
      `--crds would delete the Stacks of other releases too: ${others.map(keyOf).join(', ')}. Uninstall those first, or leave it out.`,
    );
  }
  const what = `Terrapulse from namespace ${namespace} (${connection.description})`;
  await requireConsent(
    `Uninstall ${what}${crds ? ', and delete every Stack, Run, Policy, Notifier and outputs Secret' : ''}?`,
    flags.yes,
  );
  await prepareUninstall(release, {
    timeoutMs: durationMs(flags.timeout),
    deleteStackFiles: crds,
    report: (line) => print(sanitize(line)),
  });
  await release.remove({ crds });
  print(
    `Uninstalled ${what}. ${crds ? 'The CRDs are being deleted, with every Stack and its outputs Secret' : 'The CRDs and Stacks remain'}.`,
  );
  for (const secret of await connection.store.list(SECRETS, {
    namespace,
    withLabel: VERSION_LABEL,
    metadataOnly: true,
  })) {
    if ((versionIn(secret)?.state.namespace ?? namespace) !== namespace)
      print(`Keep Secret ${keyOf(secret.metadata)}: it holds state from a deleted namespace.`);
  }
  return 0;
}
