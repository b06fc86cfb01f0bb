import type { RequestListener } from 'node:http';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import type { PublishedHeartbeats } from '@terrapulse/platform';
import { messageOf } from '@terrapulse/text';
import { Hono } from 'hono';
import type { Metrics } from '../telemetry/metrics/metrics';
import type { NodeEnv } from './listen';
import { webhookRoutes, type WebhookOptions } from './webhook';

export interface RouteOptions {
  metrics: Metrics;
  /** Returns the metrics of the mirror (the caching server for downloads), if one runs in this process. */
  mirrorMetrics?: () => Promise<string>;
  /** Returns why the control plane is not ready, or undefined if it is ready. */
  notReady: () => string | undefined;
  webhook: WebhookOptions;
  /** Returns the body of `/heartbeats`. That path is not served if this is unset. */
  heartbeats?: () => PublishedHeartbeats;
  /** Handles every request that matches no other route. */
  dashboard?: RequestListener;
}

/** Returns the routes of the control plane's HTTP port: probes, metrics, heartbeats and the push webhook. */
export function controlPlaneRoutes(options: RouteOptions): Hono<NodeEnv> {
  const { metrics, mirrorMetrics, notReady, webhook, heartbeats, dashboard } = options;
  const app = new Hono<NodeEnv>();
  app.all('/healthz', (c) => c.text('ok\n'));
  app.all('/readyz', (c) => {
    const reason = notReady();
    return reason === undefined ? c.text('ok\n') : c.text(`${reason}\n`, 503);
  });
  app.all('/metrics', async (c) => {
    const text = (await metrics.scrape()) + ((await mirrorMetrics?.()) ?? '');
    return c.body(text, 200, { 'content-type': metrics.contentType });
  });
  if (heartbeats) app.all('/heartbeats', (c) => c.json(heartbeats()));
  app.route('/webhook', webhookRoutes(webhook));
  app.notFound((c) => {
    if (!dashboard) return c.text('Terrapulse serves /metrics, /healthz, /readyz and /webhook here.\n', 404);
    dashboard(c.env.incoming, c.env.outgoing);
    return RESPONSE_ALREADY_SENT;
  });
  app.onError((error, c) => c.text(`${messageOf(error)}\n`, 500));
  return app;
}
