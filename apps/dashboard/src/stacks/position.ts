// Keeps the reader's place while they move between the list, the graph and a Stack's page.
import { useEffect, useLayoutEffect, useRef, useState } from 'react';
import { useSearch } from 'wouter';

interface Position {
  windowTop: number;
  /** Of each element that scrolls by itself, in document order. */
  boxes: ScrollToOptions[];
  /** The current Stack when the view was left. */
  stack: string | undefined;
}

interface Arrival {
  position: Position | undefined;
  stack: string | undefined;
  /** `stack` is to be scrolled into view. */
  reveals: boolean;
}

/** A list renders a row only after it has been scrolled to, which takes a frame or two. */
const FRAMES_TO_RENDER = 10;

/** By view and filters. */
const positions = new Map<string, Position>();
/** The key of the Stack whose row or node last had the focus, or whose page was last open. */
let currentStack: string | undefined;

export function useCurrentStack(key: string): void {
  useEffect(() => {
    currentStack = key;
  }, [key]);
}

/**
 * Scrolls a view back to where it was left, and focuses the current Stack. If that is another Stack than it was then, it
 * is brought into view, and its key is returned for a view that renders only what is in view.
 */
export function useKeptPosition(view: 'list' | 'graph'): string | undefined {
  const id = `${view}?${useSearch()}`;
  const [arrival] = useState((): Arrival | undefined => {
    // A view also appears when a search starts to match, and must not take the focus from the search box.
    if (document.activeElement?.closest('.toolbar')) return undefined;
    const position = positions.get(id);
    return { position, stack: currentStack, reveals: position?.stack !== currentStack };
  });
  const latestId = useRef(id);
  useLayoutEffect(() => {
    latestId.current = id;
  }, [id]);
  useLayoutEffect(() => {
    addEventListener('focusin', noteFocus);
    const cancel = arrival && restore(arrival);
    return () => {
      cancel?.();
      removeEventListener('focusin', noteFocus);
      const boxes = scrollBoxes().map(({ scrollLeft, scrollTop }) => ({ left: scrollLeft, top: scrollTop }));
      positions.set(latestId.current, { windowTop: scrollY, boxes, stack: currentStack });
    };
  }, [arrival]);
  return arrival?.reveals ? arrival.stack : undefined;
}

/** Returns a function that stops it. */
function restore({ position, stack, reveals }: Arrival): () => void {
  scrollTo(0, position?.windowTop ?? 0);
  scrollBoxes().forEach((box, index) => box.scrollTo(position?.boxes[index]));
  let frame = 0;
  const focus = (key: string, framesLeft: number): void => {
    if (document.activeElement?.closest('.toolbar')) return;
    const element = document.querySelector<HTMLElement>(`[data-stack="${CSS.escape(key)}"]`);
    if (element) element.focus({ preventScroll: !reveals });
    else if (framesLeft > 0) frame = requestAnimationFrame(() => focus(key, framesLeft - 1));
  };
  if (stack !== undefined) focus(stack, FRAMES_TO_RENDER);
  return () => cancelAnimationFrame(frame);
}

function noteFocus({ target }: FocusEvent): void {
  if (target instanceof HTMLElement) currentStack = target.dataset['stack'] ?? currentStack;
}

function scrollBoxes(): Element[] {
  return [...document.querySelectorAll('main .rows, main .graph')];
}
