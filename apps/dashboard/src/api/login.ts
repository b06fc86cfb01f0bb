/** Set from a sign-out until the next login, so that the person's other tabs do not sign them in again. */
const SIGNED_OUT_KEY = 'terrapulse-signed-out';
const SIGNED_OUT_PAGE = '/auth/signed-out';

/** True for the shared dashboard. False under `terrapulse ui` and `terrapulse serve`, which use a token. */
export const HAS_LOGIN = document.querySelector('meta[name="terrapulse-login"][content="oidc"]') !== null;

let isLeaving = false;

/** Goes to the login, which returns to this page. A hidden tab waits until it is shown, so that tabs take turns. */
export function goToLogin(): void {
  if (document.hidden) document.addEventListener('visibilitychange', goToLogin, { once: true });
  if (document.hidden || isLeaving) return;
  isLeaving = true;
  const login = `/auth/login?next=${encodeURIComponent(location.pathname + location.search)}`;
  location.replace(localStorage.getItem(SIGNED_OUT_KEY) === null ? login : SIGNED_OUT_PAGE);
}

export function noteSignedIn(): void {
  localStorage.removeItem(SIGNED_OUT_KEY);
}

/** Calls `endSession`, and then leaves the page. If that fails, the person is still signed in, and this rejects. */
export async function signOut(endSession: () => Promise<unknown>): Promise<void> {
  isLeaving = true;
  localStorage.setItem(SIGNED_OUT_KEY, 'true');
  try {
    await endSession();
  } catch (error) {
    isLeaving = false;
    noteSignedIn();
    throw error;
  }
  location.replace(SIGNED_OUT_PAGE);
}
