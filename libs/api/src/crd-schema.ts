import { z } from 'zod';

/** The part of OpenAPI that a CRD may use. */
export interface CrdSchema {
  type?: string;
  description?: string;
  properties?: Record<string, CrdSchema>;
  additionalProperties?: CrdSchema | boolean;
  items?: CrdSchema;
  required?: string[];
  enum?: string[];
  default?: unknown;
  [keyword: string]: unknown;
}

/** Converts to a structural schema, and refuses the zod constructs that have none. */
export function toCrdSchema(schema: z.ZodType): CrdSchema {
  return mapSchema(z.toJSONSchema(schema, { target: 'openapi-3.0', io: 'input' }) as CrdSchema, (node) => {
    const { additionalProperties, propertyNames, ...rest } = node;
    const isAnyJson = node.type === undefined && node['x-kubernetes-preserve-unknown-fields'] === true;
    if (isAnyJson) return rest;
    if (node.type === undefined || ['oneOf', 'anyOf', 'allOf', '$ref'].some((keyword) => keyword in node)) {
      throw new Error(`A CRD cannot hold this schema; use optional sibling fields and CEL: ${JSON.stringify(node)}`);
    }
    if (node.type === 'integer') {
      // zod bounds every integer by what JavaScript can hold, which is no rule of ours.
      const bound = (value: unknown): unknown =>
        Math.abs(Number(value)) < Number.MAX_SAFE_INTEGER ? value : undefined;
      const [minimum, maximum] = [bound(node['minimum']), bound(node['maximum'])];
      const { description, default: fallback } = node;
      return { type: 'integer', format: 'int64', minimum, maximum, description, default: fallback };
    }
    const isMap = typeof additionalProperties === 'object' && !node['x-kubernetes-preserve-unknown-fields'];
    return isMap ? { ...rest, additionalProperties } : rest;
  });
}

/** A CRD that lags behind the control plane must not refuse a status with a new reason or stage in it. */
export function withoutEnums(schema: CrdSchema): CrdSchema {
  return mapSchema(schema, (node) => ({ ...node, enum: undefined }));
}

function mapSchema(schema: CrdSchema, change: (node: CrdSchema) => CrdSchema): CrdSchema {
  const node = change(schema);
  const { properties, items, additionalProperties } = node;
  return {
    ...node,
    ...(properties && {
      properties: Object.fromEntries(
        Object.entries(properties).map(([name, child]) => [name, mapSchema(child, change)]),
      ),
    }),
    ...(items && { items: mapSchema(items, change) }),
    ...(typeof additionalProperties === 'object' && { additionalProperties: mapSchema(additionalProperties, change) }),
  };
}
