import { readFileSync } from 'node:fs';
import { describeProblem, namespaceName, podTemplate, validate } from '@terrapulse/api';
import { loginSettings } from '@terrapulse/dashboard';
import { DEFAULT_LIMITS, downloadSettings, type Network } from '@terrapulse/platform';
import { LOG_LEVELS } from '@terrapulse/server';
import { s3Settings } from '@terrapulse/storage';
import { messageOf } from '@terrapulse/text';
import { z } from 'zod';

const positive = z.int().positive();
const optionalUrl = z
  .string()
  .regex(/^$|^(https?|socks5h?):\/\/\S+$/, 'must be a URL such as http://host:port')
  .transform((url) => url || undefined);

/** The schema of the configuration file that the Helm chart writes from its values. */
export const configSchema = z.strictObject({
  logLevel: z.enum(LOG_LEVELS),
  service: z.string(),
  serviceAccount: z.string(),
  watchNamespaces: z.array(namespaceName).default([]),
  grpcPort: positive,
  httpPort: positive,
  maxRunners: positive,
  caSecret: z.string().transform((name) => name || undefined),
  webhookSecret: z.string().transform((name) => name || undefined),
  eventsAddress: optionalUrl,
  dashboardUrl: optionalUrl.optional(),
  tofuController: z.boolean().default(false),
  storage: z.strictObject({ s3: s3Settings, port: positive }).optional(),
  network: z.strictObject({
    httpProxy: optionalUrl,
    httpsProxy: optionalUrl,
    noProxy: z.string(),
    caBundle: z.string().regex(/^$|-----BEGIN CERTIFICATE-----/, 'must be certificates in PEM'),
  }),
  ...downloadSettings.shape,
  runner: z.strictObject({
    image: z.string(),
    architecture: z.string().optional(),
    shieldApplies: z.boolean(),
    podTemplate: podTemplate.optional(),
  }),
  limits: z.strictObject({
    sourceBytes: positive.default(DEFAULT_LIMITS.sourceBytes),
    sourceFiles: positive.default(DEFAULT_LIMITS.sourceFiles),
    packedSourceBytes: positive.default(DEFAULT_LIMITS.packedSourceBytes),
    planBytes: positive.default(DEFAULT_LIMITS.planBytes),
    stateBytes: positive.default(DEFAULT_LIMITS.stateBytes),
    historyBytes: z.int().nonnegative().default(DEFAULT_LIMITS.historyBytes),
    storageBytes: positive.default(DEFAULT_LIMITS.storageBytes),
  }),
});

/** The schema of the shared dashboard's configuration file, which has only what the dashboard needs. */
export const dashboardConfigSchema = configSchema
  .pick({ logLevel: true, service: true, watchNamespaces: true, network: true })
  .extend({ dashboard: loginSettings });

export type Config = z.infer<typeof configSchema>;
export type DashboardConfig = z.infer<typeof dashboardConfigSchema>;

/** Returns the chart's network settings, with the API server among the hosts that are reached without a proxy. */
export function networkOf({ network }: Pick<Config, 'network'>): Network {
  const clusterHosts = [process.env['KUBERNETES_SERVICE_HOST'] ?? [], 'kubernetes.default.svc'].flat();
  return { ...network, clusterHosts };
}

export function readConfig<T>(schema: z.ZodType<T>, file: string): T {
  let content: unknown;
  try {
    content = JSON.parse(readFileSync(file, 'utf8'));
  } catch (cause) {
    throw new Error(`Cannot read the configuration ${file}: ${messageOf(cause)}`, { cause });
  }
  const result = validate(schema, content);
  if (result.valid) return result.value;
  throw new Error(`Correct the chart's values: ${result.problems.map(describeProblem).join('; ')}`);
}
