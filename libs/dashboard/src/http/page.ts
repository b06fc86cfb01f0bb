import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Context } from 'hono';
import { getMimeType } from 'hono/utils/mime';
import { ProblemError } from '../problem';

const ASSET_PATH = /^\/assets\/\w[\w.-]*$/;
/** The paths for which the browser app has a route. */
const PAGE_PATH =
  /^\/(graph|review|runners|pull-requests|history|stack-sets|policies|(stacks|runs|pull-requests|history)\/[^/]+\/[^/]+)?$/;

export function isAssetPath(path: string): boolean {
  return ASSET_PATH.test(path);
}

/**
 * Serves a built asset, or `index.html` for any other path. If the browser app has no route for the path, `index.html`
 * is sent with status 404, and the app shows its "not found" view. `login` fills a `<meta>` element that the app reads.
 */
export async function servePage(c: Context, pageDir: string, login: string): Promise<Response> {
  const { path } = c.req;
  const isAsset = isAssetPath(path);
  const file = isAsset ? path : 'index.html';
  const content = await readFile(join(pageDir, file)).catch(() => {
    throw new ProblemError('missing', `This build has no ${file}.`);
  });
  const status = isAsset || PAGE_PATH.test(path) ? 200 : 404;
  const body = isAsset ? content : content.toString().replace('{login}', login);
  return c.body(body, status, { 'content-type': getMimeType(file) ?? 'application/octet-stream' });
}
