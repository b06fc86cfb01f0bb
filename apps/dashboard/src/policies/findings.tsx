import type { PolicyFinding, PolicyVerdict } from '@terrapulse/api';
import { count } from '@terrapulse/text';
import type { ReactNode } from 'react';
import { Badge, type Tone } from '../components/badges';
import { Countdown } from '../components/time';
import { StackLinks } from '../stack/links';
import { escapeControls } from '../text';

const EFFECTS: Record<PolicyFinding['effect'], { label: string; tone: Tone }> = {
  Deny: { label: 'Denied', tone: 'bad' },
  Hold: { label: 'Held', tone: 'warn' },
  Warn: { label: 'Warning', tone: 'quiet' },
};

interface FindingsProps {
  /** `stacks` says in which plans of a group the rule found something. */
  findings: (PolicyFinding & { stacks?: string[] })[];
  title?: ReactNode;
  omitted?: number;
}

/** Lists what Policies found in a plan. A rule's message is shown as plain text, because it can quote the plan. */
export function Findings({ findings, title = 'Policy results', omitted = 0 }: FindingsProps): ReactNode {
  const worst = (['Deny', 'Hold', 'Warn'] as const).find((one) => findings.some(({ effect }) => effect === one));
  if (worst === undefined) return null;
  return (
    <section className={`notice findings ${EFFECTS[worst].tone}`} aria-label="Policy results">
      <h2>{title}</h2>
      <ul tabIndex={0} aria-label="Findings">
        {findings.map(({ policy, effect, message, stacks }, index) => (
          <li key={index}>
            <Badge tone={EFFECTS[effect].tone}>{EFFECTS[effect].label}</Badge>
            <p>
              {escapeControls(message)} <span className="muted">· {policy}</span>
              {stacks && (
                <>
                  <span className="muted">, in </span>
                  <StackLinks stacks={stacks} />
                </>
              )}
            </p>
          </li>
        ))}
      </ul>
      {omitted > 0 && <p>And {omitted.toLocaleString('en')} more.</p>}
    </section>
  );
}

/** Says in a few words how a plan fared, or returns undefined if no Policy judged it. */
export function describeVerdict(verdict: PolicyVerdict | undefined): string | undefined {
  if (!verdict?.policies.length) return undefined;
  const { policies, findings, omitted = 0 } = verdict;
  return findings.length === 0 ? `passed ${policies.join(', ')}` : count(findings.length + omitted, 'finding');
}

export function WindowNotice({ window }: { window: { message: string; opensAt?: string } }): ReactNode {
  return (
    <p className="notice warn">
      {escapeControls(window.message)}{' '}
      {window.opensAt && (
        <>
          Opens: <Countdown time={window.opensAt} />
        </>
      )}
    </p>
  );
}
