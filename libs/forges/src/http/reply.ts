import type { IncomingHttpHeaders } from 'node:http';
import { isRecord } from '@terrapulse/text';

export interface ForgeRequest {
  method: string;
  url: URL;
  headers?: Record<string, string>;
  /** JSON text. */
  body?: string;
}

export interface Reply {
  status: number;
  statusLine: string;
  headers: IncomingHttpHeaders;
  /** Undefined if the body is not JSON. */
  json: unknown;
}

/** Returns the explanation in an error reply, or '' if there is none. */
export function explanationIn({ json }: Reply): string {
  if (!isRecord(json)) return '';
  const said = json['message'] ?? json['error_description'] ?? json['error'] ?? '';
  return typeof said === 'string' ? said : JSON.stringify(said);
}

/**
 * Returns the URL of the page after `url`, or undefined if the reply is the last page. Only the query is taken from the
 * `Link` header. The header has the forge's public address, which may not be the one that the token is meant for.
 */
export function nextPage(url: URL, { headers }: Reply): URL | undefined {
  const link = /<([^<>]*)>;\s*rel="next"/.exec(String(headers['link'] ?? ''))?.[1];
  return link === undefined ? undefined : new URL(`?${/\?(.*)/.exec(link)?.[1] ?? ''}`, url);
}
