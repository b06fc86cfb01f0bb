/** The sections of the manual that test/local/manual-walk.test.ts follows, in order, on one machine. */
export const ON_ONE_MACHINE = [
  'docs/first-stack.md#on-one-machine',
  'docs/approval.md#one-off-runs',
  'docs/state.md#commands',
  'docs/stacks.md#status',
  'docs/migrating.md#to-stacks',
];

/** The section whose command installs the chart on every test cluster. */
export const CHART_INSTALL = 'docs/install.md#the-chart';

/** The sections that test/cluster/manual.test.ts follows, in order, after the chart is installed. */
export const ON_A_CLUSTER = [
  'docs/install.md#check-it',
  'docs/first-stack.md#on-a-cluster',
  'docs/dashboard.md#dashboard',
  'docs/state.md#managed-state',
  'docs/approval.md#who-may-approve',
  'docs/first-stack.md#clean-up',
  'docs/install.md#upgrade',
  'docs/sources.md#the-push-webhook',
  'docs/install.md#several-releases',
  'docs/install.md#uninstall',
];

/**
 * The sections that have an `sh` block but are in none of the lists above, each with the reason why no test follows it
 * step by step.
 */
export const NOT_FOLLOWED = {
  'README.md#terrapulse': 'It runs the tests. test/local/cli.test.ts serves the same folder as `npm start`.',
  'README.md#install': 'Each of its commands is also in docs/install.md.',
  'docs/install.md#the-cli': 'test/package installs the CLI in both ways.',
  'docs/install.md#the-images': 'The cluster suite builds the same images, and loads them without kind or a registry.',
  'docs/aws.md#apply-it': 'test/cluster/aws.test.ts has a reader of its own, with moto for AWS.',
  'docs/pull-requests.md#2-create-the-serviceaccounts-and-the-secrets':
    'It takes IAM roles. test/cluster/previews.test.ts has the same two ServiceAccounts, without the roles.',
  'docs/shared-dashboard.md#set-it-up': 'It takes an OIDC provider. test/cluster/shared-dashboard.test.ts has one.',
  'docs/migrating.md#steps': 'It takes a running tofu-controller.',
  'docs/migrating.md#the-branch-planner': 'It takes a running branch planner.',
  'docs/migrating.md#from-terraform-k8s': 'test/scenarios/migrate.test.ts runs its script.',
  'docs/contributing.md#the-test-cluster': 'It runs the tests.',
  'docs/performance.md#running-it': 'It runs the benchmarks.',
};
