import { capture, installFlux } from '@terrapulse/tools';
import { parseAllDocuments } from 'yaml';
import { env, kubectl } from './cluster';

const exported = await capture(await installFlux(), ['install', '--export', '--components', 'source-controller'], {
  env,
});
const CRDS = parseAllDocuments(exported)
  .map((document) => document.toJS())
  .filter((object) => object?.kind === 'CustomResourceDefinition');

const withCrds = (...args: string[]) =>
  capture('kubectl', [...args, '-f', '-'], {
    env,
    input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: CRDS }),
  });

/** Flux's controller does not run here. Tests write its status, and serve its artifacts. */
export async function installFluxCrds(): Promise<void> {
  await withCrds('apply');
  await kubectl('wait', '--for=condition=Established', ...CRDS.map(({ metadata }) => `crd/${metadata.name}`));
}

export async function removeFluxCrds(): Promise<void> {
  await withCrds('delete', '--ignore-not-found');
}
