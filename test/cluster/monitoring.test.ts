import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { PROGRESS } from '@terrapulse/failures';
import { NEEDED_PERMISSIONS } from '@terrapulse/kubernetes';
import { MirrorMetrics } from '@terrapulse/mirror';
import { capture, installPrometheus, ROOT } from '@terrapulse/tools';
import { expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { launch } from '../support/cli';
import { env, forwardPort, Namespace } from '../support/cluster';
import { scratchDir } from '../support/machine';
import { autoStack, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

const { prometheus, promtool } = await installPrometheus();
const values = ['serviceMonitor', 'alerts', 'dashboard'].flatMap((name) => ['--set', `monitoring.${name}=true`]);
const rendered = parseAllDocuments(
  await capture(
    'helm',
    ['template', 'terrapulse', 'apps/control-plane/chart', ...values, '--set', 'monitoring.labels.release=prom'],
    { env },
  ),
)
  .map((document) => document.toJS())
  .filter(Boolean);
const find = (kind: string) => rendered.find((object) => object.kind === kind);
const rules = find('PrometheusRule').spec;
const alerts: any[] = rules.groups.flatMap((group: any) => group.rules);
const dashboard = JSON.parse(
  rendered.find((object) => object.metadata.labels?.grafana_dashboard).data['terrapulse.json'],
);

/**
 * The test data for each alert, with one value per minute. The values in `firing` must trigger the alert, and the
 * values in `quiet` must not. `beside` lists other series that are present in both tests.
 */
const CASES: Record<string, { series: string; firing: string; quiet: string; labels?: object; beside?: object[] }> = {
  TerrapulseDown: { series: 'terrapulse_leader', firing: '1x5 0x35', quiet: '1x40' },
  TerrapulseStateInDoubt: {
    series: 'terrapulse_runs_total{reason="ApplyOutcomeUnknown"}',
    firing: '0x20 1x20',
    quiet: '3x40',
    labels: { reason: 'ApplyOutcomeUnknown' },
  },
  TerrapulseStackFailing: {
    series: 'terrapulse_stacks{ready="False",reason="PlanFailed"}',
    firing: '1x40',
    quiet: '0x30 1x10',
    labels: { reason: 'PlanFailed' },
    // A Stack that only waits is not failing.
    beside: Object.keys(PROGRESS)
      .filter((reason) => /^(Awaiting|Suspended)/.test(reason))
      .map((reason) => ({ series: `terrapulse_stacks{ready="False",reason="${reason}"}`, values: '1x40' })),
  },
  TerrapulseDriftUnchecked: { series: 'terrapulse_stacks_drift_unknown', firing: '1x40', quiet: '0x30 1x10' },
  TerrapulseDriftChecksPaused: { series: 'terrapulse_stacks_drift_paused', firing: '1x40', quiet: '0x30 1x10' },
  TerrapulseHandshakesFailing: {
    series: 'terrapulse_handshakes_total{result="auth_rejected"}',
    firing: '0+1x40',
    quiet: '0x35 1x5',
  },
  TerrapulseAgentSilent: { series: 'terrapulse_heartbeat_age_seconds', firing: '0+60x40', quiet: '5x40' },
  TerrapulsePoolFailing: { series: 'terrapulse_pools{ready="False"}', firing: '1x40', quiet: '0x30 1x10' },
  TerrapulseQueueNotDraining: { series: 'terrapulse_queue_depth', firing: '2x40', quiet: '2x20 0 2x20' },
  TerrapulseStoreErrors: {
    series: 'terrapulse_store_errors_total{operation="write"}',
    firing: '0+2x40',
    quiet: '0x36 4x4',
  },
  TerrapulseStorageNearlyFull: {
    series: 'terrapulse_storage_bytes{kind="state"}',
    firing: '900x40',
    quiet: '800x40',
    beside: [{ series: 'terrapulse_storage_limit_bytes', values: '1000x40' }],
  },
  TerrapulseBucketErrors: { series: 'terrapulse_bucket_errors_total', firing: '0+2x40', quiet: '0x36 4x4' },
  TerrapulsePlansHeld: {
    series: 'terrapulse_plans_waiting{cause="hold"}',
    firing: '1x40',
    quiet: '0x30 1x10',
    beside: [{ series: 'terrapulse_plans_waiting{cause="approval"}', values: '5x40' }],
  },
  TerrapulseRolloutStopped: {
    series: 'terrapulse_plans_waiting{cause="wave_stopped"}',
    firing: '1x40',
    quiet: '0x30 1x10',
    beside: [{ series: 'terrapulse_plans_waiting{cause="wave"}', values: '5x40' }],
  },
  TerrapulseStackSetFailing: { series: 'terrapulse_stack_sets{ready="False"}', firing: '1x40', quiet: '0x30 1x10' },
  TerrapulseForgeFailing: {
    series: 'terrapulse_pull_requests_forge_failing',
    firing: '1x40',
    quiet: '0x30 1x10',
    beside: [{ series: 'terrapulse_stacks_previews_failing', values: '0x40' }],
  },
  TerrapulseMirrorOriginFailing: {
    series: 'terrapulse_mirror_origin_downloads_total{subject="provider",result="unavailable"}',
    firing: '0+1x40',
    quiet: '0x25 3x15',
    labels: { subject: 'provider' },
  },
  TerrapulseDownloadUnverified: {
    series: 'terrapulse_mirror_origin_downloads_total{subject="engine",result="unverified"}',
    firing: '0x20 1x20',
    quiet: '3x40',
    labels: { subject: 'engine' },
  },
  TerrapulsePolicyBroken: {
    series: 'terrapulse_policies{ready="False"}',
    firing: '1x40',
    quiet: '0x35 1x5',
    beside: [{ series: 'terrapulse_plans_waiting{cause="policy_failed"}', values: '0x40' }],
  },
  TerrapulseNotifierFailing: { series: 'terrapulse_notifiers{ready="False"}', firing: '1x40', quiet: '0x30 1x10' },
  TerrapulseNotificationsDropped: {
    series: 'terrapulse_notifications_total{format="Slack",result="dropped"}',
    firing: '0x20 1x20',
    quiet: '3x40',
    labels: { format: 'Slack' },
    beside: [{ series: 'terrapulse_notifications_total{format="Slack",result="failed"}', values: '0+1x40' }],
  },
};

it.for(alerts)(
  'fires the alert $alert only when it should, says what to do, and links it to a section of docs/failures.md',
  async ({ alert, labels, annotations }) => {
    const { series, firing, quiet, labels: more = {}, beside = [] } = CASES[alert]!;
    const filled = (text: string) =>
      text.replace(/\{\{ \$labels\.(\w+)( \| toLower)? \}\}/g, (_, label, lower) =>
        lower ? (more as any)[label].toLowerCase() : (more as any)[label],
      );
    const fired = {
      exp_labels: { ...labels, ...more },
      exp_annotations: { summary: filled(annotations.summary), runbook_url: filled(annotations.runbook_url) },
    };
    const scenario = (values: string, expected: object[]) => ({
      interval: '1m',
      input_series: [{ series, values }, ...beside],
      alert_rule_test: [{ eval_time: '40m', alertname: alert, exp_alerts: expected }],
    });
    const dir = scratchDir();
    writeFileSync(join(dir, 'rules.json'), JSON.stringify(rules));
    writeFileSync(
      join(dir, 'test.json'),
      JSON.stringify({ rule_files: ['rules.json'], tests: [scenario(firing, [fired]), scenario(quiet, [])] }),
    );
    expect(await capture(promtool, ['test', 'rules', 'test.json'], { cwd: dir })).toContain('SUCCESS');
    expect(annotations.summary).toMatch(/`terrapulse \w+|\. (Read|Raise) /);

    const [page, anchor] = filled(annotations.runbook_url).split('#');
    const headings = readFileSync(join(ROOT, page!), 'utf8').match(/^#+ .*/gm)!;
    expect(headings.map((heading) => heading.replace(/^#+ /, '').toLowerCase().replaceAll(' ', '-'))).toContain(anchor);
  },
);

it('exports metrics that a real Prometheus can scrape, and that answer every query of the dashboard and the alerts', async (context) => {
  const [endpoint] = find('ServiceMonitor').spec.endpoints;
  expect(find('Service').metadata.labels).toMatchObject(find('ServiceMonitor').spec.selector.matchLabels);
  expect(find('ServiceMonitor').metadata.labels.release).toBe('prom');
  const target = await forwardPort(endpoint.port);
  // The suite's installation has no mirror, so the mirror's metrics are served from here.
  const { registry } = new MirrorMetrics();
  const mirror = createServer(async (_, response) =>
    response.setHeader('content-type', registry.contentType).end(await registry.metrics()),
  );
  await once(mirror.listen(0, '127.0.0.1'), 'listening');
  const dir = scratchDir();
  const job = {
    job_name: 'terrapulse',
    metrics_path: endpoint.path,
    static_configs: [
      { targets: [target.port, (mirror.address() as AddressInfo).port].map((port) => `127.0.0.1:${port}`) },
    ],
  };
  writeFileSync(join(dir, 'config.json'), JSON.stringify({ global: { scrape_interval: '1s' }, scrape_configs: [job] }));
  const server = launch(
    prometheus,
    ['--config.file=config.json', '--storage.tsdb.path=data', '--web.listen-address=127.0.0.1:0'],
    { cwd: dir, env },
  );
  context.onTestFinished(async () => {
    target.close();
    mirror.close();
    server.child.kill('SIGKILL');
    await server.finished;
  });
  const address = await until(() => /Listening on" address=(127\.0\.0\.1:[1-9]\d*)/.exec(server.seen.stderr)?.[1]);
  const query = async (expr: string) => {
    const answer: any = await (await fetch(`http://${address}/api/v1/query?query=${encodeURIComponent(expr)}`)).json();
    expect(answer.status, `${expr}: ${answer.error}`).toBe('success');
    return answer.data.result;
  };
  const value = async (expr: string) => Number((await query(expr))[0]?.value[1]);

  const namespace = await Namespace.create(context);
  const succeeded = 'terrapulse_runs_total{outcome="Succeeded"}';
  const seriesAfterRuns = async (names: string[]) => {
    const before = await until(async () => (await value(`${succeeded} + 1`)) || undefined);
    await namespace.apply(...names.map((name) => autoStack(name, TRIVIAL)));
    for (const name of names) await namespace.reaches(name, 'Succeeded');
    await until(async () => (await value(`${succeeded} + 1`)) >= before + names.length);
    // The test checks that the number of series does not grow with the number of Runs. So this count leaves out two
    // kinds of series that vary for other reasons. Node.js has a series for each type of open handle, and
    // `terrapulse_stacks` has a series for each reason that Stacks report.
    return value('count({__name__=~"terrapulse_.*", __name__!~"terrapulse_(nodejs_.*|stacks)"})');
  };
  expect(await seriesAfterRuns(['first'])).toBe(await seriesAfterRuns(['a', 'b', 'c']));

  const queries = [...dashboard.panels.flatMap((panel: any) => panel.targets), ...alerts].map(({ expr }) =>
    expr.replaceAll('$__rate_interval', '1m'),
  );
  for (const expr of queries) {
    await query(expr);
    // Each selector must match a series that has the labels which the query groups by.
    const grouped = /by \((.*?)\)/.exec(expr)?.[1].split(', ') ?? [];
    for (const selector of expr.match(/terrapulse_\w+(\{.*?\})?/g)) {
      // `terrapulse_stacks` has series only for the reasons that Stacks have now.
      const [series] = await query(selector.replace(/^terrapulse_stacks\{.*/, 'terrapulse_stacks'));
      expect(Object.keys(series?.metric ?? {}), selector).toEqual(expect.arrayContaining(['__name__', ...grouped]));
    }
  }

  // The other stages need a special Stack, and test/local/metrics.test.ts covers them.
  for (const stage of ['schedule', 'start', 'connect'])
    expect(await value(`terrapulse_stage_duration_seconds_count{stage="${stage}"}`), stage).toBeGreaterThan(0);
});

it('uses every documented metric in a panel or an alert', () => {
  const documented = readFileSync(join(ROOT, 'docs/reference/metrics.md'), 'utf8').match(/(?<=^\| `)terrapulse_\w+/gm)!;
  const used = JSON.stringify([dashboard, alerts])
    .match(/terrapulse_\w+/g)!
    .map((name) => name.replace(/_(bucket|sum)$/, ''));
  expect(documented.filter((name) => !used.includes(name))).toEqual(['terrapulse_build_info']);
});

it('gives the control plane exactly the permissions that `doctor` checks', () => {
  const granted = rendered
    .find(({ kind, metadata }) => kind === 'ClusterRole' && metadata.name === 'terrapulse')
    .rules.flatMap((rule: any) => rule.resources.map((resource: string) => [rule.apiGroups[0], resource, rule.verbs]));
  expect(granted).toEqual(NEEDED_PERMISSIONS);
});
