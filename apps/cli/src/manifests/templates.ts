import { visit, type Document } from 'yaml';

export const RENDER_FIRST =
  'this is a template, with {{ … }} outside quotes; render it first, as with `helm template CHART`, and pipe that to `-f -`';

/**
 * The offset of the first `{{ … }}` that is not inside a string, if the text has one.
 * YAML reads some of those as a map within a map, and fails at the others.
 */
export function findTemplateAction(documents: Document.Parsed[], text: string): number | undefined {
  const offsets: number[] = [];
  for (const document of documents) {
    visit(document, {
      Map: (_key, { flow, range }) => {
        if (flow && range && text.startsWith('{{', range[0])) offsets.push(range[0]);
      },
    });
    const errors = document.errors.map(({ pos: [offset] }) => offset);
    offsets.push(...errors.filter((offset) => text.startsWith('{{', offset)));
  }
  return offsets.sort((a, b) => a - b)[0];
}
