import { Argument, Command, Option } from 'commander';
import { COMPLETION_SCRIPTS, completionsOf } from './args/completion';
import {
  collect,
  filename,
  limit,
  parseAddress,
  parseBucketUrl,
  parseCount,
  parseDuration,
  parseNamespace,
  parsePort,
  parseSince,
  parseUrl,
  pullRequest,
  selector,
  systemNamespace,
  yes,
} from './args/flags';
import { defineApprovalCommands } from './definitions/approval';
import { commandDefiner, NAME, WAIT } from './definitions/define';
import { definePolicyCommands } from './definitions/policy';
import { defineStateCommands } from './definitions/state';
import { print } from './io/terminal';
import { DELETABLE_WORDS, KIND_WORDS } from './objects/kinds';
import { VERSION } from './version';

/** Defines every command and flag. `finish` is called with the exit code of the command that ran. */
export function createProgram(finish: (exitCode: number) => void): Command {
  const program = new Command('terrapulse')
    .description('Runs OpenTofu, Terraform and Terragrunt on Kubernetes, or on this machine.')
    .version(VERSION)
    .configureHelp({ showGlobalOptions: true })
    .option(
      '-n, --namespace <name>',
      "the namespace (default: the kubeconfig's namespace, or else `default`)",
      parseNamespace,
    )
    .option('--kubeconfig <file>', 'the kubeconfig to use')
    .option('--context <name>', 'the kubeconfig context to use')
    .option('--as <user>', 'the user to impersonate')
    .option('--local', 'use this machine instead of a cluster, even if `terrapulse serve` is not running')
    .option(
      '--data-dir <dir>',
      'the data folder of `terrapulse serve` (default: $TERRAPULSE_DATA_DIR or ./.terrapulse)',
    );

  const command = commandDefiner(program, finish);

  command(
    'serve',
    'run the control plane and its agents on this machine',
    () => import('./commands/control-plane/serve'),
  )
    .addOption(filename())
    .option(
      '--once',
      'stop once every Stack has finished; the exit code is 0 if all are Ready, 2 if plans need approval, 1 on failure',
    )
    .option('-y, --yes', 'approve plans without asking')
    .option(
      '--listen <host:port>',
      'where to serve the dashboard, /metrics and /webhook (default: 127.0.0.1:9464, or a free port)',
      parseAddress,
    )
    .option(
      '--max-runners <count>',
      'how many Runs may work at once (default: one for each core, and at least 4)',
      parseCount,
    )
    .addOption(limit())
    .option(
      '--storage-s3 <url>',
      'keep sources, plans, logs and history in this bucket, as s3://BUCKET[/PREFIX][?endpoint=URL&region=REGION]',
      parseBucketUrl,
    )
    .addOption(
      new Option(
        '--downloads <file>',
        'a YAML file with the chart values engines, cliConfig, mirror and providerCache',
      ).env('TERRAPULSE_DOWNLOADS'),
    )
    .option('--mirror', 'download providers and engines through a caching mirror in the data folder')
    .option(
      '--events-address <url>',
      "also post Events to this URL, in the format of Flux's notification controller",
      parseUrl,
    );
  command(
    'ui',
    'serve the dashboard on this machine, with your own permissions',
    () => import('./commands/control-plane/ui'),
  )
    .option('--port <port>', 'the port on 127.0.0.1 (default: 9465, or a free one)', parsePort)
    .addOption(systemNamespace());
  command(
    'apply',
    'create or update Stacks, StackSets, Policies and Notifiers, and the Secrets, ConfigMaps and RunnerPools that they use',
    () => import('./commands/stacks/apply'),
  )
    .addOption(filename().makeOptionMandatory())
    .addOption(yes())
    .option('--wait', WAIT);
  command('get', 'list the objects of one kind', () => import('./commands/status/get'))
    .argument('<kind>', `${KIND_WORDS.join(', ')}; prs is short for pullrequests`)
    .argument('[name]', 'list only the object with this name')
    .addOption(
      new Option(
        '-o, --output <format>',
        "print whole objects, or with `wide` whole rows, which are otherwise clipped to the terminal's width",
      ).choices(['json', 'yaml', 'wide']),
    )
    .addOption(selector('list only objects, or the Runs of Stacks,'))
    .option('-A, --all-namespaces', 'list objects in every namespace')
    .option('-w, --watch', 'keep printing changes');
  command(
    'why',
    'explain the status of a Stack or a Run, with a timeline and the cause, evidence and fix of any failure',
    () => import('./commands/status/why'),
  ).argument(
    '<name>',
    'a Stack, Run, StackSet, Policy, Notifier or RunnerPool; KIND/NAME, such as notifier/team, says which',
  );
  command(
    'doctor',
    'check the installation, and run a trial Stack that creates no cloud resources',
    () => import('./commands/control-plane/doctor'),
  )
    .option('--like <stack>', "try this Stack's runners, from its spec.runner and spec.planAs")
    .addOption(yes());
  command('logs', "print the engine's output", () => import('./commands/runs/logs'))
    .argument('<name>', NAME)
    .addOption(pullRequest())
    .option('-f, --follow', 'keep printing until the Run ends or waits for approval');
  command(
    'history',
    'list who applied what and when, and each edit of the state',
    () => import('./commands/status/history'),
  )
    .argument('[name]', 'a Stack, which need not exist any more; default: every Stack')
    .option('-A, --all-namespaces', 'in every namespace')
    .option('--since <time>', 'list only entries newer than this age or date, such as 30d or 2026-01-31', parseSince)
    .addOption(new Option('-o, --output <format>', 'print every field').choices(['json']));
  command('plan', 'print a plan', () => import('./commands/runs/plan'))
    .argument('<name>', NAME)
    .addOption(pullRequest());
  command(
    'previews',
    'list pull requests, or show what one of them does to each Stack',
    () => import('./commands/status/previews'),
  )
    .argument('[pull-request]', "a pull request's number, or its PullRequest's name")
    .option('-A, --all-namespaces', 'list pull requests in every namespace');
  defineApprovalCommands(command);
  command(
    'run',
    'start a one-off Run, whose plan needs approval even if the Stack applies automatically',
    () => import('./commands/runs/run'),
  )
    .argument('<name>', 'a Stack')
    .option('--plan-only', 'make a plan to read, which is never applied')
    .addOption(
      new Option(
        '--refresh-only',
        'update the state to match the real resources, without changing any of them',
      ).conflicts(['destroy', 'replace']),
    )
    .addOption(new Option('--destroy', "destroy the Stack's resources, and keep the Stack").conflicts('replace'))
    .option('--replace <address>', 'replace this resource; repeatable', collect)
    .option('--target <address>', 'plan only this resource or module; repeatable', collect)
    .option(
      '--wait',
      'show progress and the plan (default on a terminal); exit with 0 if done, 2 if approval is needed, 1 on failure',
    )
    .addOption(
      new Option(
        '--approve',
        'approve the plan as soon as it is made, unless Terrapulse holds it for manual review',
      ).conflicts('planOnly'),
    )
    .addOption(yes());
  command(
    'recover',
    'plan to import the resources that a killed apply created but did not record in the state; the exit code is 0 if done, 2 if it needs your input or approval, 1 on failure',
    () => import('./commands/runs/recover'),
  )
    .argument('<name>', 'a Stack')
    .option('--id <address=id>', 'import this resource by this id, which must not be a secret; repeatable', collect)
    .option(
      '--create <address>',
      'create this resource instead of importing it, because it does not exist; repeatable',
      collect,
    )
    .option('--wait', 'has no effect: recover always shows progress and the plan')
    .addOption(yes());
  command(
    'wait',
    'show progress, then exit with 0 if the Stack or Run has succeeded, 2 if it waits for approval or is suspended, 1 on failure',
    () => import('./commands/status/wait'),
  )
    .argument('[name]', 'a Stack, a Run, or a StackSet with its Stacks')
    .addOption(selector('every Stack'))
    .option('-A, --all-namespaces', 'in every namespace')
    .option('--timeout <duration>', 'give up after this long, and exit with 1', parseDuration);
  const switches = [
    command(
      'suspend',
      'stop Stacks from starting new Runs; an apply that has already begun still finishes',
      () => import('./commands/stacks/suspend'),
    ),
    command('resume', 'let suspended Stacks run again', () => import('./commands/stacks/suspend')),
  ];
  for (const each of switches) {
    each
      .argument('[name]', 'a Stack')
      .addOption(selector('every Stack'))
      .option('-A, --all-namespaces', 'in every namespace')
      .addOption(yes());
  }
  command('outputs', "print a Stack's outputs", () => import('./commands/stacks/outputs'))
    .argument('<name>', 'a Stack')
    .addOption(
      new Option(
        '-o, --output <format>',
        'print all outputs, including sensitive ones, as `tofu output -json` does',
      ).choices(['json']),
    );
  command(
    'cancel',
    'stop a Run; a running apply gets one interrupt signal, and saves its state',
    () => import('./commands/runs/cancel'),
  )
    .argument('[name]', NAME)
    .addOption(selector('the unfinished Runs, except previews, of every Stack'))
    .option('-A, --all-namespaces', 'in every namespace')
    .addOption(yes());
  command(
    'retry',
    'start a new Run now for a Stack whose last Run failed or was cancelled',
    () => import('./commands/stacks/retry'),
  )
    .argument('<name>', 'a Stack')
    .option('--wait', WAIT);
  command(
    'delete',
    'delete a Stack, StackSet, RunnerPool, Policy or Notifier; deletionPolicy decides whether the resources of a Stack are destroyed',
    () => import('./commands/stacks/delete'),
  )
    .addArgument(new Argument('<kind>', 'what to delete').choices(DELETABLE_WORDS))
    .argument('<name>', "the object's name")
    .option('--current-source', 'destroy with the source and inputs as they are now, not as they were last applied')
    .option('--no-wait', 'do not wait for the destroy')
    .addOption(yes());
  command(
    'abandon',
    'delete a Stack and leave its resources, whatever its deletionPolicy',
    () => import('./commands/stacks/delete'),
  )
    .argument('<name>', 'a Stack')
    .addOption(yes());

  defineStateCommands(program, command);
  definePolicyCommands(program, command);

  command(
    'migrate',
    "convert tofu-controller's Terraform objects, terraform-k8s's Workspaces and Atlantis's atlantis.yaml to Stacks, and print the Stacks",
    () => import('./commands/stacks/migrate'),
  )
    .addOption(
      filename('a manifest, an atlantis.yaml, a folder to search, or - for standard input').makeOptionMandatory(),
    )
    .option('--repository <url>', 'the git URL for the Stacks of an atlantis.yaml (default: the remote of its clone)')
    .option('--branch <name>', "the branch that those Stacks follow (default: the clone's branch)")
    .addOption(
      new Option(
        '--previews <forge>',
        "have those Stacks plan pull requests, with the apply's credentials as in Atlantis",
      ).choices(['GitHub', 'GitLab', 'Gitea']),
    );

  command(
    'uninstall',
    'remove the control plane from a cluster; it destroys nothing, and deletes no state',
    () => import('./commands/control-plane/uninstall'),
  )
    .option('--crds', 'delete the CRDs too, and with them every Stack, StackSet, Run, RunnerPool, Policy and Notifier')
    .option('--timeout <duration>', 'how long to wait for applies', parseDuration, '10m')
    .addOption(systemNamespace())
    .addOption(yes());

  program
    .command('completion')
    .description('print a script for tab completion; load it with `source <(terrapulse completion bash)`')
    .addArgument(new Argument('<shell>', 'the shell that reads the script').choices(Object.keys(COMPLETION_SCRIPTS)))
    .action((shell: keyof typeof COMPLETION_SCRIPTS) => print(COMPLETION_SCRIPTS[shell]));
  program
    .command('__complete', { hidden: true })
    .argument('[words...]')
    .action(async (words: string[]) => (await completionsOf(program, words)).forEach((choice) => print(choice)));
  return program;
}
