import type { PlanDigestItem } from '@terrapulse/api';
import { clip, nameSome } from '@terrapulse/text';

const MAX_LINES = 20;
const MAX_LINE_LENGTH = 300;

/** Returns a sentence for each way in which a plan differs from its preview. Differences in the changes come first. */
export function differencesBetween(preview: PlanDigestItem[], plan: PlanDigestItem[]): string[] {
  const keyOf = ({ subject, action, digest }: PlanDigestItem): string => JSON.stringify([subject, action, digest]);
  const without = (items: PlanDigestItem[], others: PlanDigestItem[]): PlanDigestItem[] => {
    const known = new Set(others.map(keyOf));
    return items.filter((item) => !known.has(keyOf(item)));
  };
  const [added, dropped] = [without(plan, preview), without(preview, plan)];
  const previewed = new Map(dropped.map((item) => [item.subject, item]));
  const planned = new Set(added.map(({ subject }) => subject));
  const lines = [
    ...added.flatMap((item) => (item.action ? describeChange(item, previewed.get(item.subject)) : [])),
    ...dropped
      .filter(({ subject, action }) => action && !planned.has(subject))
      .map(({ subject, action = '' }) => `${subject}: only the preview would ${action} it.`),
    // A preview without changes has no digest, so nothing is known of what it was made from.
    ...added
      .filter(({ action }) => !action && preview.length > 0)
      .map((item) => `${item.subject} differ${describeAttributes(item, previewed.get(item.subject))}.`),
  ].map((line) => clip(line, MAX_LINE_LENGTH));
  return lines.length <= MAX_LINES
    ? lines
    : [...lines.slice(0, MAX_LINES - 1), `And ${lines.length - MAX_LINES + 1} more.`];
}

function describeChange(planned: PlanDigestItem, previewed: PlanDigestItem | undefined): string {
  const { subject, action = '' } = planned;
  if (!previewed) return `${subject}: only this plan would ${action} it.`;
  if (previewed.action !== action)
    return `${subject}: this plan would ${action} it, and the preview would ${previewed.action ?? ''} it.`;
  return `${subject}: the old or new values differ${describeAttributes(planned, previewed)}.`;
}

function describeAttributes({ attributes: one }: PlanDigestItem, previewed: PlanDigestItem | undefined): string {
  const other = previewed?.attributes;
  const names = one && other ? Object.keys({ ...one, ...other }).filter((name) => one[name] !== other[name]) : [];
  return names.length > 0 ? ` in ${nameSome(names.sort(), names.length, 5)}` : '';
}
