import type { Rerun, RunView } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';
import { useLocation } from 'wouter';
import { useAction } from '../../api/hooks';
import { Confirm } from '../../components/confirm';
import { describeOptions, keyOf, runPath, stackPath } from '../../text';

const UNREVIEWED = {
  Auto: 'The approval mode is Auto, so the new plan is applied without review, unless it is held for approval.',
  AutoUnlessDestructive:
    'The approval mode is AutoUnlessDestructive, so the new plan is applied without review, unless it is destructive or held for approval.',
  Reviewed:
    'The approval mode is Reviewed, so the new plan is applied at once if it equals the preview that a reviewer approved.',
  Destroy:
    'The Stack is being deleted, so its resources are destroyed without review, unless the plan is held for approval.',
};

export function RunAgain({ view, rerun }: { view: RunView; rerun: Rerun }): ReactNode {
  const { namespace, uid, spec } = view;
  const stack = { namespace, name: spec.stack };
  const [, navigate] = useLocation();
  const again = useAction<{ run?: string }>(`runs/${keyOf(view)}`, 'again', ({ run }) =>
    navigate(run ? runPath({ namespace, name: run }) : stackPath(stack)),
  );
  const unreviewed = rerun.type === 'retry' ? rerun.unreviewed : undefined;
  const disabledReason =
    rerun.type === 'refused' ? rerun.why : !view.mayRun && `You may not create Runs in namespace ${namespace}.`;
  const repeated = spec.recover ? 'recover what an interrupted apply left' : describeOptions(spec);
  return (
    <>
      {disabledReason && <span className="muted">{disabledReason}</span>}
      <Confirm
        label="Run again"
        title={`Run ${keyOf(stack)} again?`}
        confirmLabel={unreviewed === undefined ? 'Run' : unreviewed === 'Destroy' ? 'Run and destroy' : 'Run and apply'}
        kind={unreviewed && 'danger'}
        disabledReason={disabledReason}
        action={again}
        body={{ uid, unreviewed }}
      >
        <Consequences rerun={rerun} />
        {repeated && <p className="notice warn">As this Run did: {repeated}.</p>}
      </Confirm>
    </>
  );
}

function Consequences({ rerun }: { rerun: Rerun }): ReactNode {
  if (rerun.type === 'refused') return <p>{rerun.why}</p>;
  const others = rerun.waitingFor.join(', ');
  if (rerun.type === 'retry') {
    return (
      <>
        <p>The Stack makes a new plan. {!rerun.unreviewed && 'Nothing is applied without an approval.'}</p>
        {others && <p className="notice warn">It first waits for {others}.</p>}
        {rerun.unreviewed && <p className="notice bad">{UNREVIEWED[rerun.unreviewed]}</p>}
      </>
    );
  }
  return (
    <>
      <p>
        This makes a one-off Run from the Stack's current source and inputs. Its plan waits for an approval, in place of
        any that is waiting.
      </p>
      {rerun.isSuspended && <p className="notice warn">The Stack is suspended, and stays so. This Run goes ahead.</p>}
      {others && <p className="notice warn">The Stack is waiting for {others}, and this Run does not.</p>}
    </>
  );
}
