import type { NotifierEvent } from '@terrapulse/api';
import type { Digest, Section } from './digest';

/** Block Kit's limit on the text of a section. */
const MAX_TEXT = 3000;

const EMOJI: Record<NotifierEvent, string> = {
  Failed: ':x:',
  AwaitingApproval: ':hourglass:',
  Drifted: ':warning:',
  Applied: ':white_check_mark:',
  Recovered: ':large_green_circle:',
};

/**
 * Returns the payload for a Slack incoming webhook, in Block Kit. Users' text goes only in `plain_text` objects, in
 * which Slack reads no formatting, link or mention. `mrkdwn` is used only for our own words and the names of objects.
 */
export function slackPayload({ title, sections, footer }: Digest): object {
  return {
    text: escaped(title),
    unfurl_links: false,
    unfurl_media: false,
    blocks: [...sections.flatMap(blocksOf), { type: 'context', elements: [plain(escaped(footer))] }],
  };
}

function blocksOf({ type, heading, lines, links }: Section): object[] {
  const body = packed(lines.flatMap((line) => line.split('\n')).map(escaped), '\n');
  const anchors = packed(
    links.map(({ label, url }) => `<${escaped(url)}|${escaped(label)}>`),
    ' · ',
  );
  const texts = [markdown(`${EMOJI[type]} *${escaped(heading)}*`), ...body.map(plain), ...anchors.map(markdown)];
  return texts.map((text) => ({ type: 'section', text }));
}

const plain = (text: string): object => ({ type: 'plain_text', text, emoji: false });
/** Without `verbatim`, Slack would make a link of a name such as `example.com`. */
const markdown = (text: string): object => ({ type: 'mrkdwn', text, verbatim: true });

function escaped(text: string): string {
  const whole = text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  return whole.length <= MAX_TEXT ? whole : `${whole.slice(0, MAX_TEXT - 1).replace(/(&\w*|\p{Cs})$/u, '')}…`;
}

/** Joins the pieces into as few texts as Block Kit's limit allows. Slack refuses an empty text. */
function packed(pieces: string[], separator: string): string[] {
  const texts: string[] = [];
  for (const piece of pieces.filter((one) => one.trim() !== '')) {
    const joined = texts.length > 0 ? `${texts.at(-1) ?? ''}${separator}${piece}` : undefined;
    if (joined !== undefined && joined.length <= MAX_TEXT) texts[texts.length - 1] = joined;
    else texts.push(piece);
  }
  return texts;
}
