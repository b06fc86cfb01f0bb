import { FAILURES, kindDefinitions, PROGRESS, type CrdSchema, type ReasonEntry } from '@terrapulse/api';

const NOTICE = '<!-- Generated from libs/api by `npm run generate`. -->';

export function apiReference(): string {
  const sections = kindDefinitions().flatMap(({ type, description, spec, status }) => [
    `## ${type.kind}\n\n${description}`,
    ...Object.entries({ spec, status }).map(([root, schema]) => {
      return ['| Field | Type | Default | Meaning |', '|---|---|---|---|', ...rows(schema, root)].join('\n');
    }),
  ]);
  return `${[NOTICE, '# API: terrapulse.dev/v1alpha1', 'Durations are written as `90s`, `5m` or `1h30m`.', ...sections].join('\n\n')}\n`;
}

export function failuresReference(): string {
  const intro = [
    'When a Stack is not Ready, the reason of its `Ready` condition is one of these. A failure also fills',
    '`status.failure` with its stage, a message, the evidence and a hint. Unless it says otherwise below, it is tried',
    'again by itself, after 5 s and then twice as long each time, up to 10 min.',
  ].join('\n');
  const progress = ['| Reason | Meaning |', '|---|---|', ...Object.entries(PROGRESS).map(([name, meaning]) => `| \`${name}\` | ${meaning} |`)];
  const failures = Object.entries<ReasonEntry>(FAILURES).map(([name, { stage, meaning, fix, terminal }]) => {
    return `### ${name}\n\nStage: ${stage}. ${meaning}${terminal ? ' The Stack is `Stalled` until something changes.' : ''}\n\nFix: ${fix}`;
  });
  return `${[NOTICE, '# Reasons', intro, '## While all is well', progress.join('\n'), '## Failures', ...failures].join('\n\n')}\n`;
}

/** A field with no description is one whose name says it all, or that only groups others. */
function rows(schema: CrdSchema, path: string): string[] {
  return Object.entries(schema.properties ?? schema.items?.properties ?? {}).flatMap(([name, field]) => {
    const fieldPath = `${path}${schema.items ? '[]' : ''}.${name}`;
    const type = field.enum && field.enum.length <= 10 ? field.enum.join(', ') : (field.type ?? '');
    const fallback = typeof field.default === 'string' ? `\`${field.default}\`` : '';
    const row = `| \`${fieldPath}\` | ${type} | ${fallback} | ${field.description ?? ''} |`;
    const isGroup = field.properties !== undefined && field.description === undefined;
    return [...(isGroup ? [] : [row]), ...(/^(conditions|first|last|changes)$/.test(name) ? [] : rows(field, fieldPath))];
  });
}
