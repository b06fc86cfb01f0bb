// Fetches now what the suites would fetch when they first run. Two installers cannot run at once, and two suites can.
import { installClients, installPrograms } from '../cluster/programs';
import { hostLimitation } from '../debian';
import { installTestEngines } from '../engines';
import { prepareBuilder } from '../images/builder';
import { installChromium, installFlux, installNode, installTestPrograms, NODE_VERSIONS } from '../programs';
import { installPrometheus } from '../prometheus';

const canRunCluster = hostLimitation() === undefined;
const forAll = [installTestEngines, installTestPrograms, installClients, installChromium];
const forCluster = canRunCluster ? [installPrograms, installPrometheus, installFlux] : [];

async function install(): Promise<void> {
  for (const step of [...forAll, ...forCluster]) await step();
  for (const version of NODE_VERSIONS) await installNode(version);
}

await Promise.all([install(), canRunCluster && prepareBuilder()]);
