import { valueAt } from '@terrapulse/text';
import { validate, type Problem } from '../schema/validate';
import { stackSpec } from '../stack/spec/spec';
import type { StackSetSpec } from './spec';
import { fillTemplate, mergeTemplates, templateValuesOf } from './template';

const SAMPLE = templateValuesOf(Array.from({ length: 16 }, () => 'a').join('/'), 'a');
const SET_BY_THE_SET = ['source', 'path'];

/**
 * Returns the mistakes in a set's template and overrides that do not depend on the folder, such as a misspelt field. A
 * CRD cannot find them, because a template is only part of a Stack.
 */
export function checkTemplate({ source, template = {}, overrides = [] }: StackSetSpec): Problem[] {
  const parts = [
    { at: ['template'], part: template },
    ...overrides.map(({ metadata, spec }, index) => ({ at: ['overrides', index], part: { metadata, spec } })),
  ];
  return parts.flatMap(({ at, part }) => {
    const problems: Problem[] = [];
    fillTemplate(part, SAMPLE, problems);
    for (const field of SET_BY_THE_SET.filter((name) => part.spec?.[name] !== undefined))
      problems.push({ path: ['spec', field], message: 'is chosen by the StackSet, so leave it out' });
    const whole = { spec: mergeTemplates(template.spec, part.spec) };
    const result = validate(stackSpec, { ...fillTemplate(whole, SAMPLE, []).spec, source });
    // Report only what this part has written itself. A missing field may come from an override, and the value of a
    // placeholder from the folder.
    const isWrittenHere = ({ path }: Problem): boolean => {
      const written = valueAt(part.spec, path.map(String));
      return written !== undefined && !JSON.stringify(written).includes('${{');
    };
    const isRuleAcrossFields = ({ path }: Problem): boolean => overrides.length > 0 && path.join() === 'previews';
    for (const problem of result.valid ? [] : result.problems)
      if (isWrittenHere(problem) && !isRuleAcrossFields(problem))
        problems.push({ ...problem, path: ['spec', ...problem.path] });
    return problems.map(({ path, message }) => ({ path: ['spec', ...at, ...path], message }));
  });
}
