import type { Session } from '@terrapulse/dashboard/views';
import { useEffect, useState, type ReactNode } from 'react';
import { Link, Route, Switch, useLocation } from 'wouter';
import { useFetch } from './api/hooks';
import { useShortcuts } from './browser';
import { Empty } from './components/loading';
import { OutageWarning } from './components/outage-warning';
import { SignedInUser } from './components/signed-in-user';
import { StorageWarning } from './components/storage-warning';
import { HistoryPage } from './history/history-page';
import icon from './icon.svg';
import { PoliciesPage } from './policies/policies-page';
import { PullRequestPage } from './pull-requests/pull-request-page';
import { PullRequestsPage } from './pull-requests/pull-requests-page';
import { ReviewPage } from './review/review-page';
import { RunPage } from './run/run-page';
import { RunnersPage } from './runners/runners-page';
import { StackSetsPage } from './stack-sets/stack-sets-page';
import { StackPage } from './stack/stack-page';
import { useSavedFilters } from './stacks/filters';
import { StacksPage } from './stacks/stacks-page';
import { keyOf } from './text';

const THEME_KEY = 'terrapulse-theme';
const SECTIONS = [
  { href: '/', label: 'Stacks', covers: /^\/($|stacks|runs\/)/, keepsFilters: true },
  { href: '/graph', label: 'Graph', covers: /^\/graph/, keepsFilters: true },
  { href: '/review', label: 'Review', covers: /^\/review/, keepsFilters: false },
  { href: '/pull-requests', label: 'Pull requests', covers: /^\/pull-requests/, keepsFilters: false },
  { href: '/history', label: 'History', covers: /^\/history/, keepsFilters: false },
  { href: '/stack-sets', label: 'Sets', covers: /^\/stack-sets/, keepsFilters: false },
  { href: '/policies', label: 'Policies', covers: /^\/policies/, keepsFilters: false },
  { href: '/runners', label: 'Runners', covers: /^\/runners/, keepsFilters: false },
];

export function App(): ReactNode {
  const [path] = useLocation();
  const { data: session } = useFetch<Session>('session');
  const filters = useSavedFilters();
  useShortcuts();
  return (
    <>
      <header className="top">
        <Link href="/" className="brand" aria-label="Terrapulse">
          <img src={icon} alt="" />
          <span>Terrapulse</span>
        </Link>
        <nav aria-label="Sections">
          {SECTIONS.map(({ href, label, covers, keepsFilters }) => (
            <Link
              key={href}
              href={keepsFilters ? href + filters : href}
              aria-current={covers.test(path) ? 'page' : undefined}
            >
              {label}
            </Link>
          ))}
        </nav>
        <SignedInUser session={session} />
        <ThemeChoice />
      </header>
      <main>
        <OutageWarning />
        <StorageWarning />
        <Switch>
          <Route path="/">
            <StacksPage as="list" />
          </Route>
          <Route path="/graph">
            <StacksPage as="graph" />
          </Route>
          <Route path="/review">
            <ReviewPage />
          </Route>
          <Route path="/pull-requests">
            <PullRequestsPage />
          </Route>
          <Route path="/pull-requests/:namespace/:name">
            {(request) => <PullRequestPage key={keyOf(request)} request={request} />}
          </Route>
          <Route path="/history">
            <HistoryPage />
          </Route>
          <Route path="/history/:namespace/:name">{(stack) => <HistoryPage key={keyOf(stack)} stack={stack} />}</Route>
          <Route path="/stack-sets">
            <StackSetsPage />
          </Route>
          <Route path="/policies">
            <PoliciesPage />
          </Route>
          <Route path="/runners">
            <RunnersPage />
          </Route>
          <Route path="/stacks/:namespace/:name">{(stack) => <StackPage key={keyOf(stack)} stack={stack} />}</Route>
          <Route path="/runs/:namespace/:name">{(run) => <RunPage key={keyOf(run)} run={run} />}</Route>
          <Route>
            <Empty title="There is no such page">
              <Link href="/">Go to the Stacks</Link>
            </Empty>
          </Route>
        </Switch>
      </main>
    </>
  );
}

function ThemeChoice(): ReactNode {
  const [theme, setTheme] = useState(localStorage.getItem(THEME_KEY) ?? 'system');
  useEffect(() => {
    document.documentElement.dataset['theme'] = theme;
    localStorage.setItem(THEME_KEY, theme);
  }, [theme]);
  return (
    <select aria-label="Theme" value={theme} onChange={(event) => setTheme(event.target.value)}>
      <option value="system">Auto</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}
