import { mkdir, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { hostLimitation } from '../debian';
import { capture, ROOT, succeeds, TaskError, VERSION } from '../shell';
import { openBuildah } from './buildah';
import { standInBases } from './stand-ins';

export interface Image {
  tag: string;
  dockerfile: string;
  archive: string;
  /** Its name in a registry, if it is to be pushed to one. */
  remote?: string;
}

export function image(name: string, folder: string): Image {
  const archive = join(ROOT, 'dist/images', `${name}.tar`);
  return { tag: `localhost/terrapulse/${name}:${VERSION}`, dockerfile: join(folder, 'Dockerfile'), archive };
}

/** Tagged as the chart's defaults. */
export const PRODUCT_IMAGES = [image('control-plane', 'apps/control-plane'), image('agent', 'apps/agent')];

/** The same image, to be pushed under `registry` too. */
export function inRegistry(local: Image, registry: string, tag: string): Image {
  return { ...local, remote: `${registry}/${basename(local.tag, `:${VERSION}`)}:${tag}` };
}

type Builder = (target: Image) => Promise<void>;

/** A Docker engine, with the published base images. Without one, buildah, with bases that are made here. */
export async function prepareBuilder(buildArgs: string[] = []): Promise<Builder> {
  return (await succeeds('docker', ['info'])) ? withDocker(buildArgs) : withBuildah(buildArgs);
}

/** They are built side by side, so none may be the base of another. */
export async function buildImages(images: Image[], buildArgs: string[] = []): Promise<void> {
  const build = await prepareBuilder(buildArgs);
  const buildOne = async (target: Image): Promise<void> => {
    console.error(`Building ${target.tag}…`);
    await mkdir(dirname(target.archive), { recursive: true });
    await rm(target.archive, { force: true });
    await build(target);
  };
  await Promise.all(images.map(buildOne));
}

const flagsFor = (buildArgs: string[]): string[] => buildArgs.flatMap((arg) => ['--build-arg', arg]);

function withDocker(buildArgs: string[]): Builder {
  return async ({ tag, dockerfile, archive, remote }) => {
    await capture('docker', ['build', '--file', dockerfile, '--tag', tag, ...flagsFor(buildArgs), '.']);
    await capture('docker', ['save', '--output', archive, tag]);
    if (remote === undefined) return;
    await capture('docker', ['tag', tag, remote]);
    await capture('docker', ['push', remote]);
  };
}

async function withBuildah(buildArgs: string[]): Promise<Builder> {
  const limitation = hostLimitation();
  if (limitation)
    throw new TaskError(`No Docker engine answers, and images cannot be built without one here: ${limitation}.`);
  const buildah = await openBuildah();
  const flags = flagsFor([...(await standInBases(buildah)), ...buildArgs]);
  return async ({ tag, dockerfile, archive, remote }) => {
    await buildah.build(tag, ['--file', dockerfile, ...flags, '.']);
    await buildah.save(tag, archive);
    if (remote !== undefined) await buildah.push(tag, remote);
  };
}
