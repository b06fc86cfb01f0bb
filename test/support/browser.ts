import { installChromium } from '@terrapulse/tools';
import { chromium, type Browser, type BrowserContextOptions, type Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { until } from './wait';

/**
 * Flags that turn off Chromium's background traffic. They also stop Chromium from resolving any name except localhost
 * and those under .test, which all resolve to loopback.
 */
const QUIET = [
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1',
];

let launching: Promise<Browser> | undefined;

/** Closes the shared browser. Each test file that opens a page must call this in `afterAll`. */
export async function closeBrowser(): Promise<void> {
  const launched = launching;
  launching = undefined;
  await (await launched)?.close();
}

/**
 * Opens `url` in a new browser context. The test fails if the page throws, violates its Content Security Policy, or
 * sends a request to a host other than loopback.
 */
export async function openPage(url: string, options: BrowserContextOptions = {}): Promise<Page> {
  launching ??= installChromium().then((executablePath) => chromium.launch({ executablePath, args: QUIET }));
  const context = await (await launching).newContext({ viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(90_000);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  page.on(
    'request',
    (request) => /^https?:\/\/(127\.0\.0\.1|[\w.]+\.test):/.test(request.url()) || faults.push(request.url()),
  );
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return page;
}

/** Waits for `serve` or `ui` to print the dashboard's link, and returns the link. */
export function linkOf({ seen }: { seen: { stdout: string } }): Promise<string> {
  return until(() => /http:\S+#token=\S+/.exec(seen.stdout)?.[0]);
}

export const button = (page: Page, name: string | RegExp) => page.getByRole('button', { name, exact: true });
export const region = (page: Page, name: string | RegExp) => page.getByRole('region', { name, exact: true });

export function shows(scope: Pick<Page, 'getByText'>, text: string | RegExp): Promise<void> {
  return scope.getByText(text).filter({ visible: true }).first().waitFor();
}

export function showsState(page: Page, state: string): Promise<void> {
  return shows(page.locator('.heading'), new RegExp(`^${state}$`));
}
