import type { RunView, ShownStatus } from '@terrapulse/dashboard/views';
import { count } from '@terrapulse/text';
import type { ReactNode } from 'react';
import { useAction } from '../../api/hooks';
import { ChangeCounts } from '../../components/badges';
import { Confirm } from '../../components/confirm';
import { Findings } from '../../policies/findings';
import { describeOptions, keyOf, escapeControls } from '../../text';
import { RecoverButton } from './recover-button';
import { RunAgain } from './run-again';

interface ActionsProps {
  view: RunView;
  status: ShownStatus;
  /** The id of the plan that the user has seen in full. Only that plan can be approved. */
  shownPlan: string | undefined;
  onApproved: () => void;
}

export function Actions({ view, status, shownPlan, onApproved }: ActionsProps): ReactNode {
  const { namespace, uid, spec } = view;
  const stack = { namespace, name: spec.stack };
  const path = `runs/${keyOf(view)}`;
  const approve = useAction(path, 'approve', onApproved);
  const cancel = useAction(path, 'cancel');
  const { plan, warnings = [] } = status;
  const options = describeOptions({ ...status.options, destroy: status.destroy ?? status.options?.destroy });
  const readOnly = !view.mayChange && `You may not change Runs in namespace ${namespace}.`;
  // The Recover button starts a recovery Run, which imports what a killed apply left out of the state. One recovery may
  // not import everything, so the page of a recovery Run offers the button too, under two conditions. The Run must have
  // ended (`view.rerun` is set). And no resource may be waiting for the user's decision (`unresolved`), because the
  // page then shows a form for those decisions instead.
  const needsAnother = view.rerun && view.recovery?.unresolved === 0;
  const recover = view.offersRecovery && (!spec.recover || needsAnother) && (
    <RecoverButton
      stack={stack}
      disabledReason={!view.mayRun && `You may not create Runs in namespace ${namespace}.`}
    />
  );
  if (view.rerun && view.isPreview) return null;
  if (view.rerun) {
    return (
      <div className="buttons">
        {!view.recovery && <RunAgain view={view} rerun={view.rerun} />}
        {recover}
      </div>
    );
  }
  const unread = view.waitsForPerson && shownPlan !== plan?.id && 'To approve, look at the whole plan.';
  const destroys = plan && plan.changes.delete + plan.changes.replace + plan.changes.forget > 0;
  return (
    <div className="buttons">
      {(readOnly || unread) && <span className="muted">{readOnly || unread}</span>}
      <Confirm
        key="cancel"
        label={spec.cancel ? 'Cancelling…' : 'Cancel'}
        title={`Cancel ${keyOf(view)}?`}
        confirmLabel="Cancel the Run"
        kind="danger"
        disabledReason={readOnly || (spec.cancel && 'It has been told to stop.')}
        action={cancel}
        body={{ uid }}
      >
        <p>
          {view.isPreview
            ? 'The pull request gets no plan for this Stack.'
            : 'An apply is interrupted once, and saves its state.'}{' '}
          The Run is not tried again until someone asks.
        </p>
      </Confirm>
      {recover}
      {view.waitsForPerson && plan && (
        <Confirm
          key={plan.id}
          label="Approve"
          title={`Apply ${plan.id} to ${keyOf(stack)}?`}
          confirmLabel={`Apply ${plan.id}`}
          kind="primary"
          disabledReason={
            readOnly ||
            (shownPlan !== plan.id && 'Bring the plan on screen first, with no search that hides a part of it.')
          }
          action={approve}
          body={{ uid, planId: shownPlan }}
        >
          <p>
            <ChangeCounts changes={plan.changes} />
          </p>
          {view.recovery && <p>{view.recovery.summary}</p>}
          {options && <p className="notice warn">This is no ordinary plan: {options}.</p>}
          {view.review?.refusal && <p className="notice warn">{escapeControls(view.review.refusal)}</p>}
          {plan.hold && <p className="notice warn">{escapeControls(plan.hold)}</p>}
          {status.policy && <Findings findings={status.policy.findings} omitted={status.policy.omitted} />}
          {warnings.length > 0 && <p className="notice warn">This Run has {count(warnings.length, 'warning')}.</p>}
          {destroys && <p className="notice bad">It deletes, replaces or forgets resources.</p>}
        </Confirm>
      )}
    </div>
  );
}
