import { describe, expect, it } from 'vitest';
import { spanAt, Windows } from './windows';

const BERLIN = 'Europe/Berlin';
const window = (kind: 'Allow' | 'Deny', schedule: string, duration: string, timeZone = 'UTC') => ({
  kind,
  schedule,
  duration,
  timeZone,
});
type Spec = ReturnType<typeof window>;

function describeAt(time: string, ...policies: Spec[][]): string {
  const now = Date.parse(time);
  const { open, until, isExact } = spanAt(
    policies.map((specs) => new Windows(specs, now)),
    now,
  );
  return `${open ? 'open' : 'closed'} until ${isExact ? new Date(until).toISOString().slice(0, 16) : 'further notice'}`;
}

describe('office hours in Berlin', () => {
  const hours = [window('Allow', '0 8 * * 1-4', '9h', BERLIN)];

  it.each([
    ['2027-03-25T06:59:59.999Z', 'closed until 2027-03-25T07:00'],
    ['2027-03-25T07:00:00.000Z', 'open until 2027-03-25T16:00'],
    ['2027-03-25T15:59:59.999Z', 'open until 2027-03-25T16:00'],
    // Summer time begins on Sunday 28 March, so Monday's 08:00 is an hour earlier in UTC.
    ['2027-03-25T16:00:00.000Z', 'closed until 2027-03-29T06:00'],
    ['2027-03-29T06:00:00.000Z', 'open until 2027-03-29T15:00'],
    // It ends on Sunday 31 October.
    ['2027-10-28T14:59:00.000Z', 'open until 2027-10-28T15:00'],
    ['2027-10-28T15:00:00.000Z', 'closed until 2027-11-01T07:00'],
    ['2027-11-01T06:30:00.000Z', 'closed until 2027-11-01T07:00'],
  ])('at %s are %s', (time, expected) => {
    expect(describeAt(time, hours)).toBe(expected);
  });
});

describe('a window that opens in the hour in which the clocks change', () => {
  const night = [window('Allow', '30 2 * * *', '20m', BERLIN)];

  it.each([
    ['2027-03-28T00:00:00Z', 'closed until 2027-03-28T01:00'],
    ['2027-03-28T01:00:00Z', 'open until 2027-03-28T01:20'],
    ['2027-03-28T01:19:00Z', 'open until 2027-03-28T01:20'],
    ['2027-03-28T01:35:00Z', 'closed until 2027-03-29T00:30'],
  ])('opens at the change if its time is skipped: at %s it is %s', (time, expected) => {
    expect(describeAt(time, night)).toBe(expected);
  });

  it.each([
    ['2027-10-31T00:00:00Z', 'closed until 2027-10-31T00:30'],
    ['2027-10-31T00:45:00Z', 'open until 2027-10-31T00:50'],
    ['2027-10-31T00:50:00Z', 'closed until 2027-11-01T01:30'],
    ['2027-10-31T01:10:00Z', 'closed until 2027-11-01T01:30'],
    ['2027-10-31T01:35:00Z', 'closed until 2027-11-01T01:30'],
  ])('opens once if its time is repeated: at %s it is %s', (time, expected) => {
    expect(describeAt(time, night)).toBe(expected);
  });
});

it.each([
  ['2027-03-13T12:00:00Z', 'closed until 2027-03-15T13:00'],
  ['2027-11-06T12:00:00Z', 'closed until 2027-11-08T12:00'],
])('lasts for its duration in real time while the clocks change: at %s, %s', (time, expected) => {
  // Friday 17:00 plus 63 hours is Monday 08:00 in any other week.
  expect(describeAt(time, [window('Deny', '0 17 * * 5', '63h', 'America/New_York')])).toBe(expected);
});

it.each(['2027-03-28', '2027-10-31'])('keeps a freeze of a whole day closed all through %s', (day) => {
  const freeze = new Windows([window('Deny', `* * ${day.slice(8)} ${day.slice(5, 7)} *`, '1m', BERLIN)], 0);
  const minutes = Array.from({ length: 240 }, (_, minute) => Date.parse(`${day}T00:00:30Z`) + minute * 60_000);
  expect(minutes.filter((time) => freeze.at(time).open).map((time) => new Date(time).toISOString())).toEqual([]);
});

it('lets a Deny window win, and follows a freeze to its end', () => {
  const specs = [window('Allow', '0 8 * * 1-5', '9h'), window('Deny', '* * 24-31 12 *', '1h')];
  expect(describeAt('2027-12-23T09:00:00Z', specs)).toBe('open until 2027-12-23T17:00');
  expect(describeAt('2027-12-27T09:00:00Z', specs)).toBe('closed until 2028-01-03T08:00');
});

it("opens only when every Policy's windows are open", () => {
  const [mornings, late] = [[window('Allow', '0 8 * * *', '4h')], [window('Allow', '0 11 * * 3', '4h')]];
  expect(describeAt('2027-01-04T09:00:00Z', mornings, late)).toBe('closed until 2027-01-06T11:00');
  expect(describeAt('2027-01-06T11:00:00Z', mornings, late)).toBe('open until 2027-01-06T12:00');
  expect(describeAt('2027-01-04T09:00:00Z', mornings, [window('Allow', '0 20 * * *', '1h')])).toBe(
    'closed until further notice',
  );
});

it.each([
  [window('Allow', '0 25 * * *', '1h'), 'spec.windows[0] is not valid: Invalid value for hour: 25'],
  [window('Deny', '0 8 * * *', '1h', 'Europe/Berln'), 'Invalid time zone specified: Europe/Berln'],
  [window('Deny', '0 8 30 2 *', '1h'), 'The schedule "0 8 30 2 *" never occurs.'],
])('refuses %j', (spec, message) => {
  expect(() => new Windows([spec], Date.now())).toThrow(message);
});
