import type { PlanRef } from '@terrapulse/api';
import type { GroupApproval, PlanGroup, PlanSection, ReviewView, VaryingValue } from '@terrapulse/dashboard/views';
import { count } from '@terrapulse/text';
import type { ReactNode } from 'react';
import { useAction } from '../api/hooks';
import { Badge } from '../components/badges';
import { Confirm } from '../components/confirm';
import { Prose } from '../components/prose';
import { Findings } from '../policies/findings';
import { planLines } from '../run/plan/lines';
import { StackLinks } from '../stack/links';
import { escapeControls } from '../text';

const stackOf = ({ namespace, stack }: PlanRef): string => `${namespace}/${stack}`;

export function Group({
  group,
  findings = [],
  approvable,
}: {
  group: PlanGroup;
  findings?: ReviewView['findings'][string];
  approvable: string[];
}): ReactNode {
  const { id, title, plans, isDestructive, cautions, notes, diff, varying } = group;
  const approve = useAction<GroupApproval>('review', 'approve');
  const stacks = plans.map(stackOf);
  return (
    <section className="card group" aria-label={title}>
      <div className="heading">
        <h2>{title}</h2>
        {isDestructive && <Badge tone="bad">Destructive</Badge>}
        <code className="muted">{id}</code>
      </div>
      <p>
        <StackLinks stacks={stacks} />
      </p>
      {[...cautions, ...notes].map((text) => (
        <p key={text} className={`notice ${cautions.includes(text) ? 'warn' : 'quiet'}`}>
          <Prose text={text} />
        </p>
      ))}
      <Findings findings={findings} />
      {plans.length > 1 && <h3>The plan of {stacks[0]}</h3>}
      {diff.map((section, index) => (
        <Section key={index} section={section} />
      ))}
      {plans.length > 1 && <h3>{varying.length > 0 ? 'Values that differ' : 'No changed value differs'}</h3>}
      {varying.map((value, index) => (
        <Varying key={index} varying={value} />
      ))}
      {approve.data && <Outcome approval={approve.data} />}
      {!approve.data && diff.length > 0 && (
        <div className="buttons">
          <Confirm
            label={`Approve ${count(plans.length, 'plan')}`}
            title={`Apply ${title}?`}
            confirmLabel={`Apply ${count(plans.length, 'plan')}`}
            kind={isDestructive ? 'danger' : 'primary'}
            disabledReason={
              !plans.some(({ namespace }) => approvable.includes(namespace)) && 'You may not approve these plans.'
            }
            action={approve}
            body={{ id, plans }}
          >
            {isDestructive && <p className="notice bad">This deletes, replaces or forgets resources.</p>}
            <p>
              Exactly the listed plans are applied, in waves that stop at the first failure. A plan that has been
              replaced since the listing is left out.
            </p>
          </Confirm>
        </div>
      )}
    </section>
  );
}

function Section({ section: { action, title, lines } }: { section: PlanSection }): ReactNode {
  return (
    <div className="code wrapped diff">
      {action === 'other' && <div className="line">{escapeControls(title)}:</div>}
      {planLines(lines).map(({ text, kind = '' }, index) => (
        <div key={index} className={`line ${kind}`}>
          {escapeControls(text)}
        </div>
      ))}
    </div>
  );
}

function Varying({ varying: { subject, attribute, values } }: { varying: VaryingValue }): ReactNode {
  return (
    <table className="varying">
      <caption className="code">{escapeControls(`${subject}: ${attribute}`)}</caption>
      <tbody>
        {values.map(({ value, stacks }) => (
          <tr key={value}>
            <td className="code">{escapeControls(value)}</td>
            <td>
              <StackLinks stacks={stacks} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Outcome({ approval: { waves, skipped } }: { approval: GroupApproval }): ReactNode {
  return (
    <div className={`notice ${skipped.length > 0 ? 'warn' : 'good'}`} role="status">
      <strong>Approved {count(waves.flat().length, 'plan')}.</strong>
      {waves.map((wave, index) => (
        <p key={index}>
          Wave {index + 1}: <StackLinks stacks={wave.map(stackOf)} />
        </p>
      ))}
      {skipped.map(({ plan, why }) => (
        <p key={plan.planId}>
          Not approved: <StackLinks stacks={[stackOf(plan)]} />. <Prose text={why} />
        </p>
      ))}
    </div>
  );
}
