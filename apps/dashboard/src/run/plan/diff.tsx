import type { PlanAction, PlanSection, PlanView } from '@terrapulse/dashboard/views';
import { count } from '@terrapulse/text';
import { useCallback, useEffect, useMemo, useRef, useState, type KeyboardEvent, type ReactNode } from 'react';
import { STEP_BY_KEY, useQueryParameter } from '../../browser';
import { ACTION_TONES, type Tone } from '../../components/badges';
import { Empty } from '../../components/loading';
import { Search } from '../../components/search';
import { VirtualList } from '../../components/virtual-list';
import { toRows } from '../../text';
import { Highlighted, MatchButtons, useMatches } from '../matches';
import { planLines, type PlanLine } from './lines';

const TONES: Partial<Record<PlanAction, Tone>> = ACTION_TONES;
/** If a plan has more sections than this, only the destructive sections start expanded. */
const MAX_OPEN = 30;

type Row = { section: PlanSection; isOpen: boolean } | PlanLine;

const isDestructive = ({ action }: PlanSection): boolean => TONES[action] === 'bad';

/**
 * Shows a plan as collapsible sections. Calls `onShown` with the plan's id once the plan has been on screen and no
 * section is hidden by a search. Until then, and while a search hides a section, calls `onShown` with undefined.
 */
export function PlanDiff({ plan, onShown }: { plan: PlanView; onShown: (id: string | undefined) => void }): ReactNode {
  const { id, sections } = plan;
  const [search, setSearch] = useQueryParameter('only');
  const [all, setAll] = useState<boolean>();
  const [toggled, setToggled] = useState<ReadonlySet<PlanSection>>(new Set());
  const [stepped, setStepped] = useState<{ index: number; request: string }>();
  const toFocus = useRef<number>(undefined);
  const [isSeen, setSeen] = useState(false);
  const noteSeen = useCallback(() => setSeen(true), []);
  const wanted = search.toLowerCase();
  const found = useMemo(
    () => sections.filter(({ lines }) => wanted === '' || lines.some((line) => line.toLowerCase().includes(wanted))),
    [sections, wanted],
  );
  const isWhole = found.length === sections.length;
  useEffect(() => {
    onShown(isWhole && isSeen ? id : undefined);
    return () => onShown(undefined);
  }, [id, isWhole, isSeen, onShown]);
  const rows = useMemo(
    () =>
      found.flatMap((section): Row[] => {
        const startsOpen = wanted !== '' || found.length <= MAX_OPEN || isDestructive(section);
        const isOpen = (all ?? startsOpen) !== toggled.has(section);
        const lines = isOpen ? planLines(section.lines) : [];
        return [
          { section, isOpen },
          ...lines.flatMap(({ text, kind }) => toRows(text).map((part) => ({ text: part, kind }))),
        ];
      }),
    [found, wanted, all, toggled],
  );
  const texts = useMemo(() => rows.map((row) => ('text' in row ? row.text : row.section.title)), [rows]);
  const matches = useMatches(texts, wanted);
  // Scroll to the heading that the user moved to with the keyboard, or to the current search match, whichever the user
  // asked for more recently.
  const reveal = stepped?.request === matches.request ? stepped.index : matches.current;
  const toggle = (section: PlanSection): void => {
    const next = new Set(toggled);
    if (!next.delete(section)) next.add(section);
    setToggled(next);
  };
  const openAll = (open: boolean | undefined): void => {
    setAll(open);
    setToggled(new Set());
  };
  const searchFor = (text: string): void => {
    setSearch(text);
    setStepped(undefined);
    openAll(undefined);
  };
  // Moves the focus to the next or previous heading. The page-wide j and k shortcuts cannot do this, because they find
  // only rendered rows, and the list renders only the rows that are in view.
  const stepFrom = (index: number, event: KeyboardEvent): void => {
    const step = STEP_BY_KEY[event.key];
    if (step === undefined || event.ctrlKey || event.metaKey) return;
    event.stopPropagation();
    const isNext = (row: Row, at: number): boolean => 'section' in row && Math.sign(at - index) === step;
    const next = step > 0 ? rows.findIndex(isNext) : rows.findLastIndex(isNext);
    if (next < 0) return;
    event.preventDefault();
    setStepped({ index: (toFocus.current = next), request: matches.request });
  };
  const render = (index: number): ReactNode => {
    const row = rows[index];
    const text = <Highlighted text={texts[index] ?? ''} wanted={wanted} />;
    const current = index === matches.current ? 'current' : '';
    if (!row || 'text' in row) return <div className={`line ${row?.kind ?? ''} ${current}`}>{text}</div>;
    const { section, isOpen } = row;
    const takeFocus = (button: HTMLButtonElement | null): void => {
      if (!button || toFocus.current !== index) return;
      toFocus.current = undefined;
      button.focus({ preventScroll: true });
    };
    return (
      <button
        ref={takeFocus}
        className={`section ${current}`}
        aria-expanded={isOpen}
        onClick={() => toggle(section)}
        onKeyDown={(event) => stepFrom(index, event)}
        data-row
      >
        {section.action !== 'other' && <b className={TONES[section.action] ?? 'quiet'}>{section.action}</b>}
        {text}
      </button>
    );
  };
  const hidden = sections.filter(isDestructive).length - found.filter(isDestructive).length;
  return (
    <>
      <div className="toolbar">
        <Search label="Search the plan" value={search} onChange={searchFor} onKeyDown={matches.onKeyDown} />
        {wanted !== '' && <MatchButtons matches={matches} />}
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
        <VirtualList
          label={`Plan ${id}`}
          className="card code wrapped fill"
          count={rows.length}
          rowHeight={24}
          grows
          render={render}
          reveal={reveal}
          revealRequest={matches.request}
          onSeen={noteSeen}
        />
      )}
    </>
  );
}
