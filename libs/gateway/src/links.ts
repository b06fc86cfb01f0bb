import { keyOf, refOf, type Ref } from '@terrapulse/api';
import type { RunnerBeat, RunnerIdentity } from '@terrapulse/platform';
import { HEARTBEATS_PER_TIMEOUT } from '@terrapulse/protocol';
import { AgentLink, type Expectation, type LinkView } from './agent-link';
import { DELIVERY_LIFETIME_MS, signDelivery, verifyDelivery, type Delivery } from './delivery';
import type { Job } from './job';

/** The runners that one leader expects, and their jobs. The gateway serves these and no others. */
export class Links {
  private readonly deliveryKey: Buffer;
  private readonly links = new Map<string, AgentLink>();

  constructor(deliveryKey: Buffer) {
    this.deliveryKey = deliveryKey;
  }

  /** Lets a runner connect. Repeating it changes nothing. */
  expect(expectation: Expectation): LinkView {
    let link = this.links.get(keyOf(expectation.runner));
    if (link?.expectation.runner.uid !== expectation.runner.uid) {
      void link?.close();
      link = new AgentLink(expectation);
      this.links.set(keyOf(expectation.runner), link);
    }
    return link.view();
  }

  view(runner: Ref): LinkView | undefined {
    return this.links.get(keyOf(runner))?.view();
  }

  views(): LinkView[] {
    return [...this.links.values()].map((link) => link.view());
  }

  /** Of the runners that have ever connected, to this control plane or, if they have a job, to an earlier one. */
  beats(): RunnerBeat[] {
    return [...this.links].flatMap(([key, link]) => {
      const { hasConnected, connected, lastHeardAt, heartbeatTimeoutMs, jobId, report, memoryBytes } = link.view();
      if (!hasConnected && jobId === undefined) return [];
      return {
        runner: refOf(key),
        connected,
        silentMs: Date.now() - lastHeardAt,
        lateAfterMs: (2 * heartbeatTimeoutMs) / HEARTBEATS_PER_TIMEOUT,
        unheard: !hasConnected,
        stage: jobId === undefined ? '' : (report?.stages.at(-1)?.stage ?? 'init'),
        memoryBytes,
      };
    });
  }

  assign(runner: Ref, job: Job): void {
    const delivery = { runner: keyOf(runner), jobId: job.id, expiresAt: Date.now() + DELIVERY_LIFETIME_MS };
    const token =
      job.delivery === undefined ? '' : signDelivery(this.deliveryKey, { ...delivery, claims: job.delivery });
    this.links.get(keyOf(runner))?.assign(job, token);
  }

  cancel(runner: Ref): void {
    this.links.get(keyOf(runner))?.cancel();
  }

  challenge(runner: Ref): void {
    this.links.get(keyOf(runner))?.challenge();
  }

  retime(runner: Ref, heartbeatTimeoutMs: number): void {
    this.links.get(keyOf(runner))?.retime(heartbeatTimeoutMs);
  }

  /** Releases the runner's job, and resolves to whether the runner is clean, and can serve another Run. */
  async recycle(runner: Ref): Promise<boolean> {
    return (await this.links.get(keyOf(runner))?.recycle()) ?? false;
  }

  /** Releases the runner's job, and serves it no more. */
  async dismiss(runner: Ref): Promise<void> {
    const link = this.links.get(keyOf(runner));
    this.links.delete(keyOf(runner));
    await link?.close();
  }

  of(runner: RunnerIdentity): AgentLink | undefined {
    const link = this.links.get(keyOf(runner));
    return link?.expectation.runner.uid === runner.uid ? link : undefined;
  }

  /** Undefined if the token is not ours. `link` is set while the token's job is being followed. */
  ofDelivery(token: string): (Delivery & { link?: AgentLink }) | undefined {
    const delivery = verifyDelivery(this.deliveryKey, token);
    if (!delivery) return undefined;
    const link = this.links.get(delivery.runner);
    return { ...delivery, link: link?.job?.id === delivery.jobId ? link : undefined };
  }
}
