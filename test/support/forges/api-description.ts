import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '@terrapulse/tools';
import Ajv from 'ajv';
import addFormats from 'ajv-formats';

export interface Operation {
  /** The method and the path's template, such as `GET /repos/{owner}/{repo}`. */
  route: string;
  /** The values in the path, decoded. */
  params: Record<string, string>;
  definition: any;
}

const PLACEHOLDERS: Record<string, unknown> = {
  ...{ string: 'text', integer: 1, number: 1, boolean: false, null: null, array: [], object: {} },
  ...{ uri: 'https://example.com/', 'date-time': '2020-01-01T00:00:00Z', email: 'user@example.com' },
};

/** Checks requests and replies against an OpenAPI description. Each check returns a list of what is wrong. */
export class ApiDescription {
  private readonly document: any;
  private readonly ajv = addFormats(new Ajv({ strict: false, inlineRefs: false, logger: false }));
  /** A query has only text, which must be converted before it is checked. */
  private readonly queryAjv = addFormats(new Ajv({ strict: false, coerceTypes: true, logger: false }));

  /** `correct` changes the components where the description is known to differ from the real forge. */
  constructor(name: string, correct: (schemas: any) => void) {
    const text = readFileSync(join(ROOT, `test/fixtures/forges/generated/${name}.json`), 'utf8');
    // Rewrites OpenAPI 3.0's `nullable` as JSON Schema, and gives references a document to point into.
    this.document = JSON.parse(text, (key, value) => {
      if (key === '$ref') return `api${value}`;
      if (value?.nullable === undefined) return value;
      const { nullable, ...rest } = value;
      return nullable ? orNull(rest) : rest;
    });
    correct(this.document.components.schemas);
    this.ajv.addSchema({ components: this.document.components }, 'api');
  }

  find(method: string, path: string): Operation | undefined {
    for (const [template, methods] of Object.entries<any>(this.document.paths)) {
      const match = new RegExp(`^${template.replace(/\{(\w+)\}/g, '(?<$1>[^/]+)')}$`).exec(path);
      const definition = methods[method.toLowerCase()];
      if (!match || !definition) continue;
      const params = Object.entries(match.groups ?? {}).map(([name, value]) => [name, decodeURIComponent(value)]);
      return { route: `${method} ${template}`, params: Object.fromEntries(params), definition };
    }
    return undefined;
  }

  checkRequest({ definition, params }: Operation, query: URLSearchParams, body: unknown): string[] {
    const parameters: any[] = (definition.parameters ?? []).map((one: any) => this.resolve(one));
    const problems: string[] = [];
    for (const [place, values] of [
      ['path', Object.entries(params)],
      ['query', [...query]],
    ] as const) {
      for (const [name, value] of values) {
        const { schema } = parameters.find((one) => one.in === place && one.name === name) ?? {};
        if (!schema && place === 'query') problems.push(`the parameter ${name} is not described`);
        if (schema && !this.queryAjv.validate(schema, value)) problems.push(`${name}=${value} is not valid`);
      }
    }
    const schema = definition.requestBody?.content['application/json'].schema;
    if (body === undefined) return definition.requestBody?.required ? [...problems, 'there is no body'] : problems;
    return [...problems, ...(schema ? this.check(schema, body) : ['a body is not described'])];
  }

  /** Returns undefined if the description has no JSON reply with this status. */
  replySchema({ definition }: Operation, status: number): any {
    return this.resolve(definition.responses[status] ?? {}).content?.['application/json']?.schema;
  }

  /** Also reports fields that the schema does not have, so that a client and a stand-in cannot share a misspelling. */
  check(schema: any, value: unknown): string[] {
    const problems: string[] = [];
    this.complete(schema, value, (field) => problems.push(`the field ${field} is not described`));
    return this.ajv.validate(schema, value) ? problems : [...problems, this.ajv.errorsText()];
  }

  /** Returns `value` with a placeholder for each required field that it lacks. Most are of no use to Terrapulse. */
  complete(reference: any, value: any, onUnknown: (field: string) => void = () => undefined): any {
    const schema = this.resolve(reference);
    const choices: any[] | undefined = schema.anyOf ?? schema.oneOf ?? schema.allOf;
    if (value === null || (value === undefined && choices?.some(({ type }) => type === 'null'))) return null;
    if (choices)
      return this.complete(
        choices.find(({ type }) => type !== 'null'),
        value,
        onUnknown,
      );
    if (value === undefined)
      value = schema.enum?.[0] ?? PLACEHOLDERS[schema.format] ?? PLACEHOLDERS[schema.type] ?? null;
    if (Array.isArray(value)) return value.map((item) => this.complete(schema.items ?? {}, item, onUnknown));
    if (typeof value !== 'object' || value === null || !schema.properties) return value;
    const given = Object.keys(value).filter((name) => value[name] !== undefined);
    const fields = [...new Set<string>([...given, ...(schema.required ?? [])])].map((name) => {
      if (!schema.properties[name] && !schema.additionalProperties) onUnknown(name);
      return [name, this.complete(schema.properties[name] ?? {}, value[name], onUnknown)];
    });
    return Object.fromEntries(fields);
  }

  private resolve(node: any): any {
    const keys: string[] | undefined = node.$ref?.split('/').slice(1);
    return keys ? this.resolve(keys.reduce((parent, key) => parent[key], this.document)) : node;
  }
}

export const orNull = (schema: object) => ({ anyOf: [schema, { type: 'null' }] });
