import { canonicalJson } from '@terrapulse/api';
import { parseAddress } from '@terrapulse/credentials';
import { openForge, type Forge, type ForgeRepository } from '@terrapulse/forges';
import { credentialIn } from '@terrapulse/inputs';
import { proxyEnvironment } from '@terrapulse/platform';
import type { PreviewsOptions } from '../options';
import type { RepositorySettings } from './subscription';

/** A client that the forge has accepted, with what the forge said about it. */
export interface Connection extends ForgeRepository {
  forge: Forge;
  login: string;
}

/** How long the repository's default branch and address are remembered. */
const REPOSITORY_MS = 10 * 60_000;

/** Keeps a connection to a repository's forge, and replaces it when the Secret changes. */
export class Connector {
  private readonly settings: RepositorySettings;
  private readonly options: PreviewsOptions;
  private client: { credential: string; forge: Forge } | undefined;
  private known: { connection: Connection; at: number } | undefined;

  constructor(settings: RepositorySettings, options: PreviewsOptions) {
    this.settings = settings;
    this.options = options;
  }

  /** The last connection that worked. It stays set during an outage. */
  get current(): Connection | undefined {
    return this.known?.connection;
  }

  /** Reads the Secret again, and returns a connection that uses it. */
  async connect(signal: AbortSignal): Promise<Connection> {
    const forge = await this.openClient(signal);
    if (this.known?.connection.forge !== forge || Date.now() - this.known.at > REPOSITORY_MS) {
      const [login, repository] = await Promise.all([forge.login(), forge.repository()]);
      this.known = { connection: { forge, login, ...repository }, at: Date.now() };
    }
    return this.known.connection;
  }

  private async openClient(signal: AbortSignal): Promise<Forge> {
    const { inputs, network, telemetry } = this.options;
    const { namespace, secretName, kind, apiUrl, repository } = this.settings;
    const host = parseAddress(apiUrl)?.host ?? '';
    const reference = { secretRef: { name: secretName } };
    const credential = await credentialIn('spec.previews.secretRef', host, reference, inputs.readerIn(namespace));
    if (this.client?.credential !== canonicalJson(credential)) {
      const forge = openForge({
        kind,
        apiUrl,
        repository,
        credential,
        guard: inputs.sources.guard,
        caBundle: network.caBundle,
        env: { ...process.env, ...proxyEnvironment(network) },
        signal,
        onRequest: (request) => telemetry({ type: 'forge-request', ...request }),
      });
      this.client = { credential: canonicalJson(credential), forge };
    }
    return this.client.forge;
  }
}
