import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { sha256 } from '@terrapulse/api';
import { KeyedSemaphore } from '@terrapulse/controller';
import { FailureError } from '@terrapulse/failures';
import { z } from 'zod';
import { isRego, type RegoFiles } from './files';
import { RegoError, rulesIn, type RegoModule, type Rule } from './modules';
import type { Opa, OpaCall, OpaResult } from './opa';
import { describeOpaError, messagesIn, opaError, queryFor, refTo, type RuleMessage } from './query';
import { dataPathsIn, requirePlanAsInput, undefinedData } from './references';

export interface RegoSource {
  files: RegoFiles;
  packages: string[] | undefined;
}

/** Whose turn a call of OPA uses, and when to give up. */
export interface Turn {
  namespace: string;
  signal: AbortSignal;
}

interface Compiled {
  /** The flags that select the version of Rego in which the files are written. */
  syntax: string[];
  rules: Rule[];
}

type CallInFolder = (call: Pick<OpaCall, 'args' | 'stdin'>) => Promise<OpaResult>;

const AT_ONCE = 2;
const MAX_COMPILED = 1000;
const SYNTAXES = [[], ['--v0-compatible']];
const EVAL = ['eval', '--format=json', '--capabilities=../capabilities.json', '--data=.'];
/** The built-in functions that reach the network, the environment or, through a schema's `$ref`, this machine's files. */
const FORBIDDEN = /^(http\.|net\.lookup|opa\.runtime|json\.(match|verify)_schema)/;

const capabilities = z.looseObject({ builtins: z.array(z.looseObject({ name: z.string() })) });
const problems = z.object({ errors: z.array(opaError) });

/**
 * Compiles and evaluates Rego with the real OPA. Every method throws `PolicyFailed` unless OPA gave a clear answer.
 * A namespace has one OPA at a time, so its slow rules leave room for the other namespaces.
 */
export class Rego {
  private readonly opa: Opa;
  private readonly inNamespace = new KeyedSemaphore();
  private readonly overall = new KeyedSemaphore(AT_ONCE);
  private readonly compiled = new Map<string, Compiled | RegoError>();
  private capabilities: string | undefined;

  constructor(opa: Opa) {
    this.opa = opa;
  }

  /** Returns the rules that judge plans, once it is known that the files compile and can match a plan. */
  async rulesOf(source: RegoSource, turn: Turn): Promise<Rule[]> {
    const known = this.known(source);
    return (known ?? (await this.inFolder(source, {}, turn, (call) => this.compile(source, call)))).rules;
  }

  /** Evaluates the rules with the plan as `input`, and `context` as `data.terrapulse`. The messages may have secrets. */
  evaluate(
    source: RegoSource,
    { plan, context }: { plan: () => AsyncIterable<Buffer>; context: object },
    turn: Turn,
  ): Promise<RuleMessage[]> {
    return this.inFolder(source, context, turn, async (call) => {
      const { syntax, rules } = await this.compile(source, call);
      const result = await call({
        args: [...EVAL, ...syntax, '--show-builtin-errors', '--stdin-input', queryFor(rules)],
        stdin: plan,
      });
      if (result.succeeded) return messagesIn(result.stdout, rules);
      throw refusal('It could not be evaluated', problemsIn(result));
    });
  }

  /** Returns what an earlier `compile` of the same files returned, or throws what it threw. */
  private known(source: RegoSource): Compiled | undefined {
    const known = this.compiled.get(hashOfRego(source));
    if (known instanceof RegoError) throw known;
    return known;
  }

  private async compile(source: RegoSource, call: CallInFolder): Promise<Compiled> {
    const remember = <T extends Compiled | RegoError>(result: T): T => {
      if (this.compiled.size >= MAX_COMPILED) this.compiled.clear();
      this.compiled.set(hashOfRego(source), result);
      return result;
    };
    return (
      this.known(source) ??
      compile(source, call).then(remember, (error: unknown) => {
        throw error instanceof RegoError ? remember(error) : error;
      })
    );
  }

  /** Waits for the namespace's turn, and lets `work` call OPA in a temporary folder with the files. */
  private inFolder<T>(
    { files }: RegoSource,
    context: object,
    { namespace, signal }: Turn,
    work: (call: CallInFolder) => Promise<T>,
  ): Promise<T> {
    const inTurn = async (): Promise<T> => {
      const root = await mkdtemp(join(tmpdir(), 'terrapulse-policy-'));
      const cwd = join(root, 'files');
      const data = { terrapulse: context, conftest: { file: { name: 'plan.json', dir: '.' } } };
      try {
        await writeFile(join(root, 'capabilities.json'), await this.allowedCapabilities(signal));
        for (const [name, text] of [...files, ['terrapulse context.json', JSON.stringify(data)] as const]) {
          await mkdir(dirname(join(cwd, name)), { recursive: true });
          await writeFile(join(cwd, name), text);
        }
        return await work((call) => this.opa.run({ ...call, cwd, signal }));
      } finally {
        await rm(root, { recursive: true, force: true });
      }
    };
    return this.inNamespace.run(namespace, signal, () => this.overall.run('', signal, inTurn));
  }

  private async allowedCapabilities(signal: AbortSignal): Promise<string> {
    if (this.capabilities !== undefined) return this.capabilities;
    const result = await this.opa.run({ args: ['capabilities', '--current', '--v0-compatible'], signal });
    if (!result.succeeded)
      throw new FailureError('PolicyFailed', {
        message: 'The program opa is not OPA 1.0 or later.',
        evidence: result.stderr.split('\n', 1),
      });
    const all = capabilities.parse(JSON.parse(result.stdout));
    const builtins = all.builtins.filter(({ name }) => !FORBIDDEN.test(name));
    return (this.capabilities = JSON.stringify({ ...all, builtins, allow_net: [] }));
  }
}

export function hashOfRego({ files, packages }: RegoSource): string {
  return sha256(JSON.stringify([[...files], packages]));
}

async function compile({ files, packages }: RegoSource, call: CallInFolder): Promise<Compiled> {
  const syntax = await syntaxOf(call);
  const modules: RegoModule[] = [];
  for (const name of [...files.keys()].filter(isRego)) {
    const parsed = await call({ args: ['parse', '--format=json', ...syntax, `./${name}`] });
    if (!parsed.succeeded) throw refusal('It does not compile', problemsIn(parsed));
    modules.push(JSON.parse(parsed.stdout) as RegoModule);
  }
  const rules = rulesIn(modules, packages);
  requirePlanAsInput(modules);
  await requireData(dataPathsIn(modules), syntax, call);
  return { syntax, rules };
}

async function requireData(paths: string[][], syntax: string[], call: CallInFolder): Promise<void> {
  const missing: string[][] = [];
  for (const path of paths) {
    const { succeeded } = await call({ args: [...EVAL, ...syntax, '--fail', `_ = ${refTo(path)}`] });
    if (!succeeded) missing.push(path);
  }
  if (missing.length > 0) throw undefinedData(missing);
}

/**
 * Returns the flags under which the files compile. Many conftest policies still have the syntax from before OPA 1.0. If
 * neither syntax fits, the one with fewer errors is the one that the author meant.
 */
async function syntaxOf(call: CallInFolder): Promise<string[]> {
  let fewest: string[] | undefined;
  for (const syntax of SYNTAXES) {
    const result = await call({ args: [...EVAL, ...syntax, 'true'] });
    if (result.succeeded) return syntax;
    const found = problemsIn(result);
    if (found.length < (fewest?.length ?? Infinity)) fewest = found;
  }
  throw refusal('It does not compile', fewest ?? []);
}

function problemsIn({ stdout, stderr }: OpaResult): string[] {
  // Only the first line of stderr is OPA's own. The rest may be what the rules printed.
  if (!stdout.startsWith('{'))
    throw new FailureError('PolicyFailed', { message: `OPA failed: ${stderr.split('\n', 1).join()}` });
  return problems.parse(JSON.parse(stdout)).errors.map(({ message, location }) => {
    const name = /^undefined function (\S+)$/.exec(message)?.[1] ?? '';
    const text = FORBIDDEN.test(name) ? `${name} is not available, because rules may only read the plan` : message;
    return describeOpaError({ message: text, location });
  });
}

function refusal(what: string, [first = '', ...evidence]: string[]): RegoError {
  return new RegoError({ message: `${what}: ${first}`, evidence });
}
