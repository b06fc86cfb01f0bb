import type { NotifierEvent } from '@terrapulse/api';
import type { Digest, Section } from './digest';

const COLOURS: Record<NotifierEvent, string> = {
  Failed: 'attention',
  AwaitingApproval: 'accent',
  Drifted: 'warning',
  Applied: 'good',
  Recovered: 'good',
};

/**
 * Returns the payload for a Teams Workflows webhook: a message with one Adaptive Card. All text goes in TextRuns,
 * because a TextBlock or a FactSet would be read as Markdown.
 */
export function teamsPayload({ title, sections, footer }: Digest): object {
  const content = {
    $schema: 'http://adaptivecards.io/schemas/adaptive-card.json',
    type: 'AdaptiveCard',
    version: '1.4',
    fallbackText: title,
    body: [...sections.map(containerOf), paragraph([textRun(footer, { size: 'small', isSubtle: true })])],
  };
  return {
    type: 'message',
    attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', contentUrl: null, content }],
  };
}

function containerOf({ type, heading, lines, links }: Section): object {
  const anchors = links.flatMap(({ label, url }) => [
    textRun(' · '),
    textRun(label, { color: 'accent', selectAction: { type: 'Action.OpenUrl', url } }),
  ]);
  const items = [
    paragraph([textRun(heading, { weight: 'bolder', color: COLOURS[type] })]),
    ...lines
      .flatMap((line) => line.split('\n'))
      .filter((line) => line.trim() !== '')
      .map((line) => paragraph([textRun(line)])),
    ...(links.length > 0 ? [paragraph(anchors.slice(1))] : []),
  ];
  return { type: 'Container', separator: true, items };
}

const paragraph = (inlines: object[]): object => ({ type: 'RichTextBlock', spacing: 'none', inlines });

/**
 * A TextRun still evaluates `{{DATE(…)}}`, so a space breaks that up. The same is done to Markdown links and `<at>`
 * mentions, because a workflow may copy the text to a place that reads them.
 */
function textRun(text: string, style: object = {}): object {
  return { type: 'TextRun', text: text.replace(/\{(?=\{)|\](?=\()|<(?=\/?at\b)/gi, '$& '), ...style };
}
