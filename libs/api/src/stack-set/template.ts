// Fills in a StackSet's template for one folder.
import { isRecord, parseTemplate, valueAt } from '@terrapulse/text';
import type { Problem } from '../schema/validate';

export interface TemplateValues {
  folder: { path: string; name: string; slug: string; parts: string[] };
  variant: string;
}

/** These fields of a Stack have templates of their own, which are filled in during a Run. */
const FIELDS_WITH_TEMPLATES = ['healthChecks', 'planWebhooks', 'varsFrom'];
const KNOWN = '.folder.path, .folder.name, .folder.slug, index .folder.parts N and .variant';

/** Turns text into lower-case letters without accents and digits, with one "-" for each run of other characters. */
export function slugOf(text: string): string {
  return text
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^-|-$/g, '');
}

export function templateValuesOf(path: string, variant = ''): TemplateValues {
  const parts = path === '.' ? [] : path.split('/');
  return { folder: { path, name: parts.at(-1) ?? '', slug: slugOf(path), parts }, variant };
}

/** Fills in every string in `template`. Each placeholder that has no value adds an entry to `problems`. */
export function fillTemplate<T>(template: T, values: TemplateValues, problems: Problem[], at: string[] = []): T {
  if (typeof template === 'string') return fillText(template, values, problems, at) as T;
  if (typeof template !== 'object' || template === null) return template;
  const filled = Object.entries(template).map(([key, item]): [string, unknown] => [
    key,
    fillTemplate<unknown>(item, values, problems, [...at, key]),
  ]);
  return (Array.isArray(template) ? filled.map(([, item]) => item) : Object.fromEntries(filled)) as T;
}

function fillText(text: string, values: TemplateValues, problems: Problem[], at: string[]): string {
  const isOurs = (root: unknown): boolean => root === 'folder' || root === 'variant';
  const mayBeForeign = at[0] === 'spec' && FIELDS_WITH_TEMPLATES.includes(at[1] ?? '');
  const parts = parseTemplate(text);
  // An action that is not a look-up, such as `${{ github.ref }}` in a variable, is the user's own text.
  const isPlaceholder = (part: (typeof parts)[number]): boolean =>
    typeof part !== 'string' &&
    (part.path ? isOurs(part.path[0]) || !mayBeForeign : /\.(folder|variant)\b/.test(part.source));
  if (!parts.some(isPlaceholder)) return text;
  const fill = (part: (typeof parts)[number]): string => {
    if (typeof part === 'string') return part;
    if (!isPlaceholder(part)) return part.source;
    const value = part.path && valueAt(values, part.path);
    if (typeof value === 'string') return value;
    problems.push({ path: at, message: `${part.source} has no value; the placeholders are ${KNOWN}` });
    return '';
  };
  return parts.map(fill).join('');
}

/** Merges maps key by key. Any other value in `over` replaces the one in `base`. */
export function mergeTemplates<T>(base: T, over: T): T {
  if (!isRecord(base) || !isRecord(over)) return over ?? base;
  const keys = new Set([...Object.keys(base), ...Object.keys(over)]);
  return Object.fromEntries([...keys].map((key) => [key, mergeTemplates(base[key], over[key])])) as T;
}
