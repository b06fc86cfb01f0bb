// Lists the programs that the suites need besides the engines. Each suite installs the programs that it needs when it
// starts. `npm run setup` installs the programs of all suites in advance.
import { installClients } from '../cluster/programs';
import { installReleases } from '../origin/releases';
import { installAwsProvider, installMoto } from './aws';
import { installGitea } from './gitea';
import { installMinio } from './minio';
import { installConftest, installOpa } from './opa';
import { installPostgres } from './postgres';
import { installChromium, installFlux, installGitLfs, installTestPrograms } from './test-programs';
import { installPrometheus } from './prometheus';

type Installer = () => Promise<unknown>;

export const FOR_SCENARIOS: Installer[] = [
  installTestPrograms,
  installClients,
  installGitLfs,
  installGitea,
  installChromium,
  installMinio,
  installMoto,
  installAwsProvider,
  installOpa,
  installConftest,
  installPostgres,
  installReleases,
];
export const FOR_CLUSTER: Installer[] = [...FOR_SCENARIOS, installPrometheus, installFlux];
