import { useEffect, useState } from 'react';
import { useSearchParams } from 'wouter';

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Terrapulse`;
  }, [title]);
}

/** A choice that is kept in the address, so that a link has it too. */
export function useParameter(name: string): [string, (value: string) => void] {
  const [parameters, setParameters] = useSearchParams();
  const set = (value: string): void => {
    const next = new URLSearchParams(location.search);
    if (value === '') next.delete(name);
    else next.set(name, value);
    setParameters(next, { replace: true });
  };
  return [parameters.get(name) ?? '', set];
}

export function useNow(intervalMs = 1000): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), intervalMs);
    return () => clearInterval(timer);
  }, [intervalMs]);
  return now;
}

export const STEPS: Record<string, number | undefined> = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 };

/** `/` goes to the search box, and `j` and `k` to the next and the previous row. */
export function useShortcuts(): void {
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const { key, target, ctrlKey, metaKey, altKey } = event;
      if (ctrlKey || metaKey || altKey || !(target instanceof HTMLElement) || target.closest('dialog, select')) return;
      const rows = [...document.querySelectorAll<HTMLElement>('[data-row]')];
      const isTyping = target.matches('input');
      // Elsewhere the arrows scroll, and in a box the letters type.
      const steps = key.startsWith('Arrow') ? isTyping || rows.includes(target) : !isTyping;
      const step = steps ? STEPS[key] : undefined;
      const next =
        key === '/' && !isTyping
          ? document.querySelector<HTMLElement>('input[type=search]')
          : step && rows[Math.max(0, rows.indexOf(target) + step)];
      if (!next) return;
      event.preventDefault();
      next.focus();
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
}
