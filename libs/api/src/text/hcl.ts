/** HCL has no \b or \f, and reads `${` and `%{` as the start of a template. Otherwise JSON is HCL. */
export function hclValue(value: unknown): string {
  return JSON.stringify(value).replace(/\\.|[$%]\{/g, (found) => {
    if (found.endsWith('{') && !found.startsWith('\\')) return found.charAt(0) + found;
    return found === '\\b' ? '\\u0008' : found === '\\f' ? '\\u000c' : found;
  });
}

export const MODULE_FILE = /\.(tf|tofu)(\.json)?$/;

/** The variables that one file of a module declares, by a scan of its text. It may name one that is commented out. */
export function variablesDeclaredIn(file: string, text: string): string[] {
  if (!file.endsWith('.json')) {
    return [...text.matchAll(/\bvariable\b(?:\s|\/\*[^\n]{0,200}?\*\/)*"?([^\s"{=]+)/g)].map(([, name = '']) => name);
  }
  try {
    const { variable = {} } = JSON.parse(text) as { variable?: object | object[] };
    return [variable].flat().flatMap((block: object) => Object.keys(block));
  } catch {
    // The engine says what is wrong with it.
    return [];
  }
}
