import { join, posix } from 'node:path';
import { git, type GitContext } from './git-command';
import { algorithmOf } from './git-fetch';
import { openIndex } from './git-index';
import { folderAt, piecesOf, piecesOnDisk, type Piece } from './source';

/** The repository, or one of its submodules. */
export interface Checkout {
  /** From the source's root. */
  path: string;
  url: string;
  commit: string;
  /** The branch or the tag, in full, and what it holds. */
  ref?: { name: string; object: string };
}

/**
 * A `.git` for each checkout, as `git clone --depth=1` makes it, but without the files' contents, which would double
 * the source. It answers the modules and scripts that ask git for the commit, the branch, the root or the remote.
 */
export async function* readGitFolders(context: GitContext, checkouts: Checkout[]): AsyncGenerator<Piece> {
  for (const checkout of checkouts) {
    const within = (name: string): string => posix.join(checkout.path, '.git', name);
    const texts = Object.entries(textsOf(checkout));
    yield* piecesOf([
      folderAt(within('refs')),
      ...texts.map(([name, text]) => ({ path: within(name), kind: 'file' as const, content: Buffer.from(text) })),
    ]);
    const index = await openIndex(context, checkout.commit);
    try {
      const tip = checkout.ref?.object ?? checkout.commit;
      const args = ['rev-list', '--objects', '--no-object-names', '--no-walk', '--filter=blob:none', tip];
      const input = await git(index.context, { args });
      const base = join(index.workTree, 'pack');
      const name = (await git(index.context, { args: ['pack-objects', '--quiet', '--window=0', base], input })).trim();
      for (const end of [`-${name}.pack`, `-${name}.idx`])
        yield* piecesOnDisk(base + end, { path: within(`objects/pack/pack${end}`), kind: 'file' });
      yield* piecesOnDisk(index.file, { path: within('index'), kind: 'file' });
    } finally {
      await index.remove();
    }
  }
}

function textsOf({ url, commit, ref }: Checkout): Record<string, string> {
  const branch = /^refs\/heads\/(.+)$/.exec(ref?.name ?? '')?.[1];
  const refs = ref ? [ref.name, ...(branch === undefined ? [] : [`refs/remotes/origin/${branch}`])] : [];
  const isSha256 = algorithmOf(commit) === 'sha256';
  const config = [
    `[core]\nrepositoryformatversion = ${isSha256 ? 1 : 0}\nbare = false`,
    ...(isSha256 ? ['[extensions]\nobjectformat = sha256'] : []),
    `[remote "origin"]\nurl = "${withoutLogin(url).replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`,
    'fetch = +refs/heads/*:refs/remotes/origin/*\n',
  ];
  return {
    HEAD: branch === undefined ? `${commit}\n` : `ref: refs/heads/${branch}\n`,
    'packed-refs': refs.map((name) => `${ref?.object ?? commit} ${name}\n`).join(''),
    shallow: `${commit}\n`,
    config: config.join('\n'),
  };
}

/** No runner is given the source's credential. Over HTTP, the user's name or the query may be a token too. */
function withoutLogin(url: string): string {
  return /^https?:/i.test(url)
    ? url.replace(/\/\/[^/]*@/, '//').replace(/\?.*/s, '')
    : url.replace(/(:\/\/[^/:]*):[^/]*@/, '$1@');
}
