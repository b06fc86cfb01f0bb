import { describeProblem } from '@terrapulse/api';
import type { PodSchemas } from '@terrapulse/kubernetes';
import type { Connection } from '../connection/connection';
import { check } from './check';
import type { LoadedManifests } from './load';

interface PodField {
  origin: string;
  field: string;
  schema: keyof PodSchemas;
  written: unknown;
}

/**
 * Validates the pod specs and volumes in the manifests against the cluster's own schemas, and returns the problems. The
 * CRDs do not validate these fields, so a mistake would otherwise show only when a Run creates its pod.
 */
export async function problemsInPodFields(connection: Connection, loaded: LoadedManifests): Promise<string[]> {
  const fields = podFieldsOf(loaded).filter(({ written }) => written !== undefined);
  const schemas = fields.length > 0 ? await connection.podSchemas?.() : undefined;
  if (!schemas) return [];
  return fields.flatMap(({ origin, field, schema, written }) => {
    const result = check(schemas[schema], written);
    if (result.valid) return [];
    return result.problems.map(
      ({ path, message }) => `${origin}: ${describeProblem({ path: [field, ...path], message })}`,
    );
  });
}

function podFieldsOf({ stacks, inputs }: LoadedManifests): PodField[] {
  const ofStacks = stacks.flatMap(({ origin, spec }): PodField[] => [
    { origin, field: 'spec.runner.podTemplate.spec', schema: 'spec', written: spec.runner?.podTemplate?.spec },
    { origin, field: 'spec.planAs.podTemplate.spec', schema: 'spec', written: spec.planAs?.podTemplate?.spec },
  ]);
  const ofPools = inputs.flatMap(({ origin, content }): PodField[] => {
    const pool = 'spec' in content && 'minIdle' in content.spec ? content.spec : undefined;
    return [
      { origin, field: 'spec.podTemplate.spec', schema: 'spec', written: pool?.podTemplate?.spec },
      { origin, field: 'spec.providerCache.volume', schema: 'volume', written: pool?.providerCache?.volume },
    ];
  });
  return [...ofStacks, ...ofPools];
}
