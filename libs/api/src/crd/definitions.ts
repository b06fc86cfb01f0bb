import { GROUP, VERSION, type ResourceType } from '../meta/resource';
import { NOTIFIERS, notifierSpec, notifierStatus } from '../notifier/notifier';
import { POLICIES, policyStatus } from '../policy/policy';
import { policySpec } from '../policy/spec';
import { RUNNER_POOLS, runnerPoolSpec, runnerPoolStatus } from '../pool/runner-pool';
import { PULL_REQUESTS, pullRequestSpec, pullRequestStatus } from '../pull-request/pull-request';
import { RUNS } from '../run/run';
import { runSpec } from '../run/spec';
import { runStatus } from '../run/status';
import type { Condition } from '../schema/status-fields';
import { stackSetSpec } from '../stack-set/spec';
import { STACK_SETS, stackSetStatus } from '../stack-set/stack-set';
import { stackSpec } from '../stack/spec/spec';
import { STACKS, stackStatus } from '../stack/stack';
import { toCrdSchema, withoutEnums, type CrdSchema } from './schema';

interface Column {
  name: string;
  jsonPath: string;
  type?: 'date' | 'boolean' | 'integer';
  /** 1 shows the column only with `-o wide`. kubectl never clips a row, so this is set on free text of any length. */
  priority?: number;
}

export interface KindDefinition {
  type: ResourceType;
  description: string;
  spec: CrdSchema;
  status: CrdSchema;
  columns: Column[];
}

const AGE: Column = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };
const READINESS: Column[] = [
  { name: 'Ready', jsonPath: readyPath('status') },
  { name: 'Reason', jsonPath: readyPath('reason') },
];
const READY_MESSAGE: Column = { name: 'Message', jsonPath: readyPath('message'), priority: 1 };
const FAILURE_REASON: Column = { name: 'Reason', jsonPath: '.status.failure.reason' };

export function readyPath(field: keyof Condition): string {
  return `.status.conditions[?(@.type=="Ready")].${field}`;
}

export function kindDefinitions(): KindDefinition[] {
  return [
    {
      type: STACKS,
      description: 'A root module with its inputs and its state, which Terrapulse keeps applied.',
      spec: toCrdSchema(stackSpec),
      status: toCrdSchema(stackStatus),
      columns: [
        { name: 'Ready', jsonPath: readyPath('status') },
        // These come from the summary, because the Ready condition does not show drift or a failed drift check.
        { name: 'State', jsonPath: '.status.account.state' },
        { name: 'Reason', jsonPath: '.status.account.reason' },
        { name: 'Run', jsonPath: '.status.lastRun.name', priority: 1 },
        { name: 'Drifted', jsonPath: '.status.conditions[?(@.type=="Drifted")].status', priority: 1 },
        { name: 'Suspended', jsonPath: '.spec.suspend', type: 'boolean', priority: 1 },
        { name: 'Revision', jsonPath: '.status.lastAppliedRevision', priority: 1 },
        AGE,
        { name: 'Message', jsonPath: '.status.account.summary', priority: 1 },
      ],
    },
    {
      type: STACK_SETS,
      description: 'Makes a Stack for each root module and Terragrunt unit in a source.',
      spec: toCrdSchema(stackSetSpec),
      status: toCrdSchema(stackSetStatus),
      columns: [...READINESS, { name: 'Stacks', type: 'integer', jsonPath: '.status.stacks' }, AGE, READY_MESSAGE],
    },
    {
      type: RUNS,
      description: 'One plan of a Stack, and the apply of that plan.',
      spec: toCrdSchema(runSpec),
      status: toCrdSchema(runStatus),
      columns: [
        { name: 'Stack', jsonPath: '.spec.stack', priority: 1 },
        { name: 'Phase', jsonPath: '.status.phase' },
        FAILURE_REASON,
        { name: 'Trigger', jsonPath: '.status.trigger' },
        { name: 'Approver', jsonPath: '.status.approver' },
        { name: 'Plan', jsonPath: '.status.plan.id', priority: 1 },
        AGE,
        { name: 'Message', jsonPath: '.status.message', priority: 1 },
      ],
    },
    {
      type: RUNNER_POOLS,
      description: "Keeps runners started in advance for a namespace's Stacks, and limits the number of runners.",
      spec: toCrdSchema(runnerPoolSpec),
      status: toCrdSchema(runnerPoolStatus),
      columns: [
        ...READINESS,
        ...['Idle', 'Busy', 'Starting', 'Queued'].map((name): Column => ({
          name,
          type: 'integer',
          jsonPath: `.status.${name.toLowerCase()}`,
        })),
        { name: 'Max', type: 'integer', jsonPath: '.spec.maxRunners' },
        AGE,
        READY_MESSAGE,
      ],
    },
    {
      type: PULL_REQUESTS,
      description: "A pull request and its previews of a namespace's Stacks. Only the control plane writes this kind.",
      spec: toCrdSchema(pullRequestSpec),
      status: toCrdSchema(pullRequestStatus),
      columns: [
        { name: 'Repository', jsonPath: '.spec.repository' },
        { name: 'Number', type: 'integer', jsonPath: '.spec.number' },
        { name: 'Phase', jsonPath: '.status.phase' },
        FAILURE_REASON,
        { name: 'Title', jsonPath: '.status.title', priority: 1 },
        AGE,
        { name: 'Message', jsonPath: '.status.message', priority: 1 },
      ],
    },
    {
      type: POLICIES,
      description: "Rules that Stacks' plans must pass, and the times at which they may be applied.",
      spec: toCrdSchema(policySpec),
      status: toCrdSchema(policyStatus),
      columns: [...READINESS, { name: 'Stacks', type: 'integer', jsonPath: '.status.stacks' }, AGE, READY_MESSAGE],
    },
    {
      type: NOTIFIERS,
      description: "Sends messages about a namespace's Stacks to Slack, Teams or a webhook.",
      spec: toCrdSchema(notifierSpec),
      status: toCrdSchema(notifierStatus),
      columns: [...READINESS, { name: 'Format', jsonPath: '.spec.format' }, AGE, READY_MESSAGE],
    },
  ];
}

export function customResourceDefinition({ type, description, spec, status, columns }: KindDefinition): object {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    // Deleting a CRD deletes every object of its kind, so this annotation tells `helm uninstall` to keep the CRD.
    metadata: { name: `${type.plural}.${GROUP}`, annotations: { 'helm.sh/resource-policy': 'keep' } },
    spec: {
      group: GROUP,
      scope: 'Namespaced',
      names: { kind: type.kind, plural: type.plural, singular: type.kind.toLowerCase(), categories: ['terrapulse'] },
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: columns.map((column) => ({ type: 'string', ...column })),
          schema: {
            openAPIV3Schema: {
              type: 'object',
              description,
              required: ['spec'],
              properties: {
                apiVersion: { type: 'string' },
                kind: { type: 'string' },
                metadata: { type: 'object' },
                spec,
                status: {
                  ...withoutEnums(status),
                  ...('observedGeneration' in (status.properties ?? {}) && { default: { observedGeneration: -1 } }),
                },
              },
            },
          },
        },
      ],
    },
  };
}
