import { hclValue, withoutCredentials } from '@terrapulse/text';

/**
 * One pattern for each URL encoder of Go and JavaScript. Each pattern matches the characters that its encoder escapes.
 * No encoder escapes letters, digits or `-_.~`. Each string below lists the other punctuation that one encoder leaves
 * unescaped.
 */
const ESCAPED_IN_URLS = ['', '$&+=:@', '$&+,;=', '$&+,/:;=@', "!'()*"].map(
  (kept) => new RegExp(`[^\\w.~${kept}-]+`, 'g'),
);
/**
 * How many levels of quoting and escaping a secret can have and still be masked. For example, a secret has three levels
 * if it is in a JSON document that is a string in another JSON document, which a plan prints as a string.
 */
const MAX_QUOTINGS = 3;
/**
 * The base64 form of a secret is masked only if the secret has at least this many bytes. A shorter encoding could occur
 * in a log by chance.
 */
const MIN_ENCODED_BYTES = 8;
/**
 * A secret that is longer than this is masked in only a few encodings, because each encoding is another copy in memory.
 * The secret's individual lines are still masked in every encoding.
 */
const MAX_ENCODED_LENGTH = 512 * 1024;

/**
 * Returns the forms in which an engine, a provider or Terrapulse may print a secret: plain, quoted, URL-encoded and
 * base64.
 */
export function encodingsOf(secret: string): string[] {
  if (/^[\w.~-]*$/.test(secret)) return [secret, ...inBase64(secret)];
  if (secret.length > MAX_ENCODED_LENGTH) return [...new Set([secret, quoted(secret), ...inBase64(secret)])];
  const quotings = [quoted, quotedByGo, quotedInCliConfig, (text: string): string => hclValue(text).slice(1, -1)];
  let written = [secret];
  for (let depth = 0; depth < MAX_QUOTINGS; depth++)
    written = [...new Set([...written, ...quotings.flatMap((quote) => written.map(quote))])];
  written.push(...inUrls(secret), ...inBase64(secret), withoutCredentials(secret));
  // A failure's message is collapsed onto one line, so each form is also masked with its whitespace collapsed.
  return [...new Set(written)].flatMap((text) => [text, text.replace(/\s+/g, ' ')]);
}

function quoted(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** Quotes text as Go's JSON encoder does. The engines' `jsonencode` function uses that encoder. */
function quotedByGo(text: string): string {
  return quoted(text).replace(/[<>&\u2028\u2029]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function quotedInCliConfig(text: string): string {
  return quoted(text).replaceAll('${', '\\u0024{');
}

function inUrls(text: string): string[] {
  const escaped = (run: string): string => Buffer.from(run).toString('hex').toUpperCase().replace(/../g, '%$&');
  const forms = ESCAPED_IN_URLS.map((pattern) => text.replace(pattern, escaped));
  return forms.flatMap((form) => [form, form.replaceAll('%20', '+')]);
}

/**
 * Returns the three forms that `text` can take inside a longer base64 string. Base64 encodes bytes in groups of three,
 * so the form depends on where in a group `text` starts. Characters at either end are left off if they also depend on
 * neighbouring bytes.
 */
function inBase64(text: string): string[] {
  const bytes = Buffer.from(text);
  if (bytes.length < MIN_ENCODED_BYTES) return [];
  return [0, 1, 2].map((before) =>
    Buffer.concat([Buffer.alloc(before), bytes])
      .toString('base64')
      .slice(Math.ceil((before * 4) / 3), Math.floor(((before + bytes.length) * 4) / 3)),
  );
}
