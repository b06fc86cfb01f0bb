import type { SourceEntry, SourceVersion } from './source';

const CODE = /(\.(tf|tofu|hcl)(\.json)?|\.(sh|bash|py|rb|pl|[cm]?js|ts|go|ps1|mk)|(^|\/)(Makefile|justfile))$/;
/** What a forge or git runs, and no engine. */
const HOOKS_AND_CI = /(^|\/)\.(github|gitlab|gitea|forgejo|circleci|buildkite|githooks|husky)\//;
const COMMANDS =
  'rev-|describe|log|show|status|diff|branch|tag|config|remote|ls-|symbolic-ref|for-each-ref|name-rev|merge-base|shortlog|archive|cat-file|submodule|-[Cc-]';
/** A command in a shell or in a list, a path in `.git`, or a data source of a git provider. */
const USE = new RegExp(`\\bgit["',\\s]{1,80}(${COMMANDS})|["'/ ]\\.git["'/]|"git_[a-z_]{1,40}"`);
const LONGEST_USE = 100;

/**
 * Looks for code that asks git about its checkout. It only decides whether a `.git` is worth its size: where it misses
 * a use, git fails for want of a repository, and gives no wrong answer.
 */
export class GitUse {
  /** The ids of the files that had none, so that a commit costs only what it changed. */
  private without = new Set<string>();

  async isIn(source: Pick<SourceVersion, 'entries' | 'read'>): Promise<boolean> {
    const code = source.entries.filter(isCode);
    let before = '';
    for await (const { offset, bytes } of source.read(code.filter(({ id }) => !this.without.has(id)))) {
      const text = (offset === 0 ? '' : before) + bytes.toString('latin1');
      if (USE.test(text)) return true;
      before = text.slice(-LONGEST_USE);
    }
    this.without = new Set(code.map(({ id }) => id));
    return false;
  }
}

function isCode({ path, kind }: SourceEntry): boolean {
  return (kind === 'executable' || (kind === 'file' && CODE.test(path))) && !HOOKS_AND_CI.test(path);
}
