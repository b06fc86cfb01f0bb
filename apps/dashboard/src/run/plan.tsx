import type { PlanAction, PlanSection, PlanView } from '@terrapulse/dashboard/views';
import { useEffect, useMemo, useState, type ReactNode } from 'react';
import { toRows } from '../api/hooks';
import { useParameter } from '../browser';
import type { Tone } from '../parts/badges';
import { Rows } from '../parts/rows';
import { Search } from '../parts/search';
import { Empty } from '../parts/states';
import { visible } from '../text';

const TONES: Partial<Record<PlanAction, Tone>> = {
  delete: 'bad',
  replace: 'bad',
  forget: 'bad',
  update: 'warn',
  create: 'good',
  import: 'busy',
  move: 'busy',
};
const LINE_KINDS: Record<string, string | undefined> = {
  '+': 'added',
  '-': 'removed',
  '~': 'changed',
  '-/+': 'removed',
  '+/-': 'removed',
};
/** With more, only the destructive ones start open. */
const MAX_OPEN = 30;

type Row = { section: PlanSection; isOpen: boolean } | string;

export function PlanDiff({ plan, onShown }: { plan: PlanView; onShown: (id: string) => void }): ReactNode {
  const { id, sections } = plan;
  const [search, setSearch] = useParameter('find');
  const [all, setAll] = useState<boolean>();
  const [toggled, setToggled] = useState<ReadonlySet<PlanSection>>(new Set());
  useEffect(() => onShown(id), [id, onShown]);
  const rows = useMemo(() => {
    const wanted = search.toLowerCase();
    const found = sections.filter(
      ({ lines }) => wanted === '' || lines.some((line) => line.toLowerCase().includes(wanted)),
    );
    return found.flatMap((section): Row[] => {
      const isOpen = (all ?? (found.length <= MAX_OPEN || TONES[section.action] === 'bad')) !== toggled.has(section);
      return [{ section, isOpen }, ...(isOpen ? section.lines.flatMap(toRows) : [])];
    });
  }, [sections, search, all, toggled]);
  const toggle = (section: PlanSection): void => {
    const next = new Set(toggled);
    if (!next.delete(section)) next.add(section);
    setToggled(next);
  };
  const openAll = (open: boolean): void => {
    setAll(open);
    setToggled(new Set());
  };
  const render = (index: number): ReactNode => {
    const row = rows[index] ?? '';
    if (typeof row === 'string')
      return <div className={`line ${LINE_KINDS[/^\s*(\S+) /.exec(row)?.[1] ?? ''] ?? ''}`}>{visible(row)}</div>;
    const { section, isOpen } = row;
    return (
      <button className="section" aria-expanded={isOpen} onClick={() => toggle(section)} data-row>
        {section.action !== 'other' && <b className={TONES[section.action] ?? 'quiet'}>{section.action}</b>}{' '}
        {visible(section.title)}
      </button>
    );
  };
  return (
    <>
      <div className="toolbar">
        <Search label="Search the plan" value={search} onChange={setSearch} />
        <button onClick={() => openAll(true)}>Open all</button>
        <button onClick={() => openAll(false)}>Close all</button>
      </div>
      {rows.length === 0 ? (
        <Empty title="Nothing in the plan matches" />
      ) : (
        <Rows label={`Plan ${id}`} className="card code fill" count={rows.length} rowHeight={24} render={render} />
      )}
    </>
  );
}
