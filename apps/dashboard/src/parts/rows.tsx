import { useVirtualizer } from '@tanstack/react-virtual';
import { useEffect, useRef, type ReactNode } from 'react';

interface RowsProps {
  label: string;
  className: string;
  count: number;
  rowHeight: number;
  /** A row may be higher, and is measured. */
  grows?: boolean;
  render: (index: number) => ReactNode;
  /** Keeps a row, and its focus, the same element when those above it change. */
  keyAt?: (index: number) => string;
  /** A row to bring into view whenever this changes. */
  reveal?: number;
  onScroll?: (isAtEnd: boolean) => void;
}

/** A list of any length, of which only the rows in view exist. */
export function Rows({
  label,
  className,
  count,
  rowHeight,
  grows,
  render,
  keyAt,
  reveal,
  onScroll,
}: RowsProps): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  const virtualizer = useVirtualizer({
    count,
    getScrollElement: () => box.current,
    estimateSize: () => rowHeight,
    overscan: 12,
  });
  useEffect(() => {
    if (reveal !== undefined) virtualizer.scrollToIndex(reveal, { align: 'center' });
  }, [reveal, virtualizer]);
  const items = virtualizer.getVirtualItems();
  return (
    <div
      ref={box}
      className={`rows ${className}`}
      role="region"
      aria-label={label}
      tabIndex={0}
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) =>
        onScroll?.(scrollHeight - scrollTop - clientHeight < 2 * rowHeight)
      }
    >
      <div className="track" style={{ height: virtualizer.getTotalSize(), paddingTop: items[0]?.start }}>
        {items.map(({ index }) => (
          <div
            key={keyAt?.(index) ?? index}
            data-index={index}
            ref={grows ? virtualizer.measureElement : undefined}
            style={grows ? undefined : { height: rowHeight }}
          >
            {render(index)}
          </div>
        ))}
      </div>
    </div>
  );
}
