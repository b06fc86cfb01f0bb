// Fetches now what each suite would fetch when it first runs. Suites can then run side by side, which installers cannot.
import { installClients, installPrograms } from '../cluster/programs';
import { hostLimitation } from '../debian';
import { installTestEngines } from '../engines';
import { prepareBuilder } from '../images/builder';
import { installChromium, installFlux, installNode, installTestPrograms, NODE_VERSIONS } from '../programs';
import { installPrometheus } from '../prometheus';

const forAll = [installTestEngines, installTestPrograms, installClients];
const forCluster = hostLimitation() ? [] : [installPrograms, installPrometheus, installFlux];
const install = async (): Promise<void> => {
  for (const step of [...forAll, installChromium, ...forCluster]) await step();
  for (const version of NODE_VERSIONS) await installNode(version);
};
await Promise.all([install(), hostLimitation() ?? prepareBuilder()]);
