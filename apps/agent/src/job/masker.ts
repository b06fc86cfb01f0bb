import { hclValue, MIN_MASKED_LENGTH, stringsIn, withoutCredentials } from '@terrapulse/api/reasons';

/** Hides secret values in text, also as an engine prints them: quoted, line by line, or as the members of JSON. */
export function maskerFor(secrets: string[]): (text: string) => string {
  const parts = secrets
    .flatMap((secret) => [...secret.split('\n'), ...stringsInJson(secret)])
    .map((part) => part.trim());
  const plain = [...secrets, ...parts].filter(({ length }) => length >= MIN_MASKED_LENGTH);
  const forms = new Set(
    plain.flatMap((secret) => [secret, hclValue(secret).slice(1, -1), JSON.stringify(secret).slice(1, -1)]),
  );
  const longestFirst = [...forms].sort((a, b) => b.length - a.length);
  return (text) => withoutCredentials(longestFirst.reduce((masked, secret) => masked.replaceAll(secret, '***'), text));
}

function stringsInJson(text: string): string[] {
  try {
    return stringsIn(JSON.parse(text)).flatMap((member) => member.split('\n'));
  } catch {
    // Most secrets are not JSON.
    return [];
  }
}
