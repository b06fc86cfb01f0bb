// The installation's settings for downloading engines and providers. On Kubernetes they are values of the Helm chart.
// `terrapulse serve` reads the same values from the file that its `--downloads` flag names.
import { cacheSize } from '@terrapulse/api';
import { quantityBytes } from '@terrapulse/text';
import { z } from 'zod';
import type { RunnerRequest } from './launcher';

const DEFAULT_SIZE = '10Gi';

const host = z.string().regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/, 'must be a host name in lower case');
const optionalUrl = z
  .string()
  .refine((url) => url === '' || (/^https?:\/\//.test(url) && URL.canParse(url)), 'must be an http or https URL');

const toolSource = z.strictObject({
  download: z.boolean().default(true),
  url: optionalUrl.regex(/^$|\{version\}/, 'must contain {version}').default(''),
  versionsUrl: optionalUrl.default(''),
  signingKey: z
    .string()
    .regex(/^$|-----BEGIN PGP PUBLIC KEY BLOCK-----/, 'must be a public key, as `gpg --export --armor` prints it')
    .default(''),
});

export const downloadSettings = z.strictObject({
  engines: z
    .strictObject({
      tofu: toolSource.prefault({}),
      // Terraform's licence restricts how it may be used, so the operator must choose to download it.
      terraform: toolSource.extend({ download: z.boolean().default(false) }).prefault({}),
      terragrunt: toolSource.prefault({}),
    })
    .prefault({}),
  cliConfig: z.string().default(''),
  mirror: z
    .strictObject({
      enabled: z.boolean().default(false),
      hosts: z.array(host).default(['registry.opentofu.org', 'registry.terraform.io']),
      origins: z.record(host, z.url({ protocol: /^https$/, error: 'must be an https URL' })).default({}),
      maxSize: cacheSize.default('8Gi'),
    })
    .superRefine(({ hosts, origins }, context) => {
      for (const name of Object.keys(origins).filter((key) => !hosts.includes(key)))
        context.addIssue({ code: 'custom', path: ['origins', name], message: 'must also be listed in mirror.hosts' });
    })
    .prefault({}),
  providerCache: z
    .strictObject({
      enabled: z.boolean().default(false),
      maxSize: cacheSize.default(DEFAULT_SIZE),
      storageClassName: z.string().default(''),
      accessMode: z.enum(['ReadWriteMany', 'ReadWriteOnce']).default('ReadWriteMany'),
    })
    .prefault({}),
});

export type DownloadSettings = z.infer<typeof downloadSettings>;
export type ProviderCacheSettings = DownloadSettings['providerCache'];

/** Returns the size limit of a runner's provider cache. A RunnerPool's limit overrides the installation's. */
export function cacheBytesOf({ pool }: RunnerRequest, settings: { maxSize: string } | undefined): number {
  return quantityBytes(pool?.providerCache?.maxSize ?? settings?.maxSize ?? DEFAULT_SIZE);
}
