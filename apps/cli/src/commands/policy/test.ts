import { keyOf, POLICIES, STACKS, type PolicyFinding, type Stack } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { readReference } from '@terrapulse/platform';
import {
  contextOf,
  Coverage,
  describeSpan,
  judgePlan,
  labelsOfNamespace,
  loadPolicy,
  naming,
  Opa,
  Rego,
  type LoadedPolicy,
  type PolicyDraft,
} from '@terrapulse/policies';
import { nameSome } from '@terrapulse/text';
import { labelTestOf, type SelectorFlags } from '../../args/selector';
import { connect } from '../../connection/connect';
import { SYSTEM_NAMESPACE, type Connection, type ConnectionFlags } from '../../connection/connection';
import { verdictLines } from '../../format/findings';
import { fileLabel } from '../../io/files';
import { opaLocator } from '../../io/opa';
import { paint, print, sanitize } from '../../io/terminal';
import { findObject } from '../../objects/lookup';
import { readCandidates } from './candidates';
import { readPlanFile, storedPlanOf, type StoredPlan } from './plans';

type TestFlags = ConnectionFlags & SelectorFlags & { filename?: string[]; plan?: string[] };
type Tried = PolicyDraft & { loaded: LoadedPolicy };
type Outcome = keyof typeof OUTCOMES;

/** A plan, and the Policies that would judge it. */
interface Trial extends StoredPlan {
  stack: Stack['metadata'] | { namespace: string; name: string };
  policies: LoadedPolicy[];
}

const OUTCOMES = { Deny: 'denied', Hold: 'held', Warn: 'passed with warnings', Pass: 'passed' } as const;
const COLOURS = { Deny: 'red', Hold: 'yellow', Warn: 'yellow', Pass: 'green' } as const;

export async function test(name: string | undefined, flags: TestFlags): Promise<number> {
  if (name === undefined && !flags.filename) throw new Error('Give the name of a Policy, or -f with a file.');
  // With plans and Policies from files, as in a pipeline, there need be nothing to connect to.
  const connection = flags.plan && name === undefined ? undefined : await connect(flags);
  const rego = new Rego(new Opa({ locate: opaLocator(process.env) }));
  const turn = { namespace: '', signal: new AbortController().signal };
  const outcomes: Outcome[] = [];
  try {
    const policies = await loadAll(name, flags, connection);
    for (const { key, rego: source } of policies.map(({ loaded }) => loaded))
      if (source) await naming(key, () => rego.rulesOf(source, turn));
    const trials = flags.plan || !connection ? onFiles(policies, flags) : onStacks(policies, flags, connection);
    for await (const { label, input, stack, run, policies } of trials) {
      const verdict = await judgePlan(policies, { input, context: contextOf(stack, run) }, { rego, turn });
      const outcome = outcomeOf(verdict.findings);
      outcomes.push(outcome);
      const lines = verdict.findings.length > 0 ? verdictLines(verdict).map((line) => `\n  ${sanitize(line)}`) : [];
      print(`${sanitize(label)}: ${paint(COLOURS[outcome], OUTCOMES[outcome])}${lines.join('')}`);
    }
  } catch (cause) {
    if (!(cause instanceof FailureError)) throw cause;
    const { message, evidence, hint } = cause.failure;
    throw new Error([message, ...evidence, hint].join('\n'), { cause });
  }
  if (outcomes.length === 0)
    throw new Error(
      'No plan was judged. A Stack has a stored plan while one waits for approval, or with keep.jsonPlan.',
    );
  const counts = Object.entries(OUTCOMES).flatMap(([outcome, words]) => {
    const count = outcomes.filter((one) => one === outcome).length;
    return count > 0 ? `${count} ${words}` : [];
  });
  print(paint('bold', `${counts.join(', ')}. Nothing was changed.`));
  return outcomes.includes('Deny') ? 1 : outcomes.includes('Hold') ? 2 : 0;
}

function outcomeOf([mostSevere]: PolicyFinding[]): Outcome {
  return mostSevere?.effect ?? 'Pass';
}

async function loadAll(name: string | undefined, flags: TestFlags, connection?: Connection): Promise<Tried[]> {
  const namespace = connection?.namespace ?? flags.namespace ?? 'default';
  const { policies, configMaps } = await readCandidates(flags.filename ?? [], namespace);
  if (connection && name !== undefined) policies.push(await findObject(connection, POLICIES, name));
  const tried: Tried[] = [];
  for (const candidate of policies) {
    const loaded = await naming(keyOf(candidate.metadata), () =>
      loadPolicy(candidate, {
        systemNamespace: flags.systemNamespace ?? SYSTEM_NAMESPACE,
        readConfigMap: async (ref) =>
          configMaps.get(keyOf(ref)) ?? readReference((connection ?? (await connect(flags))).store, 'ConfigMap', ref),
      }),
    );
    if (loaded.windows) print(`Policy ${loaded.key}: ${describeSpan(loaded.windows.now())}`);
    tried.push({ ...candidate, loaded });
  }
  return tried;
}

async function* onFiles(tried: Tried[], { plan = [], namespace = 'default' }: TestFlags): AsyncGenerator<Trial> {
  const policies = tried.map(({ loaded }) => loaded);
  for (const path of plan)
    yield { label: fileLabel(path), input: await readPlanFile(path), stack: { namespace, name: '' }, policies };
}

async function* onStacks(tried: Tried[], flags: TestFlags, connection: Connection): AsyncGenerator<Trial> {
  const { store } = connection;
  const systemNamespace = flags.systemNamespace ?? SYSTEM_NAMESPACE;
  const namespaces = new Set(tried.map(({ metadata }) => metadata.namespace));
  const scopes = namespaces.has(systemNamespace) ? [undefined] : [...namespaces];
  const stacks = (await Promise.all(scopes.map((namespace) => store.list(STACKS, { namespace })))).flat();
  const selected = stacks.filter(({ metadata }) => labelTestOf(flags)(metadata.labels));
  const coverage = new Coverage(store, systemNamespace);
  const covered = new Map<LoadedPolicy, Set<string>>();
  for (const policy of tried) {
    const refs = selected.map(({ metadata }) => metadata);
    const found = await coverage.select(policy, refs, (namespace) => labelsOfNamespace(store, namespace));
    covered.set(policy.loaded, new Set(found.map(keyOf)));
  }
  const withoutPlan: string[] = [];
  for (const stack of selected) {
    const policies = [...covered].flatMap(([policy, keys]) => (keys.has(keyOf(stack.metadata)) ? policy : []));
    if (policies.length === 0) continue;
    const stored = await storedPlanOf(connection, stack);
    if (stored) yield { ...stored, stack: stack.metadata, policies };
    else withoutPlan.push(keyOf(stack.metadata));
  }
  if (withoutPlan.length > 0) print(`Covered, but with no stored plan: ${nameSome(withoutPlan)}.`);
}
