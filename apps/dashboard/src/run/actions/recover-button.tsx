import type { RecoverSpec, Ref } from '@terrapulse/api';
import { count } from '@terrapulse/text';
import type { ReactNode } from 'react';
import { useLocation } from 'wouter';
import { useAction } from '../../api/hooks';
import { Confirm } from '../../components/confirm';
import { keyOf, runPath } from '../../text';

interface RecoverButtonProps {
  stack: Ref;
  /** If this is set, the button is disabled and shows this text as its tooltip. */
  disabledReason?: string | false;
  /**
   * The user's answers for the resources that an earlier recovery could not import. If this is set, the button reads
   * "Try again with these" instead of "Recover".
   */
  answers?: RecoverSpec;
}

/**
 * A button that starts a recovery Run, which imports what a killed apply left out of the state. It then opens the page
 * of the new Run.
 */
export function RecoverButton({ stack, disabledReason, answers }: RecoverButtonProps): ReactNode {
  const [, navigate] = useLocation();
  const recover = useAction<{ run: string }>(`stacks/${keyOf(stack)}`, 'recover', ({ run }) =>
    navigate(runPath({ namespace: stack.namespace, name: run })),
  );
  const created = answers?.create?.length ?? 0;
  return (
    <Confirm
      label={answers ? 'Try again with these' : 'Recover'}
      title={`Recover ${keyOf(stack)}?`}
      confirmLabel="Plan the recovery"
      kind="primary"
      disabledReason={disabledReason}
      action={recover}
      body={{ answers }}
    >
      <p>
        This plans the import of what the interrupted apply made and the state lacks. The plan takes the place of any
        that is waiting, and nothing changes until it is approved.
      </p>
      {created > 0 && (
        <p className="notice warn">
          You chose to create {count(created, 'resource')} again. Any that still exists would then exist twice.
        </p>
      )}
    </Confirm>
  );
}
