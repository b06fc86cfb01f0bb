import { Command, InvalidArgumentError, Option } from 'commander';
import { apply } from './commands/apply';
import { approve } from './commands/approve';
import { doctor } from './commands/doctor';
import { get } from './commands/get';
import { logs } from './commands/logs';
import { outputs } from './commands/outputs';
import { plan } from './commands/plan';
import type { ServeFlags } from './commands/serve';
import { why } from './commands/why';
import { namespaceName } from './manifests/parse';
import { VERSION } from './version';

const NAME = 'a Stack, for its newest Run, or a Run';
const WAIT = 'show progress until it settles; exit with 0 if Ready, 2 if a plan waits, 1 on failure';

/** `finish` gets the exit code of the command that ran. */
export function createProgram(finish: (exitCode: number) => void): Command {
  const program = new Command('terrapulse')
    .description('Runs OpenTofu and Terraform on Kubernetes, or on this machine.')
    .version(VERSION)
    .configureHelp({ showGlobalOptions: true })
    .option('-n, --namespace <name>', "the namespace (default: the kubeconfig's, or default)", parseNamespace)
    .option('--kubeconfig <file>', 'the kubeconfig to use')
    .option('--context <name>', 'the kubeconfig context to use')
    .option('--as <user>', 'the user to impersonate')
    .option('--local', 'use the local platform, whether or not it is serving')
    .option('--data-dir <dir>', "the local platform's data (default: $TERRAPULSE_DATA_DIR or ./.terrapulse)");

  const command = (usage: string, description: string, action: (...args: never[]) => Promise<number>): Command =>
    program
      .command(usage)
      .description(description)
      .action(async function (this: Command) {
        finish(await action(...([...(this.processedArgs as unknown[]), this.optsWithGlobals()] as never[])));
      });

  // Only `serve` pays for loading the control plane.
  const serve = async (flags: ServeFlags): Promise<number> => (await import('./commands/serve')).serve(flags);
  command('serve', 'run the control plane and its agents on this machine', serve)
    .addOption(filename())
    .option('--once', 'exit when every Stack has settled: 0 if all are Ready, 2 if plans wait, 1 on failure')
    .option('-y, --yes', 'approve plans without asking')
    .option('--listen <host:port>', 'where to serve /metrics (default: 127.0.0.1:9464, or a free port)', parseAddress);
  command('apply', 'create or update Stacks', apply)
    .addOption(filename().makeOptionMandatory())
    .option('-y, --yes', 'do not ask')
    .option('--wait', WAIT);
  command('get', 'list Stacks or Runs', get)
    .argument('<kind>', 'stacks or runs')
    .argument('[name]')
    .addOption(new Option('-o, --output <format>', 'print whole objects').choices(['json', 'yaml']))
    .option('-A, --all-namespaces', 'list every namespace')
    .option('-w, --watch', 'keep printing changes');
  command('why', 'explain where a Stack or a Run stands: cause, evidence, fix and timeline', why).argument(
    '<name>',
    'a Stack or a Run',
  );
  command('doctor', 'check the installation, and send a trial runner through every stage', doctor).option(
    '-y, --yes',
    'do not ask',
  );
  command('logs', "print the engine's output", logs)
    .argument('<name>', NAME)
    .option('-f, --follow', 'keep printing until the Run ends or waits for approval');
  command('plan', 'print a plan', plan).argument('<name>', NAME);
  command('approve', 'approve the plan that is waiting', approve)
    .argument('<name>', NAME)
    .option('--plan <id>', 'approve only if this is the plan that is waiting')
    .option('-y, --yes', 'do not ask')
    .option('--wait', WAIT);
  command('outputs', "print a Stack's outputs", outputs)
    .argument('<name>', 'a Stack')
    .addOption(
      new Option('-o, --output <format>', 'as `tofu output -json` prints them, sensitive ones too').choices(['json']),
    );
  return program;
}

function filename(): Option {
  const description = 'a manifest, a folder of manifests or of .tf files, or - for standard input; repeatable';
  return new Option('-f, --filename <path>', description).argParser((path, earlier: string[] | undefined) => [
    ...(earlier ?? []),
    path,
  ]);
}

function parseNamespace(text: string): string {
  const problem = namespaceName.safeParse(text).error?.issues[0];
  if (problem) throw new InvalidArgumentError(`It ${problem.message}.`);
  return text;
}

function parseAddress(text: string): ServeFlags['listen'] {
  const [, bracketed, bare, port] = /^(?:\[(.+)\]|([^:]*)):(\d+)$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535)
    throw new InvalidArgumentError('Give a host and a port, such as 127.0.0.1:9464.');
  return { host: bracketed ?? (bare || '127.0.0.1'), port: Number(port) };
}
