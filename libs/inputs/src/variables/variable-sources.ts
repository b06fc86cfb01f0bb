import { posix } from 'node:path';
import { keyOf, type Ref, type StackSpec, type VariableSource } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import type { JobInputs } from '@terrapulse/storage';
import { formatBytes } from '@terrapulse/text';
import type { Declarations } from '../module/declarations';
import type { ModuleFiles } from '../module/files';
import type { RootModule } from '../module/root-module';
import type { ObjectReference, ReferenceReader } from '../references/reader';
import { ENV_SUBSTITUTION } from '../settings/environment';
import { normalPath } from '../source/paths';
import { refuseWithheld } from './upstream-outputs';
import { isAutoFile, type ResolvedVariables } from './var-files';

export interface SourcesContext {
  stack: Ref;
  reader: ReferenceReader;
  rootModule: RootModule | undefined;
  files: ModuleFiles;
  env: JobInputs['env'];
  resolved: ResolvedVariables;
  declarations: Declarations;
}

interface Source extends VariableSource {
  /**
   * The variables that this source sets without giving them a usable value. There are two cases: the value is null
   * (which `nullable = false` turns into the variable's default), or it is text with an unresolved `$(NAME)`. Terraform
   * and OpenTofu still let such a value override every lower-precedence source. So neither this source nor any
   * lower-precedence source lists the variable in its `names`.
   */
  blanks?: string[];
}

export const ENV_PREFIX = 'TF_VAR_';
const DEFAULT_FILES = ['terraform.tfvars', 'terraform.tfvars.json'];

/** The limit on the total size of variable names. They are stored in a status, and etcd limits an object to 1.5 MiB. */
const MAX_NAMES_BYTES = 128 * 1024;

/**
 * Returns every source of values for the Stack's variables, from lowest to highest precedence. Throws if another
 * Stack's sensitive output cannot be passed across namespaces, and no higher-precedence source sets that variable.
 */
export async function variableSourcesOf(spec: StackSpec, context: SourcesContext): Promise<VariableSource[]> {
  const { declarations, resolved } = context;
  const declared = declarations.variables;
  const byEntry = [...(await fromEntries(spec, context)), fromVars(spec)];
  for (const withheld of resolved.withheld)
    refuseWithheld(withheld, byEntry.slice(withheld.entry).flat(), declarations);
  const all: Source[] = [
    ...(await fromEnvironment(spec, context)),
    ...(await fromFiles(autoLoadedFiles(spec, context), context)),
    ...byEntry.flat(),
  ];
  const lastBlankAt = new Map(all.flatMap(({ blanks = [] }, index) => blanks.map((name) => [name, index] as const)));
  const sources = all.map(({ origin, external, names }, index) => ({
    origin,
    ...(external && { external }),
    names: [...new Set(names)]
      .filter((name) => (declared?.has(name) ?? true) && index > (lastBlankAt.get(name) ?? -1))
      .sort(),
  }));
  if ([sources, [...(declared ?? [])]].every((list) => Buffer.byteLength(JSON.stringify(list)) <= MAX_NAMES_BYTES))
    return sources;
  throw new FailureError('LimitExceeded', {
    stage: 'inputs',
    message: `The names of the Stack's variables take more than ${formatBytes(MAX_NAMES_BYTES)}.`,
    hint: 'Pick keys with `items`, or gather related variables into one map.',
  });
}

function fromVars({ vars }: StackSpec): Source[] {
  if (!vars) return [];
  const names = Object.keys(vars);
  return [{ origin: 'spec.vars', names, blanks: names.filter((name) => vars[name] === null) }];
}

async function fromEnvironment(spec: StackSpec, { reader, env }: SourcesContext): Promise<Source[]> {
  const variablesAmong = (keys: string[]): string[] =>
    keys.filter((key) => key.startsWith(ENV_PREFIX)).map((key) => key.slice(ENV_PREFIX.length));
  const sources: VariableSource[] = [];
  const resolved = new Set<string>();
  for (const [index, source] of (spec.envFrom ?? []).entries()) {
    const keys = [...(await reader.bytes(`spec.envFrom[${index}]`, source)).keys()];
    const names = keys.map((key) => (source.prefix ?? '') + key);
    for (const name of names) resolved.add(name);
    sources.push(external(reader, source, variablesAmong(names)));
  }
  for (const { name, value = '', valueFrom } of spec.env ?? []) {
    if (valueFrom ? Object.hasOwn(env, name) : referencesIn(value).every((other) => resolved.has(other)))
      resolved.add(name);
    else resolved.delete(name);
  }
  const literal: string[] = [];
  for (const { name, valueFrom } of (spec.env ?? []).filter(({ name }) => name.startsWith(ENV_PREFIX))) {
    const reference = valueFrom && { secretRef: valueFrom.secretKeyRef, configMapRef: valueFrom.configMapKeyRef };
    if (reference) sources.push(external(reader, reference, variablesAmong(Object.hasOwn(env, name) ? [name] : [])));
    else literal.push(name);
  }
  const blanks = variablesAmong(literal.filter((name) => !resolved.has(name)));
  return literal.length > 0 ? [...sources, { origin: 'spec.env', names: variablesAmong(literal), blanks }] : sources;
}

/** Returns the names that a value of `spec.env` refers to with `$(NAME)`. `$$` is an escaped `$`. */
function referencesIn(value: string): string[] {
  return [...value.matchAll(ENV_SUBSTITUTION)].flatMap(([, name]) => name ?? []);
}

function autoLoadedFiles(spec: StackSpec, { rootModule, files }: SourcesContext): string[] {
  const folder = rootModule?.folder ?? normalPath(spec.path ?? '.');
  const present = new Set([...(rootModule?.files ?? []), ...files.namedIn(folder)]);
  const defaults = DEFAULT_FILES.map((name) => posix.join(folder, name)).filter((path) => present.has(path));
  return [...defaults, ...[...present].filter(isAutoFile).sort()];
}

/** Returns the sources that each entry of `varsFrom` contributes, in the order of the entries. */
async function fromEntries(spec: StackSpec, context: SourcesContext): Promise<Source[][]> {
  const { stack, reader, resolved } = context;
  const byEntry: Source[][] = [];
  for (const [index, source] of (spec.varsFrom ?? []).entries()) {
    const sources: VariableSource[] = [];
    const names = resolved.names.get(index) ?? [];
    if (source.stackRef) {
      const origin = `Stack ${keyOf({ namespace: stack.namespace, ...source.stackRef })}`;
      sources.push({ origin, external: true, names });
    } else if (source.values) sources.push({ origin: 'spec.varsFrom values', names });
    else if (source.file === undefined) sources.push(external(reader, source, names));
    const paths = resolved.varFiles.flatMap(({ entry, path }) => (entry === index ? (path ?? []) : []));
    const blanks = resolved.nulls.get(index);
    byEntry.push([...sources.map((given) => ({ ...given, blanks })), ...(await fromFiles(paths, context))]);
  }
  return byEntry;
}

/**
 * Returns a `VariableSource` for each variable file, which lists the variables that the file sets. If a file cannot be
 * read or parsed, its list is empty, so the file is treated as setting no variables.
 */
async function fromFiles(paths: string[], { files, reader }: SourcesContext): Promise<VariableSource[]> {
  const found = await files.find('keys', paths);
  return paths.map((path, index) => {
    const [inFile, reference] = [found[index], files.referenceOf(path)];
    const names = inFile && 'found' in inFile ? inFile.found : [];
    return reference ? external(reader, reference, names) : { origin: `file ${path}`, names };
  });
}

function external(reader: ReferenceReader, reference: ObjectReference, names: string[]): VariableSource {
  return { origin: reader.originOf(reference), external: true, names };
}
