import { failure, keyOf, type Failure } from '@terrapulse/api';
import { readFinding, type RunnerState } from '@terrapulse/platform';
import {
  RUNNER_CONTAINER,
  type KubeEvent,
  type Pod,
  type ContainerStateTerminated,
  type ContainerStatus,
} from './pod-types';

const PULL_ERRORS = /^(ErrImage|ImagePullBackOff|InvalidImageName|ImageInspectError|RegistryUnavailable)/;
const CONFIG_ERRORS = /^(CreateContainerConfigError|CreateContainerError|RunContainerError)$/;
const VOLUME_EVENTS = /^(FailedMount|FailedAttachVolume|FailedMapVolume)$/;
/** What the kubelet writes for a container that it lost track of. It is no proof of an exit. */
const UNKNOWN_EXIT = 'ContainerStatusUnknown';

export interface PodFacts {
  pod: Pod;
  /** The pod's Warning Events, oldest first. */
  events: KubeEvent[];
  /** The object is gone, and `pod` is its last state. */
  deleted: boolean;
}

/** Says where a runner pod is, and what is wrong with it. It follows the `runner` container: a sidecar may outlive it. */
export function diagnose({ pod, events, deleted }: PodFacts): RunnerState {
  const runner = runnerStatus(pod);
  const exit = runner?.state?.terminated;
  const disruption = disruptionOf(pod, deleted);
  if (runner && exit && exit.reason !== UNKNOWN_EXIT) {
    const cause = exit.reason === 'OOMKilled' ? undefined : disruption;
    return { phase: 'exited', cause: cause ?? explainExit(pod, runner, exit) };
  }
  if (deleted || pod.status?.phase === 'Failed') {
    const cause = disruption ?? explainFailedPod(pod);
    return pod.status?.reason === 'Evicted' ? { phase: 'exited', cause } : { phase: 'vanished', cause };
  }
  if (disruption) return { phase: 'stopping', cause: disruption };
  if (runner?.state?.running) return { phase: 'running', problem: findingIn(events) };
  if (!pod.spec.nodeName) return { phase: 'scheduling', problem: schedulingProblem(pod) };
  return { phase: 'starting', problem: containerProblem(pod) ?? setupProblem(pod, events) };
}

/** Whether anything but the Events can still explain this pod. */
export function needsEvents(pod: Pod): boolean {
  const runner = runnerStatus(pod);
  return pod.spec.nodeName !== undefined && runner?.started !== true && !runner?.state?.terminated;
}

function runnerStatus(pod: Pod): ContainerStatus | undefined {
  return pod.status?.containerStatuses?.find(({ name }) => name === RUNNER_CONTAINER);
}

const subject = (pod: Pod): string => `Runner ${keyOf(pod.metadata)}`;
const sentence = (text: string): string => text.trim().replace(/\.?$/, '.');

function disruptionOf(pod: Pod, deleted: boolean): Failure | undefined {
  const target = pod.status?.conditions?.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
  const evidence = [`Node: ${pod.spec.nodeName ?? 'none'}`];
  if (pod.status?.reason === 'Evicted' || target) {
    const why = pod.status?.message ?? target?.message ?? target?.reason ?? 'no reason was given';
    const reason = /emptydir|ephemeral(-| local )storage/i.test(why) ? 'DiskFull' : 'Evicted';
    return failure(reason, { message: `${subject(pod)} was evicted: ${sentence(why)}`, evidence });
  }
  if (!deleted && !pod.metadata.deletionTimestamp) return undefined;
  return failure('RunnerLost', { message: `${subject(pod)} was deleted, and not by Terrapulse.`, evidence });
}

function explainExit(pod: Pod, { name }: ContainerStatus, exit: ContainerStateTerminated): Failure {
  const output = (exit.message ?? '').split('\n').filter(Boolean).slice(-10);
  const ended = `Container ${name} exited with ${exit.exitCode} (${exit.reason ?? 'no reason'})`;
  if (exit.reason === 'OOMKilled') {
    const containers = [...pod.spec.containers, ...(pod.spec.initContainers ?? [])];
    const limit = containers.find((container) => container.name === name)?.resources?.limits?.['memory'];
    const message = `${subject(pod)} was killed for using ${limit ? `more than its ${limit} of` : "too much of its node's"} memory.`;
    return failure('OutOfMemory', { message, evidence: [ended] });
  }
  if (exit.reason === 'StartError') {
    const message = `${subject(pod)} could not start container ${name}: ${sentence(exit.message ?? '')}`;
    return failure('ContainerConfigError', { message, evidence: [ended] });
  }
  const who = name === RUNNER_CONTAINER ? 'its agent' : `init container ${name}`;
  const message = `${subject(pod)} ended because ${who} exited with ${exit.exitCode}.`;
  return readFinding(exit.message ?? '') ?? failure('AgentCrashed', { message, evidence: [ended, ...output] });
}

function explainFailedPod(pod: Pod): Failure {
  for (const container of pod.status?.initContainerStatuses ?? []) {
    const exit = container.state?.terminated;
    if (exit && exit.exitCode !== 0) return explainExit(pod, container, exit);
  }
  const { reason = 'Failed', message = 'no reason was given' } = pod.status ?? {};
  return failure('RunnerLost', { message: `${subject(pod)} was ended by its node (${reason}): ${sentence(message)}` });
}

function findingIn(events: KubeEvent[]): Failure | undefined {
  return events
    .map(({ reason, message = '' }) => (reason === 'Unhealthy' ? readFinding(message) : undefined))
    .findLast(Boolean);
}

function schedulingProblem(pod: Pod): Failure | undefined {
  const refusal = pod.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  if (!refusal) return undefined;
  const said = refusal.message ?? refusal.reason ?? '';
  const [why = ''] = said.split(/\s(?:no new claims to deallocate, )?preemption:/);
  const evidence = [`Scheduler: ${said}`];
  return /persistentvolumeclaim/i.test(why)
    ? failure('VolumeMountFailed', {
        stage: 'schedule',
        message: `${subject(pod)} lacks a volume: ${sentence(why)}`,
        evidence,
      })
    : failure('Unschedulable', { message: `${subject(pod)} fits no node: ${sentence(why)}`, evidence });
}

function containerProblem(pod: Pod): Failure | undefined {
  const containers = [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
  for (const { name, image, state } of containers) {
    const { reason = '', message: said = '' } = state?.waiting ?? {};
    const evidence = [`Container ${name}: ${reason}: ${said}`];
    if (PULL_ERRORS.test(reason)) {
      return failure('ImagePullFailed', { message: `${subject(pod)} cannot pull image ${image}.`, evidence });
    }
    if (CONFIG_ERRORS.test(reason)) {
      const message = `${subject(pod)} cannot create container ${name}: ${sentence(said)}`;
      return failure('ContainerConfigError', { message, evidence });
    }
  }
  return undefined;
}

function setupProblem(pod: Pod, events: KubeEvent[]): Failure | undefined {
  // Once the sandbox is up its volumes are mounted, and earlier Events about them are history.
  const ready = pod.status?.conditions?.some(
    ({ type, status }) => type === 'PodReadyToStartContainers' && status === 'True',
  );
  const event = events.findLast(({ reason }) => VOLUME_EVENTS.test(reason) || reason === 'FailedCreatePodSandBox');
  if (ready || !event) return undefined;
  const said = sentence(event.message ?? '');
  const evidence = [`Event ${event.reason}: ${said}`];
  if (VOLUME_EVENTS.test(event.reason)) {
    return failure('VolumeMountFailed', { message: `${subject(pod)} cannot mount a volume: ${said}`, evidence });
  }
  const hint = `Check the network plugin and container runtime of node ${pod.spec.nodeName ?? ''}.`;
  return failure('ContainerConfigError', { message: `${subject(pod)} has no sandbox: ${said}`, evidence, hint });
}
