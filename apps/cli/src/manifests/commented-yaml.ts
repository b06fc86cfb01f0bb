import { stringify } from 'yaml';
import { sanitize } from '../io/terminal';

/** Returns an object as a YAML document, with a line of comment above it for each remark. */
export function commentedYaml(remarks: string[], object: object): string {
  const comments = remarks.map((remark) => `# ${sanitize(remark).replace(/[\s\u0085]+/g, ' ')}.\n`).join('');
  // Quote the strings that kubectl, which reads YAML 1.1, would otherwise take for booleans or numbers.
  return comments + stringify(object, { lineWidth: 0, compat: 'yaml-1.1', aliasDuplicateObjects: false });
}
