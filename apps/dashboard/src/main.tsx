import { QueryClient, QueryClientProvider } from '@tanstack/react-query';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { takeTokenFromLink } from './api/client';
import { keepUpToDate } from './api/live';
import { App } from './app';
import './styles/base.css';
import './styles/lists.css';
import './styles/details.css';
import './styles/timeline.css';
import './styles/graph.css';
import './styles/code.css';
import './styles/run.css';
import './styles/pull-requests.css';
import './styles/review.css';
import './styles/policies.css';

// The server is on localhost, so requests must not pause when the browser reports that it is offline.
const client = new QueryClient({
  defaultOptions: {
    queries: { retry: false, refetchOnWindowFocus: false, networkMode: 'always' },
    mutations: { networkMode: 'always' },
  },
});

takeTokenFromLink();
addEventListener('hashchange', takeTokenFromLink);
keepUpToDate(client);
createRoot(document.getElementById('root') ?? document.body).render(
  <StrictMode>
    <QueryClientProvider client={client}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);
