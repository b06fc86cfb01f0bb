/**
 * What to extract from a file: the `variables` or `outputs` that it declares, the `keys` that it assigns, all of its
 * `values`, only the values whose names mark them as `credentials`, or its references to other files. The other queries find version constraints, and
 * are named after the setting that they read.
 */
export type Query =
  | 'variables'
  | 'outputs'
  | 'keys'
  | 'values'
  | 'credentials'
  | ReferenceQuery
  | 'required_version'
  | 'compatible_with'
  | 'terraform_version_constraint'
  | 'terragrunt_version_constraint';

export type ReferenceQuery = 'module_references' | 'unit_references';

export interface ParseRequest {
  query: Query;
  syntax: 'native' | 'json';
  text: string;
}

/** The result of a query, or why the file could not be parsed. Callers must not treat a problem as an empty file. */
export type Parsed = { found: string[] } | { problem: string };

/**
 * The worker sends `ready` once, then one message for each request. A worker that sent `crashed` must not be reused.
 */
export type WorkerMessage = 'ready' | 'crashed' | Parsed;
