/**
 * What to find in a file: the `variables` or `outputs` that it declares, the `keys` that it assigns, the `values` in it,
 * or only those values whose names say that they are `credentials`.
 */
export type Query = 'variables' | 'outputs' | 'keys' | 'values' | 'credentials';

export interface ParseRequest {
  query: Query;
  syntax: 'native' | 'json';
  text: string;
}

/** A problem never means that the file holds nothing. */
export type Parsed = { found: string[] } | { problem: string };

/** The worker says `ready` once, and then answers each request. After `crashed` it must not be used again. */
export type WorkerMessage = 'ready' | 'crashed' | Parsed;
