import type { RunView, ShownStatus } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';
import { useLocation } from 'wouter';
import { useAction } from '../api/hooks';
import { ChangeCounts } from '../parts/badges';
import { Confirm } from '../parts/confirm';
import { describeOptions, keyOf, runPath, stackPath, visible } from '../text';

interface ActionsProps {
  view: RunView;
  status: ShownStatus;
  /** The id of the plan that is on screen. No other can be approved. */
  shownPlan: string | undefined;
  onApproved: () => void;
}

export function Actions({ view, status, shownPlan, onApproved }: ActionsProps): ReactNode {
  const { namespace, uid, spec } = view;
  const stack = { namespace, name: spec.stack };
  const path = `runs/${keyOf(view)}`;
  const [, navigate] = useLocation();
  const approve = useAction(path, 'approve', onApproved);
  const cancel = useAction(path, 'cancel');
  const again = useAction<{ run?: string }>(path, 'again', ({ run }) =>
    navigate(run ? runPath({ namespace, name: run }) : stackPath(stack)),
  );
  const { plan, finishedAt } = status;
  const options = describeOptions({ ...status.options, destroy: status.destroy ?? status.options?.destroy });
  const repeated = describeOptions(spec);
  const readOnly = !view.mayChange && `You may not change Runs in namespace ${namespace}.`;
  if (finishedAt) {
    return (
      <div className="buttons">
        <Confirm
          key="again"
          label="Run again"
          question={`Run ${keyOf(stack)} again?`}
          answer="Run"
          refusal={!view.mayRun && `You may not create Runs in namespace ${namespace}.`}
          action={again}
          body={{ uid }}
        >
          <p>
            It plans from the Stack's current source and inputs. If the Stack is stuck on this Run, its approval mode
            decides whether that plan is applied. Otherwise the plan waits for an approval, in place of any that is
            waiting.
          </p>
          {repeated && <p className="notice warn">As this Run did: {repeated}.</p>}
        </Confirm>
      </div>
    );
  }
  const destroys = plan && plan.changes.delete + plan.changes.replace + plan.changes.forget > 0;
  return (
    <div className="buttons">
      {readOnly && <span className="muted">{readOnly}</span>}
      <Confirm
        key="cancel"
        label={spec.cancel ? 'Cancelling…' : 'Cancel'}
        question={`Cancel ${keyOf(view)}?`}
        answer="Cancel the Run"
        kind="danger"
        refusal={readOnly || (spec.cancel && 'It has been told to stop.')}
        action={cancel}
        body={{ uid }}
      >
        <p>An apply is interrupted once, and saves its state. The Run is not tried again until someone asks.</p>
      </Confirm>
      {view.waitsForPerson && plan && (
        <Confirm
          key={plan.id}
          label="Approve"
          question={`Apply ${plan.id} to ${keyOf(stack)}?`}
          answer={`Apply ${plan.id}`}
          kind="primary"
          refusal={
            readOnly || (shownPlan !== plan.id && 'Open the plan first, with no search that hides a part of it.')
          }
          action={approve}
          body={{ uid, planId: shownPlan }}
        >
          <p>
            <ChangeCounts changes={plan.changes} />
          </p>
          {options && <p className="notice warn">This is no ordinary plan: {options}.</p>}
          {plan.hold && <p className="notice warn">{visible(plan.hold)}</p>}
          {destroys && <p className="notice bad">It deletes, replaces or forgets resources.</p>}
        </Confirm>
      )}
    </div>
  );
}
