import { describe } from 'vitest';
import { blobsContract } from './blobs';
import { launcherContract } from './launcher';
import { ownersContract } from './owners';
import { statesContract } from './states';
import { storeContract } from './store';
import type { Subject } from './subject';

/** What the core relies on from either platform. */
export function portsContract(open: () => Promise<Subject>): void {
  describe('Store', () => storeContract(open));
  describe('Blobs and logs', () => blobsContract(open));
  describe('States', () => statesContract(open));
  describe('Owners', () => ownersContract(open));
  describe('Launcher', () => launcherContract(open));
}
