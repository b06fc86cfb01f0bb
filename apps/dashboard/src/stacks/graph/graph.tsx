import type { StackRow } from '@terrapulse/dashboard/views';
import { count } from '@terrapulse/text';
import { useEffect, useMemo, useRef, type ReactNode } from 'react';
import { Link } from 'wouter';
import { STATES } from '../../components/badges';
import { Empty } from '../../components/loading';
import { keyOf, stackPath } from '../../text';
import { useRestoredPosition } from '../position';
import { groupsOf, MAX_EDGES, type Edge } from './groups';
import { layOut, pathOf, type Box } from './layout';

type Stacks = ReadonlyMap<string, StackRow>;

interface GraphProps {
  all: Stacks;
  wanted: StackRow[];
  /** True if a filter or a search is active, so the Stacks in `wanted` are highlighted. */
  isFiltered: boolean;
}

const MISSING = { label: 'Not found here', tone: 'quiet' };
/** The horizontal padding and border of `.node` in graph.css, plus a margin for rounding. */
const NODE_PADDING = 32;

/** Draws each Stack in `wanted` that has a dependency or a dependant, together with every Stack connected to it. */
export function Graph({ all, wanted, isFiltered }: GraphProps): ReactNode {
  const { groups, isTruncated, unlinked } = useMemo(() => groupsOf(all, wanted), [all, wanted]);
  const marked = useMemo(() => new Set(isFiltered ? wanted.map(keyOf) : []), [wanted, isFiltered]);
  useRestoredPosition('graph');
  if (groups.length === 0) {
    return (
      <Empty title="None of these Stacks is linked to another">
        <code>dependsOn</code> and <code>stackRef</code> link them.
      </Empty>
    );
  }
  return (
    <>
      <p className="muted">
        Each arrow leads to a Stack that waits for the one before it. Red arrows form a cycle.
        {isFiltered && ' The Stacks that match are marked.'}
        {unlinked > 0 && ` Not drawn: ${count(unlinked, 'Stack')} with no link.`}
        {isTruncated && ` Only the nearest ${count(MAX_EDGES, 'link')} are drawn: search for a Stack to see its own.`}
      </p>
      <div className="graphs">
        {groups.map((edges) => {
          const shape = JSON.stringify(edges.toSorted());
          return <Group key={shape} shape={shape} all={all} marked={marked} />;
        })}
      </div>
    </>
  );
}

/**
 * Draws one group of connected Stacks. `shape` is the group's list of edges as JSON. It is a string because React
 * compares strings by value, so the layout is computed again only when the edges change.
 */
function Group({ shape, all, marked }: { shape: string; all: Stacks; marked: Set<string> }): ReactNode {
  const { width, height, nodes, arrows } = useMemo(() => layOut(JSON.parse(shape) as Edge[], nodeWidths()), [shape]);
  const frame = useRef<HTMLDivElement>(null);
  const firstMatch = [...nodes].find(([key]) => marked.has(key))?.[1];
  useEffect(() => {
    // Scroll to the first Stack that matches the filters. Skip this while a node has the focus, because scrolling could
    // move that node out of view.
    if (firstMatch && !document.activeElement?.matches('.node'))
      frame.current?.scrollTo({ left: firstMatch.left + (firstMatch.width - frame.current.clientWidth) / 2 + 16 });
  }, [firstMatch]);
  return (
    <div ref={frame} className="card graph">
      <div style={{ width, height }}>
        <svg width={width} height={height} aria-hidden>
          {arrows.map(({ edge, points, isInCycle }) => (
            <path key={edge.join()} className={isInCycle ? 'cycle' : ''} d={pathOf(points)} />
          ))}
        </svg>
        {[...nodes].map(([key, box]) => (
          <GraphNode key={key} stack={key} row={all.get(key)} box={box} isMatch={marked.has(key)} />
        ))}
      </div>
    </div>
  );
}

interface NodeProps {
  stack: string;
  row: StackRow | undefined;
  box: Box;
  isMatch: boolean;
}

function GraphNode({ stack, row, box, isMatch }: NodeProps): ReactNode {
  const { label, tone } = row ? STATES[row.states[0]] : MISSING;
  const [namespace = '', name = ''] = stack.split('/');
  const labels = row?.states.map((state) => STATES[state].label).join(', ') ?? label;
  const after = row?.dependsOn.length ? `, after ${row.dependsOn.join(', ')}` : '';
  return (
    <Link
      href={stackPath({ namespace, name })}
      className={isMatch ? 'node match' : 'node'}
      style={box}
      title={`${stack}: ${labels}${after}`}
      data-row
      data-stack={stack}
    >
      <b>{isMatch ? <mark>{name}</mark> : name}</b>
      <span className="muted">
        <span className={`dot ${tone}`} /> {label} · {namespace}
      </span>
    </Link>
  );
}

/** Returns a function that gives a node's width: enough for the Stack's name, its namespace and any state's label. */
function nodeWidths(): (key: string) => number {
  const canvas = document.createElement('canvas').getContext('2d');
  const { fontFamily } = getComputedStyle(document.body);
  const measure = (font: string, text: string): number => {
    if (!canvas) return 12 * text.length;
    canvas.font = `${font} ${fontFamily}`;
    return canvas.measureText(text).width;
  };
  const labels = [MISSING, ...Object.values(STATES)].map(({ label }) => measure('12px', `● ${label} · `));
  return (key) => {
    const [namespace = '', name = ''] = key.split('/');
    const widest = Math.max(measure('bold 14px', name), Math.max(...labels) + measure('12px', namespace));
    return 2 * Math.ceil((widest + NODE_PADDING) / 2);
  };
}
