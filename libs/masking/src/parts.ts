import { unescape } from 'node:querystring';
import { credentialsInUrls, isRegion, stringsIn } from '@terrapulse/text';
import { entriesInYaml, type Entry } from './yaml-entries';

/** Matches the end of the name of a variable or setting whose value is a credential. */
const CREDENTIAL = '(?:password|passwd|passphrase|secret|token|(?:access|account|api|private|secret)_?key)';
const CREDENTIAL_NAME = new RegExp(`${CREDENTIAL}$|^TF_TOKEN_`, 'i');
/**
 * Matches a double-quoted string. An escaped quote cannot start a match. Otherwise an unterminated string would be
 * scanned again from each escaped quote in it, which is slow.
 */
const QUOTED = /(?<!\\)"((?:[^"\\\n]|\\.)*)"/g;
/** Matches a credential and its value as written in HCL, JSON, YAML, an INI file or a connection string. */
const CREDENTIAL_SETTING = new RegExp(
  `${CREDENTIAL}"?[ \\t]*[=:][ \\t]*(?:${QUOTED.source}|'([^'\\n]*)'|([^\\s;]+))`,
  'gi',
);

/** Matches a `name = value` line of a variables file, an INI file or an env file. */
const ASSIGNMENT = /^[ \t]*(?:export )?([\w.-]{1,128})[ \t]*=[ \t]*([^\s=].*)$/gm;
/** Matches a number that is a whole value in a variables file, an INI file, an env file or JSON. */
const NUMBER = /(?<=[=[,:]\s{0,64})-?\d[\d.]*(?=\s{0,64}(?:[,\]}#/]|$))/gm;
/**
 * Matches the name of a setting that may contain a credential. This pattern is broader than `CREDENTIAL`, because
 * missing a credential here could reveal it, while a false match costs little.
 */
const MAY_BE_CREDENTIAL = /pass|pw|secret|token|key|pin|cred|auth/i;
/**
 * Matches an ordinary name such as "production" or "cert-manager". Such a name often occurs inside other names, such as
 * "production-db", which should stay readable.
 */
const NAME = /^[a-z]+(?:[-_.][a-z]+)*$/;
/** Matches a CIDR range, with the dash, quotes and comma that may surround it in a list. */
const CIDR = /^(?:- )?"?(?:\d{1,3}(?:\.\d{1,3}){3}|[\da-f]{0,4}(?::[\da-f]{0,4}){2,7})\/\d{1,3}"?,?$/;
const MAX_NAME_LENGTH = 63;
const EVERY_ADDRESS = ['0.0.0.0/0', '::/0'];

export interface Parts {
  /** The secret itself, and each value within it. */
  values: string[];
  lines: string[];
  /** The parts that look like ordinary names, and so are masked only as whole words. */
  names: Set<string>;
}

/**
 * Splits a secret into the parts that could be printed on their own, such as the lines and values of a file. The
 * secret's format is unknown, so it is parsed as every supported format. Masking one part too many costs little.
 */
export function partsOf(secret: string): Parts {
  const entries = [...entriesInYaml(secret), ...assignmentsIn(secret)];
  const places = new Set(entries.filter(([key, value]) => isRegion(value, key)).map(([, value]) => value));
  // Numbers are also masked as an engine prints them: 0x1F4 as 500, and 12.50 as 12.5.
  const decimals = entries.flatMap(([, value]) =>
    /^[-+\d.]/.test(value) && Number(value) ? String(Number(value)) : [],
  );
  const strings = stringsInJson(secret) ?? [...secret.matchAll(QUOTED)].map(([, literal = '']) => unquoted(literal));
  const numbers = /[={[]/.test(secret) ? (secret.replace(QUOTED, '""').match(NUMBER) ?? []) : [];
  const texts = [...new Set([secret, ...strings, ...numbers, ...decimals, ...entries.map(([, value]) => value)])];
  const credentials = texts.flatMap(credentialsIn);
  const guarded = new Set([
    secret.trim(),
    ...credentials,
    ...entries.filter(([key]) => MAY_BE_CREDENTIAL.test(key)).map(([, value]) => value),
  ]);
  const isSetting = (part: string): boolean =>
    places.has(part) || isRegion(part) || EVERY_ADDRESS.includes(part) || (CIDR.test(part) && part !== secret.trim());
  const secretOnes = (parts: string[]): string[] => parts.map((part) => part.trim()).filter((part) => !isSetting(part));
  const values = secretOnes([...texts, ...credentials]);
  return {
    values,
    lines: secretOnes(texts.flatMap((text) => text.split(/[\r\n]+/))).filter((line) => !setsPlace(line)),
    names: new Set(
      values.filter((value) => !guarded.has(value) && value.length <= MAX_NAME_LENGTH && NAME.test(value)),
    ),
  };
}

export function isCredentialName(name: string): boolean {
  return CREDENTIAL_NAME.test(name);
}

function setsPlace(line: string): boolean {
  return assignmentsIn(line).some(([key, value]) => isRegion(value, key));
}

function assignmentsIn(text: string): Entry[] {
  return [...text.matchAll(ASSIGNMENT)].map(([, key = '', rest = '']) => [
    key,
    rest.trim().replace(/^(["'])(.*)\1$/, '$2'),
  ]);
}

export function credentialsIn(text: string): string[] {
  const settings = [...text.matchAll(CREDENTIAL_SETTING)].map(([, double, single, bare = '']) =>
    double === undefined ? (single ?? bare) : unquoted(double),
  );
  return [...settings, ...passwordsInUrls(text)];
}

/** Returns the passwords in the URLs in `text`, both as written and percent-decoded. */
export function passwordsInUrls(text: string): string[] {
  return credentialsInUrls(text).flatMap((written) => [written, unescape(written)]);
}

function unquoted(literal: string): string {
  return (stringsInJson(`"${literal}"`)?.[0] ?? literal).replace(/([$%])\1\{/g, '$1{');
}

function stringsInJson(text: string): string[] | undefined {
  try {
    return stringsIn(JSON.parse(text));
  } catch {
    // Most secrets are not JSON.
    return undefined;
  }
}
