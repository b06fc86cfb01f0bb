import { describeChanges, type NotifierEvent } from '@terrapulse/api';
import type { Batch, StackEvent } from '../events/event';
import { commandOf, urlOf, type Origin } from './links';

/** A batch as people read it in a chat. Every string is plain text, which a format must not let its service interpret. */
export interface Digest {
  /** Holds only our own words and the names of objects. */
  title: string;
  sections: Section[];
  footer: string;
}

export interface Section {
  type: NotifierEvent;
  heading: string;
  lines: string[];
  /** The labels hold only our own words and the names of objects. */
  links: { label: string; url: string }[];
}

interface Detail {
  groupBy: (event: StackEvent) => unknown[];
  /** How many Stacks each section names. */
  listed: number;
  explains: boolean;
}

/** From the fullest to the shortest. The last two give at most one short section for each type of event. */
const DETAILS: Detail[] = [
  { groupBy: (event) => [event.reason, causeOf(event)], listed: 20, explains: true },
  { groupBy: ({ reason }) => [reason], listed: 10, explains: true },
  { groupBy: ({ reason }) => [reason], listed: 3, explains: true },
  { groupBy: () => [], listed: 1, explains: false },
  { groupBy: () => [], listed: 0, explains: false },
];
const MAX_SECTIONS = 10;
/** Well within the 28 KB that Teams accepts, even if it counts two bytes for each character. */
export const MAX_CHAT_BYTES = 12_000;

const VERBS: Record<NotifierEvent, [one: string, many: string]> = {
  Failed: ['failed', 'failed'],
  AwaitingApproval: ['waits for approval', 'wait for approval'],
  Drifted: ['has drifted', 'have drifted'],
  Applied: ['was applied', 'were applied'],
  Recovered: ['has recovered', 'have recovered'],
};

/** Returns the body of a chat message, with as much detail as fits. `render` gives a service's payload for a digest. */
export function chatBody(batch: Batch, origin: Origin, render: (digest: Digest) => object): string {
  let body = '';
  for (const detail of DETAILS) {
    const digest = digestOf(batch, origin, detail);
    if (digest.sections.length > MAX_SECTIONS) continue;
    body = JSON.stringify(render(digest));
    if (Buffer.byteLength(body) <= MAX_CHAT_BYTES) break;
  }
  return body;
}

type Group = [StackEvent, ...StackEvent[]];

/** Leaves out the plans that no longer wait, as a later event of their Stack shows. An outage can leave such a backlog. */
function withoutOutdated(events: StackEvent[]): StackEvent[] {
  const latest = new Map(events.map((event) => [event.stack, event]));
  return events.filter((event) => event.type !== 'AwaitingApproval' || latest.get(event.stack) === event);
}

function digestOf({ events: all, dropped }: Batch, origin: Origin, detail: Detail): Digest {
  const events = withoutOutdated(all);
  const groups = grouped(events, (event) => [isDestroyed(event), ...detail.groupBy(event)]);
  const losses = Object.entries(dropped).map(([type, count]) => `${count} ${type}`);
  const note = losses.length > 0 ? ` Further events were dropped: ${losses.join(', ')}.` : '';
  return {
    title: grouped(events, (event) => [isDestroyed(event)])
      .map((group) => headingOf(group, origin))
      .join('; '),
    sections: groups.map((group) => sectionOf(group, origin, detail)),
    footer: `Terrapulse Notifier ${origin.namespace}/${origin.notifier}.${note}`,
  };
}

/** Groups come in the order of their last events, so that a Stack's latest news is read last. */
function grouped(events: StackEvent[], keyOf: (event: StackEvent) => unknown[]): Group[] {
  const groups = new Map<string, Group>();
  for (const event of events) {
    const key = JSON.stringify([event.type, ...keyOf(event)]);
    const group = groups.get(key);
    group?.push(event);
    groups.delete(key);
    groups.set(key, group ?? [event]);
  }
  return [...groups.values()];
}

/** Returns why a Stack failed or a plan is held, without the name and numbers that differ though the cause is one. */
function causeOf({ type, stack, message = '' }: StackEvent): string {
  return type === 'Failed' || type === 'AwaitingApproval' ? message.replaceAll(stack, '').replace(/\d+/g, '') : '';
}

const isDestroyed = ({ type, destroy }: StackEvent): boolean => type === 'Applied' && destroy === true;

function headingOf(group: Group, { namespace }: Origin): string {
  const [first] = group;
  const [one, many] = isDestroyed(first) ? ['was destroyed', 'were destroyed'] : VERBS[first.type];
  const count = new Set(group.map(({ stack }) => stack)).size;
  const reason = first.reason && group.every((event) => event.reason === first.reason) ? `: ${first.reason}` : '';
  return `${count === 1 ? `Stack ${namespace}/${first.stack} ${one}` : `${count} Stacks in ${namespace} ${many}`}${reason}`;
}

function sectionOf(group: Group, origin: Origin, { listed, explains }: Detail): Section {
  // A Stack may be in the group twice, and its earlier failure may have been mended.
  const latest = group.at(-1) ?? group[0];
  const differs = group.some((event) => event.message !== latest.message);
  const isAlone = group.length === 1;
  const shown = group.slice(0, listed);
  const links = shown.flatMap((event) => {
    const url = urlOf(event, origin);
    return url === undefined ? [] : { label: isAlone ? 'Open in the dashboard' : event.stack, url };
  });
  const ofLatest = isAlone ? '' : ` (${latest.stack})`;
  const lines = [
    isAlone
      ? factsOf(latest).join(' · ')
      : shown.map((event) => [event.stack, ...factsOf(event).slice(0, 3)].join(' · ')).join('\n'),
    listed > 0 && group.length > listed && `… and ${group.length - listed} more`,
    explains && latest.message && `${latest.type === 'Failed' ? 'Cause' : 'Status'}${ofLatest}: ${latest.message}`,
    explains && latest.fix && `${latest.type === 'Failed' ? 'Fix' : 'Next'}${ofLatest}: ${latest.fix}`,
    explains && differs && latest.type === 'Failed' && 'The messages of the other failures are not the same.',
    links.length === 0 && `Details${ofLatest}: ${commandOf(latest, origin)}`,
  ];
  return { type: latest.type, heading: headingOf(group, origin), lines: lines.flatMap((line) => line || []), links };
}

/** The facts that matter most come first, because a list of Stacks shows only the first few. */
function factsOf({ changes, approver, run, trigger, destroy, planId, revision }: StackEvent): string[] {
  return [
    changes && describeChanges(changes),
    approver && `approved by ${approver}`,
    run && `${trigger === 'OneOff' ? 'one-off ' : ''}${destroy ? 'destroy ' : ''}Run ${run}`,
    planId && `plan ${planId}`,
    revision && `revision ${revision}`,
  ].flatMap((fact) => fact || []);
}
