import type { PlanAction, PlanSection, PlanView } from '@terrapulse/dashboard/views';
import { useEffect, useMemo, useRef, useState, type KeyboardEvent, type ReactNode } from 'react';
import { STEPS, useParameter } from '../browser';
import { ACTION_TONES, type Tone } from '../parts/badges';
import { Rows } from '../parts/rows';
import { Search } from '../parts/search';
import { Empty } from '../parts/states';
import { count, toRows, visible } from '../text';
import { planLines, type PlanLine } from './plan-lines';

const TONES: Partial<Record<PlanAction, Tone>> = ACTION_TONES;
/** With more, only the destructive ones start open. */
const MAX_OPEN = 30;

type Row = { section: PlanSection; isOpen: boolean } | PlanLine;

const isDestructive = ({ action }: PlanSection): boolean => TONES[action] === 'bad';

/** `onShown` gets the plan's id while all of the plan is listed, and otherwise nothing. */
export function PlanDiff({ plan, onShown }: { plan: PlanView; onShown: (id: string | undefined) => void }): ReactNode {
  const { id, sections } = plan;
  const [search, setSearch] = useParameter('only');
  const [all, setAll] = useState<boolean>();
  const [toggled, setToggled] = useState<ReadonlySet<PlanSection>>(new Set());
  const [reveal, setReveal] = useState<number>();
  const toFocus = useRef<number>(undefined);
  const found = useMemo(() => {
    const wanted = search.toLowerCase();
    return sections.filter(({ lines }) => wanted === '' || lines.some((line) => line.toLowerCase().includes(wanted)));
  }, [sections, search]);
  const isWhole = found.length === sections.length;
  useEffect(() => {
    onShown(isWhole ? id : undefined);
    return () => onShown(undefined);
  }, [id, isWhole, onShown]);
  const rows = useMemo(
    () =>
      found.flatMap((section): Row[] => {
        const isOpen = (all ?? (found.length <= MAX_OPEN || isDestructive(section))) !== toggled.has(section);
        const lines = isOpen ? planLines(section.lines) : [];
        return [
          { section, isOpen },
          ...lines.flatMap(({ text, kind }) => toRows(text).map((part) => ({ text: part, kind }))),
        ];
      }),
    [found, all, toggled],
  );
  const toggle = (section: PlanSection): void => {
    const next = new Set(toggled);
    if (!next.delete(section)) next.add(section);
    setToggled(next);
  };
  const openAll = (open: boolean): void => {
    setAll(open);
    setToggled(new Set());
  };
  // The next heading may be too far away to exist yet, so the page's own shortcut would not find it.
  const stepFrom = (index: number, event: KeyboardEvent): void => {
    const step = STEPS[event.key];
    if (step === undefined || event.ctrlKey || event.metaKey) return;
    event.stopPropagation();
    const isNext = (row: Row, at: number): boolean => 'section' in row && Math.sign(at - index) === step;
    const next = step > 0 ? rows.findIndex(isNext) : rows.findLastIndex(isNext);
    if (next < 0) return;
    event.preventDefault();
    setReveal((toFocus.current = next));
  };
  const render = (index: number): ReactNode => {
    const row = rows[index];
    if (!row || 'text' in row) return <div className={`line ${row?.kind ?? ''}`}>{visible(row?.text ?? '')}</div>;
    const { section, isOpen } = row;
    const takeFocus = (button: HTMLButtonElement | null): void => {
      if (!button || toFocus.current !== index) return;
      toFocus.current = undefined;
      button.focus({ preventScroll: true });
    };
    return (
      <button
        ref={takeFocus}
        className="section"
        aria-expanded={isOpen}
        onClick={() => toggle(section)}
        onKeyDown={(event) => stepFrom(index, event)}
        data-row
      >
        {section.action !== 'other' && <b className={TONES[section.action] ?? 'quiet'}>{section.action}</b>}
        {visible(section.title)}
      </button>
    );
  };
  const hidden = sections.filter(isDestructive).length - found.filter(isDestructive).length;
  return (
    <>
      <div className="toolbar">
        <Search label="Search the plan" value={search} onChange={setSearch} />
        <button onClick={() => openAll(true)}>Open all</button>
        <button onClick={() => openAll(false)}>Close all</button>
        <span className={hidden > 0 ? 'bad' : 'muted'} role="status">
          {!isWhole && `${found.length} of ${count(sections.length, 'section')}`}
          {hidden > 0 && `, hiding ${count(hidden, 'destructive change')}`}
        </span>
      </div>
      {rows.length === 0 ? (
        <Empty title="Nothing in the plan matches" />
      ) : (
        <Rows
          label={`Plan ${id}`}
          className="card code wrapped fill"
          count={rows.length}
          rowHeight={24}
          grows
          render={render}
          reveal={reveal}
        />
      )}
    </>
  );
}
