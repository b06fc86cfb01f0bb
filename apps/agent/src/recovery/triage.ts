import { FailureError, hasSecretImportId, MASK, nameSome, typeOfResource } from '@terrapulse/api/reasons';
import type { PlannedResource } from '@terrapulse/engine';
import type { Doubts, MadeResource } from '@terrapulse/protocol';

/** The words of `status.recovery.resources[].verdict`. */
export type Verdict =
  | 'Import'
  | 'Create'
  | 'Deferred'
  | 'NoId'
  | 'ImportFailed'
  | 'WouldReplace'
  | 'Secret'
  | 'AddressTaken'
  | 'NotInModule';

export interface Finding {
  address: string;
  verdict: Verdict;
  id?: string;
  message?: string;
}

/** An import that a plan has yet to prove. */
export interface Attempt {
  address: string;
  id: string;
  /** The sensitive attributes that creating the resource would give a value. */
  generatedSecrets: string[];
}

export interface Triage {
  findings: Finding[];
  attempts: Attempt[];
  /** The state still has the old object of a replacement at these addresses, which keeps an import out. It is gone. */
  outdated: string[];
  warnings: string[];
}

export interface Masks {
  mask: (text: string) => string;
  maskAddress: (address: string) => string;
}

/** Their resources exist only in the state. */
const STATE_ONLY_PROVIDER = /^terraform\.io\/builtin\/terraform$|\/hashicorp\/(random|null|time|tls)$/;

export const OWN_IMPORT_BLOCK = 'To keep it, import it with an import block in the module.';

/** A resource that a killed apply made or began, and that the state does not have. `planned` is unset if the plan lacks it. */
interface Missing {
  made: MadeResource;
  planned?: PlannedResource;
  /** The journal does not name it, but may have lost lines. */
  unreported?: true;
}

/** What an ordinary plan would create although a killed apply has made it, or begun to. Pure. */
export function madeAgain(doubts: Doubts, plan: PlannedResource[], masks: Masks): string[] {
  return missingFromState(doubts, plan, masks).flatMap(({ planned, unreported }) =>
    planned && !unreported ? planned.address : [],
  );
}

/** Sorts the resources in doubt by what a plan without imports does to them. Pure. */
export function triage(doubts: Doubts, plan: PlannedResource[], masks: Masks): Triage {
  const missing = missingFromState(doubts, plan, masks);
  refuseUnknownAddresses(doubts, plan, masks);
  const result: Triage = { findings: [], attempts: [], outdated: [], warnings: leftOver(doubts, plan) };
  for (const one of missing) {
    const next = sort(one, doubts, masks);
    if ('generatedSecrets' in next) result.attempts.push(next);
    else if (!one.unreported || next.verdict !== 'Create') result.findings.push(next);
    if ('verdict' in next && next.verdict === 'Deferred') result.outdated.push(next.address);
  }
  return result;
}

function missingFromState(doubts: Doubts, plan: PlannedResource[], { maskAddress }: Masks): Missing[] {
  const current = plan.filter(({ deposed }) => !deposed);
  const byAddress = new Map<string, PlannedResource[]>();
  for (const planned of current) {
    // The journal has masked the keys that are secrets, so one of its addresses can stand for several.
    for (const address of new Set([planned.address, maskAddress(planned.address), planned.previousAddress ?? '']))
      byAddress.set(address, [...(byAddress.get(address) ?? []), planned]);
  }
  const journalled = doubts.made.flatMap((made): Missing[] => {
    const matches = byAddress.get(made.address);
    if (!matches) return [{ made }];
    const lacking = ({ actions, importing, id, gone }: PlannedResource): boolean =>
      actions.includes('create') && !importing && (made.id === '' || made.id !== (id ?? gone?.id));
    return matches.filter(lacking).map((planned) => ({ made, planned }));
  });
  const listed = new Set(doubts.made.flatMap(({ address }) => byAddress.get(address) ?? []));
  const others = current.filter((it) => it.actions.includes('create') && !it.importing && !listed.has(it));
  return [
    ...journalled,
    ...others
      .filter(({ address }) => doubts.journalIncomplete || Object.hasOwn(doubts.ids, address))
      .map((planned): Missing => {
        return {
          made: { address: planned.address, finished: false, id: '', earlierIds: [] },
          planned,
          unreported: true,
        };
      }),
  ];
}

function sort({ made, planned, unreported }: Missing, doubts: Doubts, masks: Masks): Finding | Attempt {
  const address = planned?.address ?? made.address;
  const shown = masks.maskAddress(address);
  const finding = (verdict: Verdict, message: string, id?: string): Finding => ({ address, verdict, message, id });
  const given = Object.hasOwn(doubts.ids, shown) ? doubts.ids[shown] : undefined;
  if (given === undefined && doubts.create.includes(shown)) return finding('Create', 'A person said not to import it.');
  const id = given ?? (made.id || undefined);
  const stateOnly = planned ? STATE_ONLY_PROVIDER.test(planned.provider) : typeOfResource(address) === 'terraform_data';
  if (!made.finished && given === undefined && stateOnly)
    return finding('Create', 'It was not finished, and has nothing outside the state.');
  if (!planned) {
    const message = `The plan has no such resource any more. Put it back in the module, or delete it by hand.`;
    return finding('NotInModule', message, hasSecretImportId(address) ? undefined : id);
  }
  if (hasSecretImportId(address))
    return finding('Secret', `Its import id is the secret itself, which was never saved. ${OWN_IMPORT_BLOCK}`);
  if (shown !== address || (id !== undefined && (id.includes(MASK) || masks.mask(id) !== id)))
    return finding('Secret', `Its address or its id holds a secret. ${OWN_IMPORT_BLOCK}`);
  if (planned.actions.length > 1) {
    const message = `The state has an object at this address${planned.id ? `, ${planned.id}` : ''}, which the plan replaces. If the killed apply made another, delete that by hand.`;
    return finding('AddressTaken', message, id);
  }
  if (planned.gone)
    return finding('Deferred', 'The state still has the object that it replaced. That is taken out first.', id);
  if (id === undefined) {
    const what = unreported ? 'The runner ended before it could say whether it began this' : 'It was begun';
    const earlier = made.earlierIds.length > 0 ? ` An earlier apply made ${nameSome(made.earlierIds)}.` : '';
    const message = made.finished ? 'It was created, but the engine gave no id.' : `${what}, so it may exist.`;
    return finding('NoId', message + earlier);
  }
  const generatedSecrets = planned.sensitive.filter(({ unknown }) => unknown).map(({ attribute }) => attribute);
  return { address, id, generatedSecrets };
}

/** Objects that an address has no room for, because it has or gets a later one. No plan would create them again. */
function leftOver({ made, ids }: Doubts, plan: PlannedResource[]): string[] {
  const kept = new Set([...plan.flatMap(({ id, gone }) => [id, gone?.id]), ...Object.values(ids)]);
  const settled = new Set(plan.filter(({ actions }) => !actions.includes('create')).map(({ address }) => address));
  return made.flatMap(({ address, id, earlierIds }) => {
    const others = [...earlierIds, ...(settled.has(address) ? [id] : [])];
    const strays = others.filter((it) => it !== '' && !it.includes(MASK) && !kept.has(it));
    return strays.length > 0
      ? `A killed apply also made ${address} as ${nameSome(strays)}, which stays outside the state. Delete it by hand if it exists.`
      : [];
  });
}

function refuseUnknownAddresses({ made, requested }: Doubts, plan: PlannedResource[], { maskAddress }: Masks): void {
  const known = new Set([...made.map(({ address }) => address), ...plan.map(({ address }) => maskAddress(address))]);
  const unknown = requested.filter((address) => !known.has(address));
  if (unknown.length === 0) return;
  throw new FailureError('InvalidSpec', {
    stage: 'plan',
    message: `spec.recover names ${nameSome(unknown)}, which neither the plan nor the killed apply has.`,
    hint: 'Recover again, with each address as the plan prints it.',
  });
}
