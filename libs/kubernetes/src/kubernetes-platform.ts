import { randomBytes } from 'node:crypto';
import { clip, fitName, timestamp } from '@terrapulse/api';
import type { Notice, Platform, Store } from '@terrapulse/platform';
import { KubernetesStore } from './kubernetes-store';
import { PodLauncher, type PodLauncherOptions } from './pod-launcher';
import { EVENTS } from './pod-types';

const MAX_EVENT_MESSAGE = 1024;

export function kubernetesPlatform(options: PodLauncherOptions): Platform {
  const store = new KubernetesStore(options.client);
  return {
    store,
    launcher: new PodLauncher(options),
    systemNamespace: options.service.namespace,
    trustsHost: false,
    publish: (notice) => createEvent(store, notice),
  };
}

async function createEvent(store: Store, { object, severity, reason, message }: Notice): Promise<void> {
  const { namespace, name, uid } = object.metadata;
  const now = Date.now();
  await store.create(EVENTS, {
    // Events list by name, so this keeps them in order within the second to which their times are rounded.
    metadata: { namespace, name: `${fitName(name, 200)}.${now.toString(16)}${randomBytes(2).toString('hex')}` },
    type: severity,
    reason,
    message: clip(message, MAX_EVENT_MESSAGE),
    involvedObject: { apiVersion: object.apiVersion, kind: object.kind, namespace, name, uid },
    source: { component: 'terrapulse' },
    count: 1,
    firstTimestamp: timestamp(now),
    lastTimestamp: timestamp(now),
  });
}
