import { describeProblem, namespaceName, validate } from '@terrapulse/api';
import { DEFAULT_LIMITS, type Limits } from '@terrapulse/platform';
import { s3Settings, type S3Settings } from '@terrapulse/storage';
import { DURATION_PATTERN, durationMs, quantityBytes } from '@terrapulse/text';
import { InvalidArgumentError, Option } from 'commander';
import { SYSTEM_NAMESPACE } from '../connection/connection';

export const yes = (): Option => new Option('-y, --yes', 'do not ask for confirmation');
export const systemNamespace = (): Option =>
  new Option('--system-namespace <name>', `the control plane's namespace, if not ${SYSTEM_NAMESPACE}`);

export const pullRequest = (): Option =>
  new Option('--pr <number>', "use the Stack's preview for the pull request with this number or name");

/** A repeated `--selector` narrows the selection. If the last one won, a command would act on more than was asked. */
export const selector = (what: string): Option =>
  new Option('-l, --selector <labels>', `${what} with these labels, such as env=prod`).argParser(
    (text, earlier: string | undefined) => (earlier === undefined ? text : `${earlier},${text}`),
  );

export function parseDuration(text: string): string {
  if (!DURATION_PATTERN.test(text)) throw new InvalidArgumentError('Give a duration such as 90s or 1h30m.');
  return text;
}

export function parseCount(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError('Give a whole number, of 1 or more.');
  return Number(text);
}

export function filename(what = 'a manifest, a folder of manifests or of .tf files, or - for standard input'): Option {
  return new Option('-f, --filename <path>', `${what}; repeatable`).argParser(collect);
}

export function parseNamespace(text: string): string {
  const problem = namespaceName.safeParse(text).error?.issues[0];
  if (problem) throw new InvalidArgumentError(`It ${problem.message}.`);
  return text;
}

export function parseAddress(text: string): { host: string; port: number } {
  const [, bracketed, bare, port] = /^(?:\[(.+)\]|([^:]*)):(\d+)$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535)
    throw new InvalidArgumentError('Give a host and a port, such as 127.0.0.1:9464.');
  return { host: bracketed ?? (bare || '127.0.0.1'), port: Number(port) };
}

export function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Give a port, from 0 to 65535.');
  return Number(text);
}

export function parseUrl(text: string): string {
  if (!/^https?:\/\/\S+$/.test(text)) throw new InvalidArgumentError('Give an http or https URL.');
  return text;
}

export function parseBucketUrl(text: string): S3Settings {
  const [, bucket, prefix, query] = /^s3:\/\/([^/?]*)([^?]*)\??(.*)$/.exec(text) ?? [];
  if (bucket === undefined)
    throw new InvalidArgumentError('Give s3://BUCKET[/PREFIX], and optionally ?endpoint=URL&region=REGION.');
  const { forcePathStyle: style, ...others } = Object.fromEntries(new URLSearchParams(query));
  const forcePathStyle = style === 'true' || (style === 'false' ? false : style);
  const result = validate(s3Settings, { ...others, bucket, prefix, forcePathStyle });
  if (!result.valid) throw new InvalidArgumentError(`${result.problems.map(describeProblem).join('; ')}.`);
  return result.value;
}

/** Parses a date, or a duration before now such as 30d. Returns the time as a Unix timestamp in milliseconds. */
export function parseSince(text: string): number {
  const [, count, unit = ''] = /^(\d{1,5})([dwy])$/.exec(text) ?? [];
  const days = { d: 1, w: 7, y: 366 }[unit];
  if (days !== undefined) return Date.now() - Number(count) * days * 86_400_000;
  if (DURATION_PATTERN.test(text)) return Date.now() - durationMs(text);
  const time = /^\d{4}-\d\d-\d\d(T.+)?$/.test(text) ? Date.parse(text) : NaN;
  if (Number.isNaN(time))
    throw new InvalidArgumentError('Give a duration such as 30d or 12h, or a date such as 2026-01-31.');
  return time;
}

/** Collects the values of a repeatable flag into an array. */
export function collect(value: string, earlier: string[] | undefined): string[] {
  return [...(earlier ?? []), value];
}

/**
 * Returns the `--limit <name=size>` option. The limits have the same names as the keys under `limits` in the Helm
 * chart's values.
 */
export function limit(names = Object.keys(DEFAULT_LIMITS)): Option {
  const choice = names.join(', ');
  return new Option('--limit <name=size>', `change a limit (${choice}), as in stateBytes=256Mi; repeatable`).argParser(
    (text, earlier: Partial<Limits> | undefined): Partial<Limits> => {
      const [, name = '', count = '', unit = ''] = /^(\w+)=([1-9]\d{0,11})(?:(Ki|Mi|Gi)B?)?$/.exec(text) ?? [];
      if (!names.includes(name)) throw new InvalidArgumentError(`Give one of ${choice}, "=" and a size such as 256Mi.`);
      return { ...earlier, [name]: quantityBytes(count + unit) };
    },
  );
}
