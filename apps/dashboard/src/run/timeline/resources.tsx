import type { ResourceItem, ResourceProgress } from '@terrapulse/api';
import { describeResourceState, isHalfDone, RESOURCE_STATES, resourceName } from '@terrapulse/text';
import { useMemo, useState, type ReactNode } from 'react';
import { useResources } from '../../api/hooks';
import { useQueryParameter } from '../../browser';
import type { Tone } from '../../components/badges';
import { Empty } from '../../components/loading';
import { Search } from '../../components/search';
import { Bar, type Scale } from './bars';

interface ResourcesProps {
  path: string;
  uid: string;
  progress: ResourceProgress;
  /** When the Run ended, or the current time if it is still running. */
  end: number;
  scale: Scale;
}

const TONES: Record<ResourceItem['state'], Tone> = {
  Pending: 'quiet',
  Running: 'busy',
  Applied: 'good',
  Failed: 'bad',
  Tainted: 'bad',
  Destroyed: 'bad',
  Deposed: 'warn',
  Forgotten: 'warn',
  Imported: 'warn',
  Moved: 'warn',
  Unknown: 'warn',
};
/** The number of rows that are shown at first, and that each click on "Show more" adds. */
const PAGE_ROWS = 300;
const MIN_ROWS_TO_FILTER = 15;

const needsAttention = ({ state }: ResourceItem): boolean => TONES[state] === 'bad' || TONES[state] === 'warn';
const startOf = ({ startedAt }: ResourceItem): number | undefined => (startedAt ? Date.parse(startedAt) : undefined);

/** Lists the resources of an apply: first any that failed or were left half done, then the rest by start time. */
export function Resources({ path, uid, progress, end, scale }: ResourcesProps): ReactNode {
  const { items: sample, applied, total } = progress;
  const isSample = sample.length < total;
  const whole = useResources(path, uid, { enabled: isSample });
  const items = (isSample && whole.data) || sample;
  const [search, setSearch] = useQueryParameter('resource');
  const [state, setState] = useQueryParameter('progress');
  const [limit, setLimit] = useState(PAGE_ROWS);
  const found = useMemo(() => {
    const wanted = search.toLowerCase();
    return items
      .filter((item) => state === '' || item.state === state)
      .filter((item) => `${resourceName(item)} ${describe(item)}`.toLowerCase().includes(wanted))
      .sort(
        (a, b) =>
          Number(needsAttention(b)) - Number(needsAttention(a)) ||
          (startOf(a) ?? Number.MAX_VALUE) - (startOf(b) ?? Number.MAX_VALUE),
      );
  }, [items, search, state]);
  const halfDone = items.filter(isHalfDone).length;
  const whyNotAll = whole.error?.message ?? (whole.data ? 'The runner has sent no more.' : 'Loading the rest…');
  return (
    <>
      <h2>
        Resources{' '}
        <span className="muted">
          · {applied} of {total} done{halfDone > 0 && `, ${halfDone} half done`}
          {items.length < total && `, ${items.length} listed. ${whyNotAll}`}
        </span>
      </h2>
      {(items.length >= MIN_ROWS_TO_FILTER || search !== '' || state !== '') && (
        <div className="toolbar">
          <Search label="Search the resources" value={search} onChange={setSearch} />
          <StateChips items={items} chosen={state} onChoose={setState} />
        </div>
      )}
      {found.length === 0 && <Empty title="No resource matches" />}
      {found.slice(0, limit).map((item) => (
        <Resource key={resourceName(item)} item={item} end={end} scale={scale} />
      ))}
      {found.length > limit && (
        <div className="toolbar">
          <button onClick={() => setLimit(limit + PAGE_ROWS)}>Show more</button>
          <span className="muted">
            {limit} of {found.length} shown
          </span>
        </div>
      )}
    </>
  );
}

interface StateChipsProps {
  items: ResourceItem[];
  chosen: string;
  onChoose: (state: string) => void;
}

function StateChips({ items, chosen, onChoose }: StateChipsProps): ReactNode {
  return (
    <div className="chips" role="group" aria-label="Progress">
      {RESOURCE_STATES.map((state) => {
        const amount = items.filter((item) => item.state === state).length;
        return (
          (amount > 0 || state === chosen) && (
            <button key={state} aria-pressed={state === chosen} onClick={() => onChoose(state === chosen ? '' : state)}>
              <span className={`dot ${TONES[state]}`} /> {describeResourceState({ state })} {amount}
            </button>
          )
        );
      })}
    </div>
  );
}

function Resource({ item, end, scale }: { item: ResourceItem; end: number; scale: Scale }): ReactNode {
  const tone = TONES[item.state];
  const to = item.finishedAt ? Date.parse(item.finishedAt) : end;
  const span = { label: resourceName(item), tone, from: startOf(item), to, isOpenEnded: item.state === 'Unknown' };
  return (
    <Bar span={span} scale={scale}>
      <span className={needsAttention(item) ? tone : 'muted'}>· {describe(item)}</span>
    </Bar>
  );
}

/**
 * Describes a resource's progress. The planned action is put in front, as in "create, running", unless the description
 * already implies the action.
 */
function describe(item: ResourceItem): string {
  const { action, state, stepsDone = [] } = item;
  const words = describeResourceState(item);
  if (state === 'Tainted' || isHalfDone(item) || stepsDone.length > 0) return words;
  if (state === 'Applied') return words.toLowerCase();
  return `${action}, ${state === 'Running' ? 'running' : words.toLowerCase()}`;
}
