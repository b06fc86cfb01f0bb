import { useMutation } from '@tanstack/react-query';
import type { Session } from '@terrapulse/dashboard/views';
import { useEffect, type ReactNode } from 'react';
import { ApiError, call } from '../api/client';
import { HAS_LOGIN, noteSignedIn, signOut } from '../api/login';

/** Shows as whom the dashboard acts. In the shared dashboard, it also has the button that signs out. */
export function SignedInUser({ session }: { session: Session | undefined }): ReactNode {
  const { mutate, isPending, error } = useMutation({ mutationFn: () => signOut(endSession) });
  const user = session?.user;
  useEffect(() => {
    if (user !== undefined) noteSignedIn();
  }, [user]);
  if (!HAS_LOGIN || !session) return <span className="who">{session && `${session.user} · ${session.target}`}</span>;
  return (
    <span className="signed-in">
      {error ? (
        <span className="bad" role="alert" title={error.message}>
          Still signed in: {error.message}
        </span>
      ) : (
        <span title={`Signed in as ${session.user}`}>{session.user}</span>
      )}
      <button type="button" disabled={isPending} onClick={() => mutate()}>
        Sign out
      </button>
    </span>
  );
}

async function endSession(): Promise<void> {
  await call('sign-out', {}).catch((error: unknown) => {
    // A session that has already ended needs no sign-out.
    if (!(error instanceof ApiError && error.kind === 'unauthorized')) throw error;
  });
}
