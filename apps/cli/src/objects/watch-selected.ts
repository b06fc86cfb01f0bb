import { keyOf, RUNS, stackOf, STACKS, type Resource, type ResourceType, type Run } from '@terrapulse/api';
import { Cache } from '@terrapulse/controller';
import { messageOf } from '@terrapulse/text';
import { labelsOfRun, labelTestOf, namespaceOf, type SelectorFlags } from '../args/selector';
import { sanitize } from '../io/terminal';
import type { Connection } from '../connection/connection';

interface WatchSelectedOptions<T extends Resource> {
  type: ResourceType<T>;
  flags: SelectorFlags;
  /** The versions that the caller has already shown, which are not reported again. */
  listed: T[];
}

const isRun = (object: Resource): object is Run => object.kind === RUNS.kind;

/** Reports each new version and each deletion of the selected objects, until the process ends. */
export async function watchSelected<T extends Resource>(
  connection: Connection,
  { type, flags, listed }: WatchSelectedOptions<T>,
  report: (object: T, deleted: boolean) => void,
): Promise<void> {
  const scope = {
    store: connection.store,
    namespace: namespaceOf(connection, flags),
    onError: (error: unknown) => console.error(sanitize(messageOf(error))),
  };
  const objects = new Cache<T>({ ...scope, type, groupBy: (object) => (isRun(object) ? keyOf(stackOf(object)) : '') });
  const stacks = new Cache({ ...scope, type: STACKS });
  const matches = labelTestOf(flags);
  const shown = new Map(listed.map(({ metadata }) => [metadata.uid, metadata.resourceVersion]));
  const consider = (object: T, deleted: boolean): void => {
    const { uid, resourceVersion, labels } = object.metadata;
    const selected = matches(isRun(object) ? labelsOfRun(object, (ref) => stacks.get(ref)) : labels);
    // A Run may be deleted after its Stack, whose labels are then gone. So `shown` decides whether a deletion is reported.
    if (deleted ? !shown.delete(uid) : !selected || shown.get(uid) === resourceVersion) return;
    if (!deleted) shown.set(uid, resourceVersion);
    report(object, deleted);
  };
  const { signal } = new AbortController();
  if (type.kind === RUNS.kind && flags.selector !== undefined) {
    // The two watches are independent, so a Run may arrive before its Stack, or before the Stack's new labels.
    stacks.onChange(({ object, deleted }) => {
      if (!deleted) for (const run of objects.group(keyOf(object.metadata))) consider(run, false);
    });
    await stacks.start(signal);
  }
  objects.onChange(({ object, deleted }) => consider(object, deleted));
  await objects.start(signal);
}
