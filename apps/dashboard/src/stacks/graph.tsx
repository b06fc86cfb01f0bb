import dagre from '@dagrejs/dagre';
import type { StackRow } from '@terrapulse/dashboard/views';
import { useMemo, type ReactNode } from 'react';
import { Link } from 'wouter';
import { STATES } from '../parts/badges';
import { Empty } from '../parts/states';
import { count, keyOf, stackPath } from '../text';

type Stacks = ReadonlyMap<string, StackRow>;
/** From a dependency to its dependant. */
type Edge = [string, string];
interface Point {
  x: number;
  y: number;
}

const NODE = { width: 190, height: 50 };
/** More than these cannot be read, and would take seconds to lay out. */
const MAX_EDGES = 300;

/** Each wanted Stack that has a dependency or a dependant, with all that it is connected to. */
export function Graph({ all, wanted }: { all: Stacks; wanted: StackRow[] }): ReactNode {
  const { groups, isCut } = useMemo(() => groupsOf(all, wanted), [all, wanted]);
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
        Each arrow leads to a Stack that waits for the one before it.
        {isCut && ` Only the nearest ${count(MAX_EDGES, 'link')} are drawn: search for a Stack to see its own.`}
      </p>
      <div className="graphs">
        {groups.map((edges) => {
          const shape = JSON.stringify(edges.toSorted());
          return <Group key={shape} shape={shape} all={all} />;
        })}
      </div>
    </>
  );
}

function groupsOf(all: Stacks, wanted: StackRow[]): { groups: Edge[][]; isCut: boolean } {
  const edgesAt = new Map<string, Edge[]>();
  for (const [key, { dependsOn }] of all) {
    for (const edge of dependsOn.map((other): Edge => [other, key])) {
      for (const end of edge) {
        if (!edgesAt.has(end)) edgesAt.set(end, []);
        edgesAt.get(end)?.push(edge);
      }
    }
  }
  const taken = new Set<Edge>();
  const groups: Edge[][] = [];
  for (const row of wanted) {
    const reached = new Set([keyOf(row)]);
    const edges: Edge[] = [];
    for (const key of reached) {
      for (const edge of edgesAt.get(key)?.filter((found) => !taken.has(found)) ?? []) {
        if (taken.size === MAX_EDGES) return { groups: edges.length > 0 ? [...groups, edges] : groups, isCut: true };
        taken.add(edge);
        edges.push(edge);
        for (const end of edge) reached.add(end);
      }
    }
    if (edges.length > 0) groups.push(edges);
  }
  return { groups, isCut: false };
}

/** `shape` is its edges as JSON, so that a change of state does not lay it out again. */
function Group({ shape, all }: { shape: string; all: Stacks }): ReactNode {
  const { width, height, nodes, lines } = useMemo(() => layOut(JSON.parse(shape) as Edge[]), [shape]);
  return (
    <div className="card graph">
      <div style={{ width, height }}>
        <svg width={width} height={height} aria-hidden>
          {lines.map(({ from, to }, index) => {
            const middle = (from.x + to.x) / 2;
            const curve = `M${from.x},${from.y} C${middle},${from.y} ${middle},${to.y} ${to.x},${to.y}`;
            return <path key={index} d={`${curve} m-7,-4 l7,4 l-7,4`} />;
          })}
        </svg>
        {nodes.map(({ key, x, y }) => {
          const row = all.get(key);
          const { label, tone } = row ? STATES[row.state] : { label: 'Not found here', tone: 'quiet' };
          const [namespace = '', name = ''] = key.split('/');
          const after = row?.dependsOn.length ? `, after ${row.dependsOn.join(', ')}` : '';
          return (
            <Link
              key={key}
              href={stackPath({ namespace, name })}
              className="node"
              style={{ left: x, top: y, ...NODE }}
              title={`${key}: ${label}${after}`}
              data-row
            >
              <b>{name}</b>
              <span className="muted">
                <span className={`dot ${tone}`} /> {label} · {namespace}
              </span>
            </Link>
          );
        })}
      </div>
    </div>
  );
}

function layOut(edges: Edge[]): {
  width: number;
  height: number;
  nodes: (Point & { key: string })[];
  lines: { from: Point; to: Point }[];
} {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: 'LR', nodesep: 14, ranksep: 56 });
  const boxes = new Map(edges.flat().map((key) => [key, { ...NODE, x: 0, y: 0 }]));
  for (const [key, box] of boxes) graph.setNode(key, box);
  for (const [from, to] of edges) graph.setEdge(from, to, {});
  dagre.layout(graph);
  const side = (key: string, sign: number): Point => {
    const { x = 0, y = 0 } = boxes.get(key) ?? {};
    return { x: x + (sign * NODE.width) / 2, y };
  };
  const nodes = [...boxes].map(([key, { x, y }]) => ({ key, x: x - NODE.width / 2, y: y - NODE.height / 2 }));
  return {
    width: Math.max(...nodes.map(({ x }) => x)) + NODE.width,
    height: Math.max(...nodes.map(({ y }) => y)) + NODE.height,
    nodes: nodes.sort((a, b) => a.x - b.x || a.y - b.y),
    lines: edges.map(([from, to]) => ({ from: side(from, 1), to: side(to, -1) })),
  };
}
