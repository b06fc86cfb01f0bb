// Fetches now what the suites would fetch when they first run. Installers take turns only within a process, so suites
// that run side by side must find everything there.
import { installClients, installPrograms } from '../cluster/programs';
import { hostLimitation } from '../debian';
import { installTestEngines } from '../engines';
import { prepareBuilder } from '../images/builder';
import { installNode, NODE_VERSIONS } from '../programs';
import { FOR_CLUSTER, FOR_SCENARIOS } from '../suite-programs';

const canRunCluster = hostLimitation() === undefined;
const forAll = [installTestEngines, installClients, ...FOR_SCENARIOS];
const forCluster = canRunCluster ? [installPrograms, ...FOR_CLUSTER] : [];

async function install(): Promise<void> {
  for (const step of new Set([...forAll, ...forCluster])) await step();
  for (const version of NODE_VERSIONS) await installNode(version);
}

await Promise.all([install(), canRunCluster && prepareBuilder()]);
