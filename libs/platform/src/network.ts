/** How one installation reaches the outside. It applies to the control plane's git and to every engine. */
export interface Network {
  httpProxy?: string;
  httpsProxy?: string;
  noProxy?: string;
  /** CAs to trust besides the system's, as PEM. */
  caBundle?: string;
}

/** In both cases, because curl reads only `http_proxy` and some programs read only capitals. */
export function proxyEnvironment({ httpProxy, httpsProxy, noProxy }: Network): Record<string, string> {
  if (!httpProxy && !httpsProxy) return {};
  const settings = Object.entries({ http_proxy: httpProxy, https_proxy: httpsProxy, no_proxy: noProxy });
  return Object.fromEntries(
    settings.flatMap(([name, value]) => (value ? [name, name.toUpperCase()].map((cased) => [cased, value]) : [])),
  );
}
