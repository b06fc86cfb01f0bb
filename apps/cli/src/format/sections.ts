import { paint, sanitize } from '../io/terminal';

/** One labelled block of the output of `why` or `previews`. Undefined lines are left out, and so is an empty block. */
export type Section = [label: string, lines: (string | undefined)[]];

const LABEL_WIDTH = 10;

export function layOut([label, lines]: Section): string[] {
  return lines
    .flatMap((line) => (line ? sanitize(line).split('\n') : []))
    .map((line, index) => paint('dim', (index === 0 ? label : '').padEnd(LABEL_WIDTH)) + line);
}
